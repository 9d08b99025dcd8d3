//! Enums, typedefs, structs and virtual methods. Any other declaration is passed over.

use super::{Field, Headers, Method, Record, Room, Type};

/// Records inside more records than this are passed over.
const MAX_DEPTH: usize = 8;
const MAX_FIELD_SIZE: usize = 1 << 20;
const RECORD_KEYWORDS: [&str; 3] = ["struct", "class", "union"];

type Tokens<'t> = &'t [&'t str];

impl Headers {
    pub(super) fn declare(&mut self, tokens: Tokens) {
        self.members("struct", tokens, 0);
    }

    /// The record of this `kind` whose body is `tokens`. The types and constants among them become global.
    fn members(&mut self, kind: &str, mut tokens: Tokens, depth: usize) -> Record {
        let mut record = Record { room: Some(Room { size: 0, alignment: 1 }), ..Record::default() };
        while let Some(declaration) = next_declaration(&mut tokens) {
            match (declaration, around(declaration, "{")) {
                (["enum", ..], Some((head, items, _))) => self.declare_enum(&head[1..], items),
                ([keyword, ..], Some((head, body, names)))
                    if RECORD_KEYWORDS.contains(keyword) && depth < MAX_DEPTH =>
                {
                    let base = head.contains(&":").then(|| head[head.len() - 1].to_owned());
                    let inner = Record { base, ..self.members(keyword, body, depth + 1) };
                    match (head.get(1), names) {
                        (_, [name]) => record.add(kind, inner.room, [(*name, 0, inner.room.map_or(0, |it| it.size))]),
                        (None, _) => {
                            record.add(kind, inner.room, inner.fields.iter().map(|it| (&*it.name, it.offset, it.size)))
                        }
                        _ => {}
                    }
                    self.records.extend(head.get(1).map(|name| ((*name).to_owned(), inner)));
                }
                (["virtual", rest @ ..], _) => record.methods.extend(method(rest)),
                (["typedef", rest @ ..], None) => self.aliases.extend(alias(rest)),
                (["static" | "const" | "constexpr", ..], _) if declaration.contains(&"=") => {
                    if let ([.., name], value) = split_at(declaration, "=") {
                        self.constants.define(name, self.constants.evaluate(value));
                    }
                }
                (["static" | "friend" | "using" | "template" | "typedef", ..] | ["struct" | "class", _], _) => {}
                _ => self.declare_field(kind, split_at(declaration, "=").0, &mut record),
            }
        }
        record.room = record.room.map(|room| Room { size: room.size.next_multiple_of(room.alignment), ..room });
        record
    }

    fn declare_enum(&mut self, head: Tokens, items: Tokens) {
        let (name, stored) = split_at(head, ":");
        let mut value = Some(-1i64);
        let mut values = Vec::new();
        for item in items.split(|token| *token == ",") {
            let ([name], given) = split_at(item, "=") else { continue };
            let next =
                if given.is_empty() { value.map(|it| it.wrapping_add(1)) } else { self.constants.evaluate(given) };
            value = self.constants.define(name, next);
            values.extend(value.map(|value| ((*name).to_owned(), value)));
        }
        if let Some(name) = name.last() {
            self.aliases.insert((*name).into(), parse_type(if stored.is_empty() { &["int"] } else { stored }));
            self.enums.insert((*name).into(), values);
        }
    }

    /// The headers' bit fields are whole bytes.
    fn declare_field(&self, kind: &str, declaration: Tokens, record: &mut Record) {
        let (declaration, bits) = split_at(declaration, ":");
        let (declarator, count) = around(declaration, "[").map_or((declaration, &["1"][..]), |it| (it.0, it.1));
        let Some((name, ty)) = declarator.split_last().filter(|_| !declaration.contains(&"(")) else { return };
        // An array without a length follows the struct.
        if count.is_empty() {
            return;
        }
        let size = |tokens| self.constants.evaluate(tokens).and_then(|value| usize::try_from(value).ok());
        let room = match bits {
            [] => self
                .room_of(&parse_type(ty))
                .zip(size(count))
                .map(|(item, count)| Room { size: item.size.saturating_mul(count), ..item }),
            _ => size(bits)
                .filter(|bits| [8, 16, 32].contains(bits))
                .map(|bits| Room { size: bits / 8, alignment: bits / 8 }),
        };
        record.add(kind, room, [(*name, 0, room.map_or(0, |room| room.size))]);
    }
}

impl Record {
    /// Adds something that takes up `room` and has fields with these names, offsets and sizes.
    fn add<'a>(&mut self, kind: &str, room: Option<Room>, fields: impl IntoIterator<Item = (&'a str, usize, usize)>) {
        self.room = self.room.zip(room.filter(|room| room.size < MAX_FIELD_SIZE)).map(|(so_far, room)| {
            let start = if kind == "union" { 0 } else { so_far.size.next_multiple_of(room.alignment) };
            let field =
                |(name, offset, size): (&str, usize, usize)| Field { name: name.into(), offset: start + offset, size };
            self.fields.extend(fields.into_iter().map(field));
            Room { size: so_far.size.max(start + room.size), alignment: so_far.alignment.max(room.alignment) }
        });
    }
}

/// Takes a declaration from the front, without its semicolon. A function's ends with its body.
fn next_declaration<'t>(tokens: &mut Tokens<'t>) -> Option<Tokens<'t>> {
    while let [";", rest @ ..] | ["public" | "private" | "protected", ":", rest @ ..] = *tokens {
        *tokens = rest;
    }
    let mut depth = 0usize;
    let mut is_function = false;
    let end = tokens.iter().position(|token| {
        match *token {
            "{" => depth += 1,
            "}" => depth = depth.saturating_sub(1),
            "(" => is_function |= depth == 0,
            _ => {}
        }
        depth == 0 && (*token == ";" || *token == "}" && is_function)
    })?;
    let declaration = tokens.split_off(..=end)?;
    Some(declaration.strip_suffix(&[";"]).unwrap_or(declaration))
}

/// What comes before `separator`, and after it if it is there.
fn split_at<'t>(tokens: Tokens<'t>, separator: &str) -> (Tokens<'t>, Tokens<'t>) {
    tokens.iter().position(|token| *token == separator).map_or((tokens, &[]), |at| (&tokens[..at], &tokens[at + 1..]))
}

/// What comes before, within and after the first pair of brackets that starts with `open`.
fn around<'t>(tokens: Tokens<'t>, open: &str) -> Option<(Tokens<'t>, Tokens<'t>, Tokens<'t>)> {
    let (_, close) = [("{", "}"), ("(", ")"), ("[", "]")].into_iter().find(|(known, _)| *known == open)?;
    let (before, rest) = split_at(tokens, open);
    let mut depth = 1;
    let end = rest.iter().position(|token| {
        depth += i32::from(*token == open) - i32::from(*token == close);
        depth == 0
    })?;
    Some((before, &rest[..end], &rest[end + 1..]))
}

fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_alphabetic() || c == '_') && token != "const"
}

/// The last name stands for the type: `unsigned short` is as large as `short`, and `A::B` is `B`.
fn parse_type(tokens: Tokens) -> Type {
    Type {
        name: tokens.iter().rfind(|token| is_name(token)).copied().unwrap_or_default().into(),
        pointers: tokens.iter().filter(|token| matches!(**token, "*" | "&")).count(),
        is_const: tokens.contains(&"const"),
    }
}

fn alias(tokens: Tokens) -> Option<(String, Type)> {
    let (name, ty) = match around(tokens, "(") {
        Some((_, [.., "*", name], _)) => (name, &["void", "*"][..]),
        _ => tokens.split_last()?,
    };
    Some(((*name).into(), parse_type(ty)))
}

fn method(tokens: Tokens) -> Option<Method> {
    let ([result @ .., name], parameters, _) = around(tokens, "(")? else { return None };
    let parameter = |tokens| match split_at(tokens, "=").0 {
        [] | ["void"] => None,
        [ty @ .., last] if is_name(last) && ty.iter().any(|it| is_name(it)) && ty.last() != Some(&"::") => {
            Some(parse_type(ty))
        }
        unnamed => Some(parse_type(unnamed)),
    };
    let parameters = parameters.split(|token| *token == ",").filter_map(parameter).collect();
    Some(Method { name: (*name).into(), parameters, result: parse_type(result) })
}

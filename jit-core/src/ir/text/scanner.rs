//! Reads the words and signs of one line.

use super::syntax::Syntax;

/// The error says what was expected.
pub type Parsed<T> = Result<T, String>;

#[derive(Clone, Copy)]
pub struct Scanner<'t> {
    rest: &'t str,
}

impl<'t> Scanner<'t> {
    pub fn new(line: &'t str) -> Self {
        Self { rest: line.split_once(';').map_or(line, |(code, _)| code).trim() }
    }

    pub fn is_at_end(&self) -> bool {
        self.rest.is_empty()
    }

    /// The next word, number or sign.
    pub fn peek(&self) -> &'t str {
        let word =
            self.rest.find(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '.').unwrap_or(self.rest.len());
        let length = match self.rest.chars().next() {
            _ if self.rest.starts_with("->") => 2,
            Some(sign) if word == 0 => sign.len_utf8(),
            _ => word,
        };
        &self.rest[..length]
    }

    pub fn token(&mut self) -> &'t str {
        let token = self.peek();
        self.rest = self.rest[token.len()..].trim_start();
        token
    }

    /// Goes past `token` if it comes next.
    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.peek() == token;
        if found {
            self.token();
        }
        found
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    pub fn expected(&self, what: &str) -> String {
        let found = if self.is_at_end() { "the end of the line".to_owned() } else { format!("`{}`", self.peek()) };
        format!("expected {what}, found {found}")
    }

    pub fn read<T: Syntax>(&mut self) -> Parsed<T> {
        T::read(self)
    }

    /// Reads an item if one comes next.
    pub fn attempt<T: Syntax>(&mut self) -> Option<T> {
        let mut ahead = *self;
        ahead.read().ok().inspect(|_| *self = ahead)
    }

    /// Reads an item that must follow `keyword`.
    pub fn after<T: Syntax>(&mut self, keyword: &str) -> Parsed<T> {
        self.expect(keyword)?;
        self.read()
    }

    /// Reads `keyword` and an item, if the keyword comes next.
    pub fn option<T: Syntax>(&mut self, keyword: &str) -> Parsed<Option<T>> {
        self.eat(keyword).then(|| self.read()).transpose()
    }

    /// Reads one or more items with commas between.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Reads a list in parentheses, if one comes next.
    pub fn parenthesized<T>(&mut self, item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        if !self.eat("(") {
            return Ok(Vec::new());
        }
        let items = self.list(item)?;
        self.expect(")").map(|()| items)
    }

    /// Goes past `[name]` if it comes next.
    pub fn property(&mut self, name: &str) -> bool {
        let mut ahead = *self;
        let found = ahead.eat("[") && ahead.eat(name) && ahead.eat("]");
        if found {
            *self = ahead;
        }
        found
    }

    /// Reads the flags of this type that come next, in any order.
    pub fn flags<F: bitflags::Flags + Copy>(&mut self) -> F {
        let mut flags = F::empty();
        while let Some(flag) = F::FLAGS.iter().find(|flag| self.property(&flag.name().to_lowercase())) {
            flags.insert(*flag.value());
        }
        flags
    }
}

//! What is known of a build apart from its machine code. Of collections and listings, that is nothing.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use jit_reports::listing::{Definition, Listing, Position};
use jit_reports::{Place, source_name};

use super::names::{is_generated, member, state_machine_body};
use super::source::SourceFile;
use super::{call_sites, constants};
use crate::record::pmi::MethodId;
use crate::record::pmi::description::{Description, Mention, MentionKind, MethodFacts, Statement};

/// The reason that RyuJIT gives when the runtime tells it not to inline, whether for an attribute or an earlier refusal.
pub const SECOND_HAND_REASON: &str = "noinline per IL/cached result";

#[derive(Default)]
pub struct Facts {
    pub description: Description,
    /// For each assembly, in the order of its documents.
    files: Vec<Vec<SourceFile>>,
    /// The overloads of each `Class:Method`.
    by_member: HashMap<String, Vec<MethodId>>,
    /// The methods that run again and again, as far as can be told.
    hot: HashSet<MethodId>,
    /// The first and the last line of each method, by file.
    spans: HashMap<String, Vec<[u32; 2]>>,
}

impl Facts {
    /// Source files under `root` are named from there.
    pub fn new(mut description: Description, root: &Path) -> Self {
        let files = description.assemblies.iter_mut().map(|assembly| {
            std::mem::take(&mut assembly.documents)
                .into_iter()
                .map(|document| SourceFile::new(document, root))
                .collect()
        });
        let mut facts = Self { files: files.collect(), ..Self::default() };
        for (id, method) in &description.methods {
            facts.by_member.entry(member(&method.name)).or_default().push(*id);
            let lines = method.statements.iter().map(|statement| statement.line);
            if let Some(file) = method.statements.first().and_then(|first| facts.file(*id, first)) {
                let span = [lines.clone().min(), lines.max()].map(Option::unwrap_or_default);
                facts.spans.entry(file.name.clone()).or_default().push(span);
            }
        }
        facts.description = description;
        facts.hot = facts.find_hot();
        facts
    }

    /// Nothing for a method of another assembly.
    pub fn id_of(&self, definition: &Definition) -> Option<MethodId> {
        let assembly = self.description.assemblies.iter().position(|assembly| assembly.name == definition.assembly)?;
        Some(MethodId { assembly, token: definition.token }).filter(|id| self.description.methods.contains_key(id))
    }

    /// # Panics
    /// If `id` is not from these facts.
    pub fn method(&self, id: MethodId) -> &MethodFacts {
        &self.description.methods[&id]
    }

    /// The overloads that `name` may stand for. It may have type arguments and a signature.
    pub fn overloads(&self, name: &str) -> &[MethodId] {
        if self.by_member.is_empty() { &[] } else { self.by_member.get(&member(name)).map_or(&[], Vec::as_slice) }
    }

    /// The same, but the numbers in a generated name count too.
    pub fn named_exactly(&self, name: &str) -> impl Iterator<Item = MethodId> {
        let name = source_name(name);
        self.overloads(&name).iter().copied().filter(move |&id| source_name(&self.method(id).name) == name)
    }

    /// Whether the assemblies have methods by this name, and all of them pass `test`.
    pub fn all_named(&self, name: &str, test: impl Fn(&MethodFacts) -> bool) -> bool {
        let overloads = self.overloads(name);
        !overloads.is_empty() && overloads.iter().all(|&id| test(self.method(id)))
    }

    /// The lambdas, local functions and state machines that `id` names.
    pub fn parts(&self, id: MethodId) -> Vec<MethodId> {
        let mut parts = Vec::new();
        for mention in self.method(id).mentions.iter().filter(|mention| mention.name.contains('<')) {
            let name = state_machine_body(&mention.name).unwrap_or_else(|| mention.name.clone());
            if is_generated(&name) {
                parts.extend(self.named_exactly(&name));
            }
        }
        parts.sort();
        parts.dedup();
        parts
    }

    /// For each part, to any depth, the method in whose source it is.
    pub fn origins(&self) -> HashMap<MethodId, MethodId> {
        let mut origins = HashMap::new();
        let is_written = |name: &str| !is_generated(name) && !name.contains("+<");
        for (&origin, _) in self.description.methods.iter().filter(|(_, method)| is_written(&method.name)) {
            let mut pending = self.parts(origin);
            while let Some(part) = pending.pop() {
                if origins.insert(part, origin) != Some(origin) {
                    pending.extend(self.parts(part));
                }
            }
        }
        origins
    }

    /// The native function that `mention` calls.
    pub fn import(&self, mention: &Mention) -> Option<&str> {
        let overloads = if mention.kind == MentionKind::Call { self.overloads(&mention.name) } else { &[] };
        overloads.iter().find_map(|&id| self.method(id).import.as_deref())
    }

    /// Whether it is a static constructor, or is reached only from one or on the way to a throw.
    pub fn is_cold(&self, id: MethodId) -> bool {
        !self.hot.contains(&id)
    }

    fn find_hot(&self) -> HashSet<MethodId> {
        let callees = |mention: &Mention| self.overloads(&mention.name).iter().copied();
        let mentions = || self.description.methods.values().flat_map(|method| &method.mentions);
        let called: HashSet<_> = mentions().filter(|mention| mention.kind.calls()).flat_map(callees).collect();
        let is_entry = |(id, method): &(&MethodId, &MethodFacts)| {
            !method.name.ends_with(":.cctor()") && (!method.is_private || method.is_virtual || !called.contains(id))
        };
        let mut pending: Vec<_> = self.description.methods.iter().filter(is_entry).map(|(id, _)| *id).collect();
        pending.extend(mentions().filter(|mention| mention.kind == MentionKind::MethodPointer).flat_map(callees));
        let mut hot = HashSet::new();
        while let Some(id) = pending.pop() {
            if hot.insert(id) && !self.method(id).only_throws {
                let calls = self.method(id).mentions.iter().filter(|mention| mention.kind.calls() && !mention.throws);
                pending.extend(calls.flat_map(callees));
            }
        }
        hot
    }

    pub fn has_lines(&self, assembly: usize) -> bool {
        !self.files[assembly].is_empty()
    }

    fn file(&self, id: MethodId, statement: &Statement) -> Option<&SourceFile> {
        self.files[id.assembly].get(statement.document)
    }

    /// Code that the compiler adds belongs to the statement before it, or at the start of a method to the first.
    fn line(&self, id: MethodId, il_offset: u32) -> Option<(&SourceFile, u32)> {
        let il_offset = if il_offset == Position::UNKNOWN_OFFSET { 0 } else { il_offset };
        let statements = &self.method(id).statements;
        let statement = statements.get(statements.partition_point(|it| it.il_offset <= il_offset).saturating_sub(1))?;
        Some((self.file(id, statement)?, statement.line))
    }

    pub fn place(&self, id: MethodId, il_offset: u32) -> Place {
        let place = |(file, line): (&SourceFile, u32)| Place { file: Some(file.name.clone()), line: Some(line) };
        self.line(id, il_offset).map(place).unwrap_or_default()
    }

    /// How far `place` is from the first and from the last line of its method. An edit elsewhere leaves one of them alone.
    pub fn anchors(&self, place: &Place) -> Option<[u32; 2]> {
        let line = place.line?;
        let around =
            self.spans.get(place.file.as_ref()?)?.iter().filter(|[first, last]| (*first..=*last).contains(&line));
        around.min_by_key(|[first, last]| last - first).map(|[first, last]| [line - first, last - line])
    }

    /// The method whose IL `position` is in, if it is one of these.
    pub fn body_at(&self, listing: &Listing, position: Position) -> Option<MethodId> {
        self.id_of(listing.inlines.method_at(position)?.definition.as_ref()?)
    }

    /// Gives each instruction the innermost line that it comes from, and says why the runtime forbade an inline.
    pub fn annotate(&self, listing: &mut Listing) {
        constants::name_data(listing, self);
        call_sites::find(listing, self);
        let mut known = HashMap::new();
        for index in 0..listing.instructions.len() {
            let Some(position) = listing.instructions[index].position else { continue };
            let source = known.entry((position.inlinee, position.il_offset)).or_insert_with(|| {
                let mut stack = listing.inlines.stack(position);
                let (file, line) = stack.find_map(|at| self.line(self.body_at(listing, at)?, at.il_offset))?;
                Some(file.quote(line).into())
            });
            listing.instructions[index].source.clone_from(source);
        }
        for refusal in &mut listing.inlines.refusals {
            refusal.reason = self.first_hand_reason(&refusal.callee, &refusal.reason).into();
        }
    }

    pub fn first_hand_reason<'a>(&self, callee: &str, reason: &'a str) -> &'a str {
        let is_marked = reason == SECOND_HAND_REASON && self.all_named(callee, |method| method.is_marked_no_inlining);
        if is_marked { "marked NoInlining" } else { reason }
    }

    /// The method's own source as comments, if it is at hand.
    pub fn source(&self, listing: &Listing) -> Option<String> {
        let id = self.id_of(listing.inlines.nodes.first()?.definition.as_ref()?)?;
        let statements = &self.method(id).statements;
        let first = statements.first()?;
        let lines = statements.iter().filter(|other| other.document == first.document).map(|other| other.line);
        self.file(id, first)?.excerpt(lines.clone().min()?..=lines.max()?)
    }
}

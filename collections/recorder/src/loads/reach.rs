//! Following a token to the assemblies that the runtime needs in order to resolve it.

use rustc_hash::FxHashSet;

use super::assemblies::{Assemblies, Assembly};
use super::schema::{Row, Table, column};
use super::signature::Signature;
use crate::framework::Framework;

/// One search.
pub(super) struct Reach<'a> {
    assemblies: &'a mut Assemblies,
    framework: &'a Framework,
    visited: FxHashSet<(usize, Row)>,
}

impl<'a> Reach<'a> {
    pub(super) fn new(assemblies: &'a mut Assemblies, framework: &'a Framework) -> Self {
        Self { assemblies, framework, visited: FxHashSet::default() }
    }

    pub(super) fn are_ready(&mut self, assembly: &Assembly, rows: Vec<Row>) -> bool {
        rows.into_iter().all(|row| self.is_ready(assembly, row))
    }

    /// Whether every assembly that `row` leads to is the framework's, or is loaded and initialised.
    pub(super) fn is_ready(&mut self, assembly: &Assembly, row: Row) -> bool {
        if row.is_nil() || !self.visited.insert((assembly.number, row)) {
            return true;
        }
        let metadata = &assembly.metadata;
        let signature = |row, column| Signature::new(metadata.blob(row, column));
        let (owner, mut needed) = match row.table {
            Table::TYPE_REF => return self.is_named_type_ready(assembly, row),
            Table::TYPE_DEF => (Row::NIL, self.parts(assembly, row)),
            Table::TYPE_SPEC => (Row::NIL, signature(row, column::ONLY_SIGNATURE).one_type()),
            Table::STAND_ALONE_SIG => (Row::NIL, signature(row, column::ONLY_SIGNATURE).all_types()),
            Table::FIELD => (metadata.owner(row), signature(row, column::FIELD_SIGNATURE).all_types()),
            Table::METHOD_DEF => {
                (metadata.owner(row), signature(row, column::METHOD_SIGNATURE).past_header().one_type())
            }
            // The member is found by comparing signatures, which resolves every type in them.
            Table::MEMBER_REF => {
                (metadata.reference(row, column::PARENT), signature(row, column::MEMBER_SIGNATURE).all_types())
            }
            Table::METHOD_SPEC => {
                (metadata.reference(row, column::PARENT), signature(row, column::INSTANTIATION).all_types())
            }
            _ => return true,
        };
        needed.push(owner);
        self.are_ready(assembly, needed)
    }

    /// What the runtime loads along with `class`.
    fn parts(&self, Assembly { metadata, .. }: &Assembly, class: Row) -> Vec<Row> {
        let signature = |row, column| Signature::new(metadata.blob(row, column));
        let mut parts = Vec::from_iter(metadata.interfaces(class));
        parts.push(metadata.reference(class, column::TYPE_EXTENDS));
        let definition = |parent: &Row| match parent.table {
            Table::TYPE_SPEC => signature(*parent, column::ONLY_SIGNATURE).one_type().first().copied(),
            _ => Some(*parent),
        };
        let is_foreign = |parent: Row| {
            let scope = (parent.table == Table::TYPE_REF).then(|| metadata.referenced_type(parent).0);
            let scope = scope.filter(|scope| scope.table == Table::ASSEMBLY_REF);
            scope.is_some_and(|scope| !self.framework.has(metadata.text(scope, column::ASSEMBLY_REF_NAME)))
        };
        // To match signatures of two assemblies, the runtime resolves every type in them.
        if parts.iter().filter_map(definition).any(is_foreign) {
            let signatures = metadata.overrides(class).map(|method| signature(method, column::METHOD_SIGNATURE));
            parts.extend(signatures.flat_map(Signature::all_types));
        }
        let fields = metadata.fields(class).map(|field| signature(field, column::FIELD_SIGNATURE).past_header());
        parts.extend(fields.filter(Signature::is_at_value_type).flat_map(Signature::one_type));
        parts
    }

    fn is_named_type_ready(&mut self, assembly: &Assembly, reference: Row) -> bool {
        let (scope, name) = assembly.metadata.referenced_type(reference);
        self.is_type_ready_in(assembly, scope, &name)
    }

    /// `scope` is the row of `assembly` that says where the type `name` is.
    fn is_type_ready_in(&mut self, assembly: &Assembly, scope: Row, name: &str) -> bool {
        if scope.table != Table::ASSEMBLY_REF {
            return assembly.metadata.find_type(name).is_none_or(|row| self.is_ready(assembly, row));
        }
        let home = assembly.metadata.text(scope, column::ASSEMBLY_REF_NAME);
        if self.framework.has(home) {
            return true;
        }
        let Some(home) = self.assemblies.ready(home) else { return false };
        match home.metadata.find_type(name) {
            Some(row) => self.is_ready(&home, row),
            None => home.metadata.forwarder(name).is_none_or(|forwarder| {
                let scope = home.metadata.reference(forwarder, column::EXPORTED_IMPLEMENTATION);
                !self.visited.insert((home.number, forwarder)) || self.is_type_ready_in(&home, scope, name)
            }),
        }
    }
}

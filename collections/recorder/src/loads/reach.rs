//! Following a token to the assemblies that the runtime needs in order to resolve it.

use rustc_hash::FxHashSet;

use super::assemblies::{Assemblies, Assembly};
use super::schema::{Row, Table, column};
use super::signature::Signature;
use crate::framework::Framework;

/// One search. The runtime loads a type with its base, its interfaces and the structs among its fields.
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
            Table::TYPE_DEF => {
                let fields = metadata.fields(row).map(|field| signature(field, column::FIELD_SIGNATURE).past_header());
                let structs = fields.filter(Signature::is_at_value_type).flat_map(Signature::one_type);
                (metadata.reference(row, column::TYPE_EXTENDS), structs.chain(metadata.interfaces(row)).collect())
            }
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

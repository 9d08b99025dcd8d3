//! The columns of the metadata tables (ECMA-335, II.22 and II.24.2.6), up to the last table that is read.

use jit_ee::Token;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Table(pub(super) u8);

impl Table {
    pub(super) const TYPE_REF: Self = Self(0x01);
    pub(super) const TYPE_DEF: Self = Self(0x02);
    pub(super) const FIELD: Self = Self(0x04);
    pub(super) const METHOD_DEF: Self = Self(0x06);
    pub(super) const INTERFACE_IMPL: Self = Self(0x09);
    pub(super) const MEMBER_REF: Self = Self(0x0A);
    pub(super) const STAND_ALONE_SIG: Self = Self(0x11);
    pub(super) const TYPE_SPEC: Self = Self(0x1B);
    pub(super) const ASSEMBLY_REF: Self = Self(0x23);
    pub(super) const EXPORTED_TYPE: Self = Self(0x27);
    pub(super) const NESTED_CLASS: Self = Self(0x29);
    pub(super) const METHOD_SPEC: Self = Self(0x2B);
}

/// The places of the columns that are read, each in its own table.
pub(super) mod column {
    /// Of a type reference, a member reference, a method instantiation or an interface implementation.
    pub(crate) const PARENT: usize = 0;
    pub(crate) const ONLY_SIGNATURE: usize = 0;
    /// Of a type's definition or reference. Its namespace follows.
    pub(crate) const TYPE_NAME: usize = 1;
    pub(crate) const TYPE_EXTENDS: usize = 3;
    pub(crate) const TYPE_FIELDS: usize = 4;
    pub(crate) const TYPE_METHODS: usize = 5;
    pub(crate) const FIELD_NAME: usize = 1;
    pub(crate) const FIELD_SIGNATURE: usize = 2;
    pub(crate) const METHOD_FLAGS: usize = 2;
    pub(crate) const METHOD_NAME: usize = 3;
    pub(crate) const METHOD_SIGNATURE: usize = 4;
    pub(crate) const INTERFACE: usize = 1;
    pub(crate) const MEMBER_SIGNATURE: usize = 2;
    pub(crate) const ASSEMBLY_REF_NAME: usize = 3;
    pub(crate) const EXPORTED_NAME: usize = 2;
    pub(crate) const EXPORTED_IMPLEMENTATION: usize = 4;
    pub(crate) const NESTED: usize = 0;
    pub(crate) const ENCLOSING: usize = 1;
    pub(crate) const INSTANTIATION: usize = 1;
}

/// A row of a table, counted from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Row {
    pub(super) table: Table,
    pub(super) number: u32,
}

impl Row {
    pub(super) const NIL: Self = Self { table: Table(0), number: 0 };

    pub(super) fn of(token: Token) -> Self {
        Self { table: Table((token >> 24) as u8), number: token & 0x00FF_FFFF }
    }

    pub(super) fn is_nil(self) -> bool {
        self.number == 0
    }
}

/// A reference to a row of one of these tables, whose low bits say which.
#[derive(Clone, Copy)]
pub(super) struct Coded(pub(super) &'static [u8]);

impl Coded {
    pub(super) const TYPE_DEF_OR_REF: Self = Self(&[0x02, 0x01, 0x1B]);

    pub(super) fn tag_bits(self) -> u32 {
        self.0.len().next_power_of_two().ilog2()
    }

    pub(super) fn decode(self, value: u32) -> Row {
        let table = self.0.get(value as usize % self.0.len().next_power_of_two());
        table.map_or(Row::NIL, |table| Row { table: Table(*table), number: value >> self.tag_bits() })
    }
}

#[derive(Clone, Copy)]
pub(super) enum Column {
    /// This many bytes.
    Fixed(usize),
    Text,
    Guid,
    Blob,
    Reference(Coded),
}

use Column::{Blob, Fixed, Guid, Text};

const fn to(tables: &'static [u8]) -> Column {
    Column::Reference(Coded(tables))
}

/// Holds the place of a tag that is never used.
const UNUSED: u8 = 0x3F;
const TYPE: Column = Column::Reference(Coded::TYPE_DEF_OR_REF);
const METHOD: Column = to(&[0x06, 0x0A]);
const IMPLEMENTATION: Column = to(&[0x26, 0x23, 0x27]);
const ATTRIBUTE_OWNER: Column = to(&[
    0x06, 0x04, 0x01, 0x02, 0x08, 0x09, 0x0A, 0x00, 0x0E, 0x17, 0x14, 0x11, 0x1A, 0x1B, 0x20, 0x23, 0x26, 0x27, 0x28,
    0x2A, 0x2C, 0x2B,
]);

/// By the tables' numbers. Neighbouring columns of fixed size that are not read may be joined.
pub(super) const TABLES: [&[Column]; 0x2C] = [
    /* Module */ &[Fixed(2), Text, Guid, Guid, Guid],
    /* TypeRef */ &[to(&[0x00, 0x1A, 0x23, 0x01]), Text, Text],
    /* TypeDef */ &[Fixed(4), Text, Text, TYPE, to(&[0x04]), to(&[0x06])],
    /* FieldPtr */ &[to(&[0x04])],
    /* Field */ &[Fixed(2), Text, Blob],
    /* MethodPtr */ &[to(&[0x06])],
    /* MethodDef */ &[Fixed(4), Fixed(2), Fixed(2), Text, Blob, to(&[0x08])],
    /* ParamPtr */ &[to(&[0x08])],
    /* Param */ &[Fixed(4), Text],
    /* InterfaceImpl */ &[to(&[0x02]), TYPE],
    /* MemberRef */ &[to(&[0x02, 0x01, 0x1A, 0x06, 0x1B]), Text, Blob],
    /* Constant */ &[Fixed(2), to(&[0x04, 0x08, 0x17]), Blob],
    /* CustomAttribute */ &[ATTRIBUTE_OWNER, to(&[UNUSED, UNUSED, 0x06, 0x0A, UNUSED]), Blob],
    /* FieldMarshal */ &[to(&[0x04, 0x08]), Blob],
    /* DeclSecurity */ &[Fixed(2), to(&[0x02, 0x06, 0x20]), Blob],
    /* ClassLayout */ &[Fixed(6), to(&[0x02])],
    /* FieldLayout */ &[Fixed(4), to(&[0x04])],
    /* StandAloneSig */ &[Blob],
    /* EventMap */ &[to(&[0x02]), to(&[0x14])],
    /* EventPtr */ &[to(&[0x14])],
    /* Event */ &[Fixed(2), Text, TYPE],
    /* PropertyMap */ &[to(&[0x02]), to(&[0x17])],
    /* PropertyPtr */ &[to(&[0x17])],
    /* Property */ &[Fixed(2), Text, Blob],
    /* MethodSemantics */ &[Fixed(2), to(&[0x06]), to(&[0x14, 0x17])],
    /* MethodImpl */ &[to(&[0x02]), METHOD, METHOD],
    /* ModuleRef */ &[Text],
    /* TypeSpec */ &[Blob],
    /* ImplMap */ &[Fixed(2), to(&[0x04, 0x06]), Text, to(&[0x1A])],
    /* FieldRVA */ &[Fixed(4), to(&[0x04])],
    /* EncLog */ &[Fixed(8)],
    /* EncMap */ &[Fixed(4)],
    /* Assembly */ &[Fixed(16), Blob, Text, Text],
    /* AssemblyProcessor */ &[Fixed(4)],
    /* AssemblyOS */ &[Fixed(12)],
    /* AssemblyRef */ &[Fixed(8), Fixed(4), Blob, Text, Text, Blob],
    /* AssemblyRefProcessor */ &[Fixed(4), to(&[0x23])],
    /* AssemblyRefOS */ &[Fixed(12), to(&[0x23])],
    /* File */ &[Fixed(4), Text, Blob],
    /* ExportedType */ &[Fixed(4), Fixed(4), Text, Text, IMPLEMENTATION],
    /* ManifestResource */ &[Fixed(8), Text, IMPLEMENTATION],
    /* NestedClass */ &[to(&[0x02]), to(&[0x02])],
    /* GenericParam */ &[Fixed(4), to(&[0x02, 0x06]), Text],
    /* MethodSpec */ &[METHOD, Blob],
];

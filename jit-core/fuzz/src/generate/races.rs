//! A struct on the heap that another thread keeps changing. What the program reads from it is not defined, so it
//! observes only that two uses of one copy agree. They do not if the compiler has read the heap twice.

use super::Generator;
use super::expressions::integer;
use super::types::Type;
use crate::source::Node;

/// Expressions that read the struct from `r`.
const SOURCES: [&str; 4] = ["r.Value", "r.Value", "Same(r.Value)", "Escape(ref r.Value)"];

/// Bodies that say whether the copies of SOURCE, which has the type TYPE, agree in the field .LEAF.
const CHECKS: [&str; 7] = [
    "TYPE a = SOURCE; return a.LEAF == Opaque(a).LEAF;",
    "TYPE a, b; a = b = SOURCE; return Opaque(a).LEAF == b.LEAF;",
    "TYPE a = SOURCE; var seen = a.LEAF; r.Copy = a; return Opaque(r).Copy.LEAF == seen;",
    "TYPE a; object boxed = a = SOURCE; return ((TYPE)Opaque(boxed)).LEAF == a.LEAF;",
    "TYPE a = SOURCE; ulong twice = 0; for (int i = 0; i < r.Two; i++) twice ^= (ulong)a.LEAF; return twice == 0;",
    "[MethodImpl(Keep)] static TYPE Read(Racing<TYPE> r) { TYPE a = SOURCE; r.Copy.LEAF = a.LEAF; return a; } \
     return Read(r).LEAF == r.Copy.LEAF;",
    "[MethodImpl(Inline)] static bool Twice(TYPE a) => Opaque(a.LEAF) == a.LEAF; return Twice(SOURCE);",
];

impl Generator {
    /// Statements for the entry point, if the program has a struct with an integer in it.
    pub(super) fn race(&mut self) -> Option<Node> {
        let candidates =
            self.pool.types.iter().flat_map(|ty| integer_fields(ty).into_iter().map(move |leaf| (ty, leaf)));
        let (ty, leaf) = self.random.pick_from(candidates)?;
        let mut body =
            vec![Node::line(format!("using var racing = new Racing<{ty}>(r => r.Value.{leaf}++);")).required()];
        for _ in 0..self.random.between(1, 3) {
            let check = self.random.pick(&CHECKS).replace("SOURCE", self.random.pick(&SOURCES));
            let check = check.replace("TYPE", &ty.to_string()).replace("LEAF", &leaf);
            body.push(Node::line(format!("See(racing.Always(r => {{ {check} }}));")));
        }
        Some(Node::block("if (Round == 0)", body))
    }
}

/// The path to each integer within a struct, such as `F1.F0`.
fn integer_fields(ty: &Type) -> Vec<String> {
    let mut paths = Vec::new();
    for (index, field) in ty.parts().iter().enumerate().filter(|_| matches!(ty, Type::Record(_)) && !ty.is_reference())
    {
        paths.extend(integer(field).map(|_| format!("F{index}")));
        paths.extend(integer_fields(field).iter().map(|inner| format!("F{index}.{inner}")));
    }
    paths
}

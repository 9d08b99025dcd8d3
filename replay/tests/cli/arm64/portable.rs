//! The portable vector operations, for every lane type and each vector type that arm64 has registers for.

use super::{executed_against_x64, record_text};

const INTEGERS: &[&str] = &["sbyte", "byte", "short", "ushort", "int", "uint", "long", "ulong"];
const FLOATS: &[&str] = &["float", "double"];
const ALL: &[&str] = &["sbyte", "byte", "short", "ushort", "int", "uint", "long", "ulong", "float", "double"];
const NARROW: &[&str] = &["sbyte", "byte", "short", "ushort", "int", "uint", "float"];

/// Lane types, and an expression in which `V.` is the vector class and `(T)` a cast to the lane type.
const EXPRESSIONS: &[(&[&str], &str)] = &[
    (ALL, "a + b - a * b"),
    (ALL, "V.Abs(a)"),
    (ALL, "V.ConditionalSelect(V.GreaterThan(a, b), a, b)"),
    (ALL, "V.ConditionalSelect(a, b, -b)"),
    (ALL, "a << 3 ^ b >> 5 ^ a >>> 1"),
    (ALL, "a << n ^ b >> n ^ a >>> n"),
    (ALL, "a.WithElement(0, s) + V.Create(b[0]) * V.Create((T)3)"),
    (ALL, "V.Create(V.Sum(a)) + V.Create((T)1)"),
    (ALL, "a == b ? a : V.GreaterThanAny(a, b) ? b : V.LessThanOrEqualAll(a, b) ? -a : default"),
    (INTEGERS, "-a & ~b | V.AndNot(a, b)"),
    (INTEGERS, "V.Equals(a, b) ^ V.LessThan(a, b) + V.GreaterThanOrEqual(a, b)"),
    (INTEGERS, "V.Min(a, b) - V.Max(a, b)"),
    (INTEGERS, "V.AddSaturate(a, b) ^ V.SubtractSaturate(a, b)"),
    (FLOATS, "V.Floor(a) / V.Ceiling(b) + V.Truncate(a) + V.Round(b)"),
    (FLOATS, "V.FusedMultiplyAdd(a, b, -b)"),
    (NARROW, "V.Narrow(V.WidenUpper(a), V.WidenLower(b))"),
    (&["float"], "V.ConvertToSingle(V.ConvertToInt32(a))"),
    (&["double"], "V.ConvertToDouble(V.ConvertToInt64(a))"),
];

/// `Vector<T>` lacks these.
const FIXED_SIZE_EXPRESSIONS: &[(&[&str], &str)] = &[
    (ALL, "V.Create((T)a.ExtractMostSignificantBits()) + V.Create((T)(a.ExtractMostSignificantBits() >> 8))"),
    (&["byte"], "V.Shuffle(a, b & V.Create((T)31))"),
];

#[test]
#[ignore = "needs the .NET SDK and qemu-aarch64"]
fn portable_vector_operations_behave_as_on_x64() {
    let mut methods = Vec::new();
    for (class, own) in [("Vector64", FIXED_SIZE_EXPRESSIONS), ("Vector128", FIXED_SIZE_EXPRESSIONS), ("Vector", &[])] {
        for (lanes, expression) in EXPRESSIONS.iter().chain(own) {
            for lane in *lanes {
                let body = expression.replace("V.", &format!("{class}.")).replace("(T)", &format!("({lane})"));
                let (vector, number) = (format!("{class}<{lane}>"), methods.len());
                methods
                    .push(format!("static {vector} M{number}({vector} a, {vector} b, {lane} s, int n) => {body};\n"));
            }
        }
    }
    let usings = "using System.Numerics; using System.Runtime.Intrinsics;";
    let scratch = record_text(&format!("{usings} static class Portable {{\n{}}}", methods.concat()));
    let executed = executed_against_x64(&scratch, "methods.jrc", &["JitTarget=arm64-sve"]);
    assert!(executed * 10 >= methods.len() as u64 * 8, "{executed} of {}", methods.len());
}

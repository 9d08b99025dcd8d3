//! Keeps a helper that was renamed between two versions of .NET from showing as a diff.

use jit_reports::Sides;

/// The names that one helper has had, up to .NET 9 and since.
const RENAMED: [[&str; 2]; 2] = [
    ["CORINFO_HELP_NEWARR_1_OBJ", "CORINFO_HELP_NEWARR_1_PTR"],
    ["CORINFO_HELP_PARTIAL_COMPILATION_PATCHPOINT", "CORINFO_HELP_PATCHPOINT_FORCED"],
];

/// Gives the base's code the names that the diff's has for the same helpers.
pub fn adopt(code: Sides<&mut String>) {
    for (own, other) in RENAMED.into_iter().flat_map(|[old, new]| [(old, new), (new, old)]) {
        if code.base.contains(own) && code.diff.lines().any(|line| has_helper(line, other)) {
            let respell = |line: &str| if has_helper(line, own) { line.replace(own, other) } else { line.to_owned() };
            *code.base = code.base.split_inclusive('\n').map(respell).collect();
        }
    }
}

/// A string literal may hold any text.
fn has_helper(line: &str, name: &str) -> bool {
    line.contains(name) && !line.contains('"')
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = "call CORINFO_HELP_NEWARR_1_OBJ\nret\n";
    const NEW: &str = "call CORINFO_HELP_NEWARR_1_PTR\nret\n";

    fn adopted(base: &str, diff: &str) -> String {
        let mut code = Sides::new(base.to_owned(), diff.to_owned());
        adopt(Sides::new(&mut code.base, &mut code.diff));
        code.base
    }

    #[test]
    fn a_renamed_helper_takes_the_name_that_the_diff_has() {
        assert_eq!(adopted(OLD, NEW), NEW);
        assert_eq!(adopted(NEW, OLD), OLD);
        assert_eq!(adopted(OLD, OLD), OLD);
    }

    #[test]
    fn another_helper_and_a_literal_stay() {
        assert_eq!(adopted(OLD, "call CORINFO_HELP_NEWARR_1_VC\nret\n"), OLD);
        let literal = "mov rax, \"CORINFO_HELP_NEWARR_1_OBJ\"\n";
        assert_eq!(adopted(literal, NEW), literal);
    }
}

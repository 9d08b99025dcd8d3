//! arm64's intrinsics: AdvSimd, the scalar classes, and SVE with vectors of 128 bits.

mod advsimd;
mod compose;
mod recipe;
mod sve;

pub use self::recipe::{FlagTest, Recipe, Span};
use crate::ir::Type;
use crate::isa::Features;
use crate::simd::{InstructionSet, Row, Table};

const BASE: u32 = 1;
const ADVSIMD: u32 = 1 << 1;
const SVE: u32 = 1 << 2;

const fn set(class: &'static str, needs: Features, family: u32) -> InstructionSet {
    InstructionSet { class, needs: Some(needs), family, on_host: None }
}

const SETS: &[InstructionSet] = &[
    set("ArmBase", Features::empty(), BASE),
    set("Crc32", Features::empty(), BASE),
    set("AdvSimd", Features::empty(), ADVSIMD),
    InstructionSet { on_host: Some(jit_ee::Isa::SVE), ..set("Sve", Features::SVE, SVE) },
];

/// A portable operation takes the first row that the target can encode.
const PARTS: [(u32, &[Row]); 5] = [
    (SVE, sve::PORTABLE),
    (ADVSIMD, advsimd::PORTABLE),
    (ADVSIMD, advsimd::OTHERS),
    (BASE, advsimd::SCALAR),
    (SVE, sve::OTHERS),
];

const ROW_COUNT: usize = PARTS[0].1.len() + PARTS[1].1.len() + PARTS[2].1.len() + PARTS[3].1.len() + PARTS[4].1.len();

static ROWS: [Row; ROW_COUNT] = {
    let mut rows = [sve::PORTABLE[0]; ROW_COUNT];
    let mut index = 0;
    let mut part = 0;
    let mut within = 0;
    while index < ROW_COUNT {
        let (families, source) = PARTS[part];
        rows[index] = Row { families, ..source[within] };
        index += 1;
        within += 1;
        if within == source.len() {
            part += 1;
            within = 0;
        }
    }
    rows
};

pub static TABLE: Table = Table {
    namespace: "System.Runtime.Intrinsics.Arm",
    sets: SETS,
    rows: &ROWS,
    portable: crate::simd::with_meanings(&ROWS),
    can_encode: |target, row, lane, size| match is_sve(Recipe::of(row).form(lane).bits()) {
        true => target.has(Features::SVE) && matches!(size, Type::V128 | Type::Void),
        false => size <= Type::V128,
    },
    compose: compose::compose,
    fold: |_, _, _| None,
};

/// Four bits of an instruction word tell SVE from the rest.
fn is_sve(word: u32) -> bool {
    (word >> 25) & 0b1111 == 0b0010
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::isa::arm64::opcodes::oracle;
    use crate::simd::Lane;

    #[test]
    #[ignore = "needs llvm-mc-19"]
    fn every_row_names_an_instruction_that_llvm_encodes_alike() {
        let mut names = Vec::new();
        let mut cases = Vec::new();
        for row in &ROWS {
            let recipe = Recipe::of(row);
            for lane in Lane::ALL.into_iter().filter(|&lane| row.has_lane(lane)) {
                names.push((row.name, row.meaning, lane));
                cases.push((recipe.form(lane), recipe.shape(lane, Type::V128)));
            }
        }
        let unknown: Vec<_> = names.iter().zip(oracle::check(&cases)).filter(|(_, known)| !known).collect();
        assert!(unknown.is_empty(), "{unknown:?}");
    }
}

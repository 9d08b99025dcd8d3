//! The struct passes must not change what random IR does, in any mode and with any option off.

use jit_core::ir::Function;
use jit_core::isa::{Target, TargetName};
use jit_core::options::Options;
use jit_core::passes::{addresses, copies, promotion, zeroing};
use jit_core::session::Session;

use crate::{generator, interpreter};

const SETTINGS: &[&[(&str, &str)]] = &[
    &[],
    &[("JitPromotion", "none")],
    &[("JitPromotion", "old")],
    &[("JitPromotion", "both")],
    &[("JitStress", "promote-all")],
    &[("JitStress", "shuffle:1")],
    &[("JitStress", "shuffle:2"), ("JitPromotion", "both")],
    &[("JitStress", "promote-all"), ("JitEnableReverseCopyPropagation", "0"), ("JitEnableForwardCopyPropagation", "0")],
    &[("JitStress", "promote-all"), ("JitEnableFieldLists", "0"), ("JitEnableRegisterFields", "0")],
    &[("JitEnableReinterpretation", "0"), ("JitEnableAddressPropagation", "0"), ("JitEnableReturnBufferLocals", "0")],
];
const PASSES: &[fn(&mut Function, &mut Session)] = &[addresses::run, copies::run, promotion::run, zeroing::run];
const INPUTS: u64 = 3;

/// `STRUCT_SEEDS` asks for a longer search.
fn seeds() -> u64 {
    std::env::var("STRUCT_SEEDS").map_or(400, |count| count.parse().expect("STRUCT_SEEDS is a number"))
}

#[test]
fn random_programs_behave_the_same_after_the_struct_passes() {
    let mut promoted_fields = 0;
    for seed in 0..seeds() {
        let (original, layout) = generator::generate(seed);
        let expected: Vec<_> = (0..INPUTS).map(|input| interpreter::run(&original, layout, seed + input, 1)).collect();
        for settings in SETTINGS {
            let lookup = |name: &str| settings.iter().find(|it| it.0 == name).map(|it| it.1.to_owned());
            let options = Options::read(lookup).unwrap();
            let mut session = Session::optimizing(&options, Target::named(TargetName::X64));
            let (mut function, _) = generator::generate(seed);
            PASSES.iter().for_each(|pass| pass(&mut function, &mut session));
            let context = || format!("seed {seed}, {settings:?}\n{original}\nbecame\n{function}");
            jit_core::verifier::verify(&function).unwrap_or_else(|fault| panic!("{fault}: {}", context()));
            for (input, expected) in (0..).zip(&expected) {
                let actual = interpreter::run(&function, layout, seed + input, 2);
                let same = actual.iter().zip(expected).take_while(|(a, b)| a == b).count();
                assert!(actual == *expected, "observation {same} differs for input {input}: {}", context());
            }
            promoted_fields += session.counts().find(|it| it.0 == c"Counter:promoted_fields").map_or(0, |it| it.1);
        }
    }
    assert!(promoted_fields > 10 * seeds(), "only {promoted_fields} fields were promoted");
}

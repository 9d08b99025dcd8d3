use super::translation::Way;
use super::*;
use crate::{INTERFACE_GUID, Question};

fn nine() -> &'static Interface {
    Interface::all().iter().find(|known| known.to_string() == ".NET 9").unwrap()
}

#[test]
fn a_guid_reads_as_in_the_runtime() {
    assert_eq!(guid_text(INTERFACE_GUID), "7a8cbc56-9e19-4321-80b9-a0d2c578c945");
    assert_eq!(parse_guid("7A8CBC56-9e19-4321-80b9-a0d2c578c945"), Some(INTERFACE_GUID));
    assert_eq!(parse_guid("7a8cbc56"), None);
}

#[test]
fn every_description_reads_back_from_its_text_however_that_is_saved() {
    for known in Interface::all() {
        let text = known.description().to_string().replace('\n', "  \r\n");
        let read = Interface::parse(&text).unwrap();
        assert_eq!((read.guid(), read.description()), (known.guid(), known.description()));
    }
}

/// Collections hold these numbers.
#[test]
fn the_identities_of_questions_and_helpers_never_change() {
    let names = Vec::from_iter(Question::ALL.iter().take(177).map(|question| question.name())).join(" ");
    let own = &nine().description().own_questions[0];
    assert_eq!(own.to_string(), "shared getTypeForBoxOnStack(class) -> class");
    let helper = numbers::helper_named("NEWARR_1_OBJ");
    assert_eq!([own::lasting_hash(&names), own.identity(), helper.0], [0x2DED_E81A, 0x1F4B_8320, 0xA72B_721A]);
    assert_eq!(helper.name_in_any_version(), Some("NEWARR_1_OBJ"));
}

/// Collections hold these numbers too.
#[test]
fn the_stored_numbers_of_instruction_sets_do_not_depend_on_their_order() {
    let mut reversed = nine().description().clone();
    reversed.instruction_sets.reverse();
    let reversed = Interface::parse(&reversed.to_string()).unwrap();
    assert!(reversed.instruction_sets().eq(nine().instruction_sets()));
    let stored = |wanted| nine().instruction_sets().find(|(name, _)| *name == wanted).map(|(_, set)| set.0);
    assert_eq!(["SSE", "SSE2"].map(stored), [Some(64), Some(65)]);
}

#[test]
fn a_group_of_instruction_sets_comes_and_goes_with_its_parts() {
    let sets = &nine().translation().unwrap().sets;
    let theirs = |names: &[&str]| {
        let numbers = nine().description().instruction_sets.iter().filter(|(name, _)| names.contains(&name.as_str()));
        numbers.fold(0u128, |all, (_, number)| all | 1 << number)
    };
    let avx512 = 1 << Isa::AVX512.0;
    let some = theirs(&["SSE2", "AVX2", "AVX512F", "AVX512F_VL"]);
    let stored = sets.translate(Way::ToNative, some);
    assert_eq!(stored as u64, 1 << Isa::AVX2.0 | avx512 as u64);
    assert_eq!(sets.translate(Way::ToForeign, stored), some);
    assert_eq!(sets.translate(Way::ToForeign, stored & !avx512), theirs(&["SSE2", "AVX2"]));
    assert_eq!(sets.translate(Way::ToForeign, avx512), theirs(&nine().parts_of(Isa::AVX512)));
    assert_eq!(sets.translate(Way::ToNative, 1 << 100), 1 << UNDESCRIBED_SET.0);
}

#[test]
fn a_description_that_contradicts_itself_is_refused_with_the_cause() {
    for (from, to, cause) in [
        ("isIntrinsic ", "isIntrinsic isIntrinsic ", "isIntrinsic is listed twice"),
        ("isIntrinsic ", "isNovel ", "isNovel: .NET 10 lacks it, so it must be among [own questions]"),
        ("cell:entry", "cell:method", "method is not a CORINFO_CONST_LOOKUP"),
        ("(sig, cell)", "(sig, other)", "other is none of its parameters, sig, method, cell"),
        ("out:96", "out:0", "`out:0` is none of"),
        ("isInstantiatingStub=40", "isNovel=40", "there is nowhere to store isNovel"),
        ("detail=56", "detail=50", "no room for the 4 bytes of detail at 50"),
        ("PatchpointInfo 32", "PatchpointInfo 28", "no room for the 4 bytes of m_monitorAcquiredOffset"),
        ("m_numberOfLocals=8", "", "PatchpointInfo must have m_numberOfLocals"),
        ("UNDEF DIV", "UNDEF DIV=0", "DIV or its number, 0, is listed twice"),
        ("THROTTLING=31", "THROTTLING=64", "no room for VECTOR512_THROTTLING among 64 bits"),
        ("AVX512: EVEX", "AVX2: EVEX", "the group AVX2 must be a native set that the version lacks"),
        ("[helpers]", "[helper]", "[helper] is none of [slots]"),
        ("guid d6", "guid ", "line 4: `218a78"),
    ] {
        let problem = Interface::parse(&BUILT_IN[0].replacen(from, to, 1)).err().unwrap_or_default();
        assert!(problem.contains(cause), "{to}: {problem}");
    }
}

//! Properties of the format: what is written is read back, and no damage goes unnoticed or causes a panic.

use jit_ee::server::Status;
use jit_ee::{ClassHandle, Question, RelocKind};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::fuzzing::{SAMPLE, read_everything, sample_with_edits};
use crate::*;

const ANSWERED: u8 = 0;
/// An encoded outcome whose lists are all empty.
const NO_CODE: &[u8] = &[0; 8];

/// For each question, its answers in turn.
type Questions = std::collections::BTreeMap<Vec<u8>, Vec<Vec<u8>>>;

fn new_context(number: usize, questions: &Questions) -> NewContext<'_> {
    let answers = questions.iter().flat_map(|(key, answers)| {
        answers.iter().zip(0..).map(move |(answer, asked_before)| OwnAnswer { key, answer, asked_before })
    });
    let summary = Summary { name: format!("Type:Method{number}()"), ..Default::default() };
    NewContext { summary, request: b"request", recorded: NO_CODE, answers: answers.collect() }
}

fn sorted(mut context: NewContext) -> NewContext {
    context.answers.sort_by_key(|own| (own.key, own.asked_before));
    context
}

/// A file of several blocks and several pages of pool.
fn large_file() -> Vec<u8> {
    let mut writer = Writer::new(Vec::new()).unwrap();
    let process = writer.add_process(&Process::default(), None).unwrap();
    (0..300).for_each(|number| writer.add_context(process, new_context(number, &Questions::new())).unwrap());
    let mut pool = writer.pool(process).unwrap();
    for (number, size) in (0..5000u64).chain(0..10).zip(300u32..) {
        let question = [&[Question::getClassSize as u8][..], &number.to_le_bytes()].concat();
        pool.add(&question, &[&[ANSWERED][..], &size.to_le_bytes()].concat()).unwrap();
    }
    pool.finish().unwrap();
    writer.finish().unwrap()
}

fn error_of(file: &[u8]) -> String {
    Collection::from_bytes(file.to_vec()).err().expect("the file is refused").to_string()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn contexts_are_read_as_written(contexts in vec(btree_map(vec(0..3u8, 1..4), vec(vec(0..2u8, 0..3), 1..4), 0..6), 1..150)) {
        let mut writer = Writer::new(Vec::new()).unwrap();
        let process = writer.add_process(&Process::default(), None).unwrap();
        for (number, questions) in contexts.iter().enumerate() {
            writer.add_context(process, new_context(number, questions)).unwrap();
        }
        let collection = Collection::from_bytes(writer.finish().unwrap()).unwrap();
        prop_assert_eq!(collection.len(), contexts.len());
        let mut reader = collection.reader();
        for (number, questions) in contexts.iter().enumerate().rev() {
            prop_assert_eq!(sorted(reader.context(number).unwrap().to_new().unwrap()), new_context(number, questions));
        }
    }

    #[test]
    fn a_flipped_bit_is_noticed(offset in 0..SAMPLE.len(), bit in 0..8u8) {
        let mut file = SAMPLE.to_vec();
        file[offset] ^= 1 << bit;
        prop_assert!(Collection::from_bytes(file).and_then(|collection| collection.check()).is_err());
    }

    #[test]
    fn damage_under_valid_checksums_causes_no_panic(edits in vec(any::<u8>(), 0..64)) {
        _ = read_everything(sample_with_edits(&edits));
    }
}

#[test]
fn every_flipped_bit_of_header_and_trailer_is_noticed() {
    for offset in (0..format::HEADER_SIZE).chain(SAMPLE.len() - format::TRAILER_SIZE..SAMPLE.len()) {
        let mut file = SAMPLE.to_vec();
        file[offset] ^= 1;
        assert!(Collection::from_bytes(file).is_err(), "byte {offset}");
    }
}

#[test]
fn a_cut_off_file_opens_up_to_its_last_whole_block() {
    let file = large_file();
    let mut counts = Vec::new();
    for length in (1..file.len()).step_by(97) {
        let cut = match Collection::from_bytes(file[..length].to_vec()) {
            Err(Error::CutOff) => continue,
            opened => opened.unwrap(),
        };
        assert!(cut.is_cut_off());
        assert_eq!(
            cut.reader().context(cut.len() - 1).unwrap().summary().unwrap().name,
            format!("Type:Method{}()", cut.len() - 1)
        );
        counts.push(cut.len());
    }
    counts.dedup();
    assert_eq!(counts, [128, 256, 300]);
}

#[test]
fn the_pool_finds_each_answer_and_invents_none() {
    let collection = Collection::from_bytes(large_file()).unwrap();
    let mut reader = collection.reader();
    let context = reader.context(0).unwrap();
    for number in 0..6000 {
        let size = context.inspect(|info, _| info.get_class_size(ClassHandle(number.into())));
        assert_eq!(size, (number < 5000).then_some(300 + number));
    }
}

#[test]
fn regardless_of_addresses_only_what_the_runtime_keeps_close_is_in_reach() {
    let class = 0x1000u64;
    let handle = 0x2000u64;
    let key = |question: Question, address: u64| [&[question as u8][..], &address.to_le_bytes()].concat();
    let near = vec![[&[ANSWERED][..], &RelocKind::REL32.0.to_le_bytes()].concat()];
    let mut questions = Questions::from([class, handle].map(|at| (key(Question::getRelocTypeHint, at), near.clone())));
    questions.insert(key(Question::getClassAttribs, class), vec![vec![ANSWERED]]);
    let mut writer = Writer::new(Vec::new()).unwrap();
    let process = writer.add_process(&Process::default(), None).unwrap();
    writer.add_context(process, new_context(0, &questions)).unwrap();
    let collection = Collection::from_bytes(writer.finish().unwrap()).unwrap();
    let mut reader = collection.reader();
    let context = reader.context(0).unwrap();
    let hints = |context: &Context| context.inspect(|info, _| [class, handle].map(|at| info.get_reloc_type_hint(at)));
    assert_eq!(hints(&context), Some([RelocKind::REL32; 2]));
    assert_eq!(hints(&context.regardless_of_addresses()), Some([RelocKind::REL32, RelocKind::NO_HINT]));
}

#[test]
fn other_files_are_told_apart() {
    assert_eq!(error_of(b""), "the file is empty");
    assert!(error_of(b"MZ\x90\0 an assembly, or anything else").contains("not a collection"));
    assert!(error_of(b"mc\x10\x27\0\0\x01").contains("SuperPMI"));
    assert!(
        error_of(&[&SAMPLE[..8], &[9, 0, 0, 0], &SAMPLE[12..]].concat())
            .contains("version 9, and this jit-replay reads versions 1 to 2")
    );
    let other = error_of(&[&SAMPLE[..12], &[0; 16], &SAMPLE[28..]].concat());
    assert!(other.contains("00000000-0000-") && other.contains("7a8cbc56-9e19-"), "{other}");
}

#[test]
fn a_file_of_format_version_1_is_still_read() {
    assert_eq!(read_everything(sample_with_edits(&[])).unwrap(), 2);
    let collection = Collection::from_bytes(SAMPLE).unwrap();
    let mut reader = collection.reader();
    let context = reader.context(0).unwrap();
    assert_eq!(context.summary().unwrap().name, "Structs:CallResult(int):int");
    let name_and_il = context.inspect(|info, method| (names::method(info, method.method), method.il().len()));
    assert_eq!(name_and_il, Some(("Structs:CallResult(int):int".into(), 35)));
    let recorded = context.recorded().unwrap();
    assert_eq!((recorded.status, recorded.code.bytes.len()), (Status::Compiled, 41));
    let jit_ee::server::Target::External(callee) = recorded.code.relocations[0].target else { panic!("it is a call") };
    assert_eq!(context.symbols().name(callee).as_deref(), Some("Callee:MakeQuad(int):Quad"));
}

#[test]
fn a_file_of_format_version_2_is_still_read() {
    let file = include_bytes!("../tests/version-2.jrc");
    assert_eq!(read_everything(file.to_vec()).unwrap(), 2);
    let collection = Collection::from_bytes(&file[..]).unwrap();
    let [program, assemblies] = &collection.origins().unwrap()[..] else { panic!("it has two origins") };
    assert!(program.assemblies.is_none() && program.conditions.optimized && program.conditions.only == ["Structs"]);
    assert_eq!(assemblies.assemblies.as_ref().unwrap().files[0].name, "Masks");
    let summary = collection.summary(0).unwrap();
    assert_eq!((&*summary.name, summary.token >> 24), ("Structs:CallResult(int):int", 6));
}

#[test]
fn settings_that_write_files_are_not_replayed() {
    let settings = ["JitStdOutFile", "JitDisasm", "JitTimeLogCsv", "JitNoInline", "JitProfileValues"];
    let process = Process { settings: settings.map(|name| (name.into(), "1".into())).into(), ..Default::default() };
    assert!(process.replayed_settings().map(|(name, _)| name).eq(["JitNoInline", "JitProfileValues"]));
}

/// A recording of `count` contexts from `first` on, whose pool gives every class the size `first`.
fn recording(first: usize, count: usize, origin: &Origin) -> Collection {
    let mut writer = Writer::new(Vec::new()).unwrap();
    let origin = writer.add_origin(origin).unwrap();
    let process = writer.add_process(&Process::default(), Some(origin)).unwrap();
    for number in first..first + count {
        writer.add_context(process, new_context(number, &Questions::new())).unwrap();
    }
    let question = [&[Question::getClassSize as u8][..], &8u64.to_le_bytes()].concat();
    let mut pool = writer.pool(process).unwrap();
    pool.add(&question, &[&[ANSWERED][..], &(first as u32).to_le_bytes()].concat()).unwrap();
    pool.finish().unwrap();
    Collection::from_bytes(writer.finish().unwrap()).unwrap()
}

#[test]
fn a_replaced_context_keeps_its_number_and_has_its_own_pool_even_in_a_cut_off_file() {
    let origin = Origin { conditions: Conditions { optimized: true, ..Default::default() }, assemblies: None };
    let replacements =
        (0..100).map(|index| (3 * index + 1, Replacement { recording: 0, context: 99 - index })).collect();
    let mut writer = Writer::new(Vec::new()).unwrap();
    let newer = [recording(1000, 100, &Origin::default())];
    recording(0, 300, &Origin::default())
        .copy_replacing(&mut writer, vec![origin.clone()], &newer, &replacements)
        .unwrap();
    let file = writer.finish().unwrap();
    for length in [file.len(), file.len() - 1] {
        let healed = Collection::from_bytes(file[..length].to_vec()).unwrap();
        healed.check().unwrap();
        assert_eq!((healed.len(), healed.origins().unwrap()), (300, vec![origin.clone()]));
        let mut reader = healed.reader();
        for number in 0..300 {
            let (name, size) = if number % 3 == 1 { (1099 - number / 3, 1000) } else { (number, 0) };
            let context = reader.context(number).unwrap();
            assert_eq!(context.summary().unwrap().name, format!("Type:Method{name}()"));
            assert_eq!(context.inspect(|info, _| info.get_class_size(ClassHandle(8))), Some(size));
            assert_eq!(healed.origin_of(context.process_number()), Some(0));
        }
    }
}

#[test]
fn a_process_of_another_interface_is_refused() {
    let mut writer = Writer::new(Vec::new()).unwrap();
    writer.add_process(&Process { interface_guid: InterfaceGuid([0; 16]), ..Default::default() }, None).unwrap();
    assert!(error_of(&writer.finish().unwrap()).contains("interface 00000000-0000-"));
}

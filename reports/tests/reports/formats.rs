//! What each format says, and that names stay text in all of them.

use jit_reports::*;
use serde_json::{Value, json};

use crate::sample::{self, AWKWARD_NAME, PLAIN, Text, compiled, pair};

pub fn assert_contains(text: &str, parts: &[&str]) {
    let squeezed = text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    for part in parts {
        assert!(squeezed.contains(part), "{part:?} is not in:\n{text}");
    }
}

#[test]
fn json_has_the_promised_fields() {
    let json: Value = serde_json::from_str(&sample::comparison().render(Format::Json)).unwrap();
    let summary = &json["summary"];
    let counts = ["contexts", "compared", "differing", "smaller", "larger", "declined", "missing", "failed"];
    assert_eq!(json["schema"], 1);
    assert_eq!(counts.map(|field| summary[field].as_u64().unwrap()), [9, 6, 5, 3, 2, 1, 1, 1]);
    assert_eq!(summary["meter"], "valgrind");
    let metrics = ["code_bytes", "instructions", "stack_accesses", "jit_instructions"];
    assert_eq!(metrics.map(|field| summary["base"][field].as_u64().unwrap()), [2000, 500, 40, 2_000_000]);
    assert_eq!(summary["diff"]["code_bytes"], 1928);
    let methods = json["methods"].as_array().unwrap();
    assert_eq!(methods.iter().map(|method| method["context"].clone()).collect::<Value>(), json!([1, 2, 3, 4, 6]));
    assert_eq!((&methods[4]["name"], &methods[4]["diff"]["code_bytes"]), (&json!(AWKWARD_NAME), &json!(204)));
}

#[test]
fn a_result_saved_by_the_first_version_still_reads() {
    let saved = sample::read(include_str!("../data/schema-1.json"));
    assert_eq!(saved.render(Format::Json), sample::comparison().render(Format::Json));
}

#[test]
fn the_terminal_report_tells_the_whole_story() {
    let text = sample::comparison().plain();
    assert_contains(
        &text,
        &[
            "Base core JitPromotion=old",
            "9 contexts: 6 compared (1 MinOpts, 5 FullOpts), 3 left out (base 2, diff 2).",
            "3 smaller, 2 larger, 0 the same size",
            "Code bytes 2,000 1,928 -72 -3.60%",
            "Compile time 30.0 µs 36.0 µs +6.0 µs +20.00%",
            "app FullOpts 5 1,000 928 -72 -7.20% 3 2 0",
            "400 300 -100 -25.00% -25.00% 1 1 App:Shrinks(int):int",
            "100 92 -8 -8.00% -8.00% 2 3 App:Twin[int]()",
            "- mov eax, 200\n + mov eax, 240",
            "The same diff occurs in 2 methods.",
            "1 declined 7 tail call",
            "Repro jit-replay replay app.jrc -c 9",
        ],
    );
    assert!(!text.contains('\u{1b}'), "a name must not reach the terminal as a command");
    assert!(sample::comparison().terminal(TerminalOptions { color: true, ..PLAIN }).unwrap().contains("\u{1b}[32m-72"));
}

#[test]
fn the_function_that_changed_most_comes_first() {
    let mut comparison = sample::comparison();
    comparison.setup.command = "tpdiff".into();
    let counts = [("a::noise", 500, 501), ("b::steady", 9000, 9000), ("c::cause", 500, 599)];
    comparison.attribution.functions = counts.map(|(name, base, diff)| (name.into(), Sides::new(base, diff))).into();
    for text in comparison.pages() {
        assert!(text.find("c::cause").unwrap() < text.find("a::noise").unwrap() && !text.contains("b::steady"));
    }
    assert_contains(&comparison.plain(), &["+99 +19.80% 99.00% +0.99% c::cause"]);
}

#[test]
fn the_interval_is_students_t_on_paired_runs() {
    // The differences 8, 10 and 12 have a standard error of 2 / sqrt(3), and t is 4.303.
    let rounds = Rounds(vec![Sides::new(90, 98), Sides::new(100, 110), Sides::new(110, 122)]);
    let Interval { low, high } = rounds.interval().unwrap();
    assert!((low - 5.031).abs() < 0.001 && (high - 14.969).abs() < 0.001, "{low} {high}");
    assert_eq!(Rounds(vec![Sides::new(90, 98)]).interval(), None);
}

#[test]
fn markdown_follows_superpmi() {
    assert_contains(
        &sample::comparison().render(Format::Markdown),
        &[
            "Diffs are based on 6 contexts (1 MinOpts, 5 FullOpts).",
            "MISSED contexts: base: 1 (11.11%), diff: 0 (0.00%)",
            "<summary>Overall (-72 bytes)</summary>",
            "|app|2,000|<span style=\"color:green\">-72</span>|",
            "-100 (-25.00%) : 1.dasm - App:Shrinks(int):int (FullOpts)",
            "|app|5|3|2|0|<span style=\"color:green\">-116</span>|<span style=\"color:red\">+44</span>|",
            "|app|6|1|5|1|0|",
        ],
    );
}

#[test]
fn cost_has_one_definition() {
    let comparison = sample::comparison();
    assert_contains(&comparison.plain(), &["Loop-weighted cost 2,000 1,928 -72 -3.60%"]);
    let green = |text: &str| format!("<span style=\"color:green\">{text}</span>|");
    assert_contains(
        &comparison.render(Format::Markdown),
        &[&format!("|app|2,000|{}{}", green("-72"), green("-3.60%"))],
    );
}

#[test]
fn a_cost_that_cannot_be_judged_is_no_gain() {
    let mut outlined = pair(1, "App:Outlined()", compiled(400), compiled(100));
    outlined.cost_unjudged = Some("it calls more".into());
    let comparison = sample::build([outlined], None);
    assert_contains(&comparison.plain(), &["Loop-weighted cost 400 400 0 0.00%", "-75.00% unknown 1 App:Outlined()"]);
    for text in comparison.pages() {
        assert_contains(&text, &["The cost of 1 method cannot be judged", "it calls more"]);
    }
    assert!(comparison.render(Format::Csv).contains("it calls more"));
}

#[test]
fn no_format_lets_a_name_command_a_log() {
    for name in ["x\n::error::forged", "::error::forged", "a##[error]b", "##vso[task.complete]", "a\u{202e}b\u{9b}"] {
        let mut context = pair(1, name, compiled(400), compiled(100));
        context.id.tier = name.into();
        let declined = pair(2, name, compiled(8), Outcome::Declined { reason: name.into() });
        let mut comparison = sample::build([context, declined], None);
        comparison.notes.push(name.into());
        let json = comparison.render(Format::Json);
        assert_eq!(sample::read(&json).methods.iter().next().unwrap().unwrap().id.name, name);
        for text in comparison.pages().into_iter().chain([json, comparison.render(Format::Csv)]) {
            assert!(!text.lines().any(|line| line.trim_start().starts_with("::")), "{text}");
            assert!(!["##[", "##vso[", "\u{202e}", "\u{9b}"].iter().any(|raw| text.contains(raw)), "{text}");
        }
    }
}

#[test]
fn names_stay_text_in_markdown() {
    let text = sample::comparison().render(Format::Markdown);
    let lines: Vec<_> = text.lines().filter(|line| line.contains("cmd")).collect();
    assert!(lines.len() > 1);
    for line in lines {
        let in_code_span = line.ends_with("\\u{1b}[2J\\n ``|") && line.contains("|`` =cmd\\|'x'!A1 <>c:<Main>b__0(");
        assert!(in_code_span || (line.starts_with("<summary>") && !line.contains("<img")), "{line}");
    }
}

#[test]
fn markdown_fits_a_comment_whatever_the_result() {
    let long = |context| pair(context, &"é".repeat(70_000), compiled(100), compiled(u64::from(context)));
    let mut crowded = sample::build((90..110).map(long), None);
    crowded.collections = vec![crowded.collections[0].clone(); 900];
    let mut wordy = sample::comparison();
    wordy.notes = vec!["note ".repeat(100); 500];
    for comparison in [sample::large(300), crowded, wordy] {
        let text = comparison.render(Format::Markdown);
        assert!(text.chars().count() <= 65_536 && text.starts_with("Diffs are based on"));
        assert_eq!(text.matches("<details").count(), text.matches("</details>").count());
    }
}

#[test]
fn the_details_file_has_a_row_for_every_context_and_no_formula() {
    let text = sample::comparison().render(Format::Csv);
    assert!(text.starts_with(
        "Context,Context size,Method full name,Tier name,Base result,Diff result,MinOpts,Has diff,\
         Base instructions,Diff instructions,Base ActualCodeBytes,Diff ActualCodeBytes,"
    ));
    let rows: Vec<_> = csv::Reader::from_reader(text.as_bytes()).into_records().map(Result::unwrap).collect();
    let start = |row: usize| rows[row].iter().take(12).collect::<Vec<_>>().join(" ");
    assert_eq!(rows.len(), 9);
    assert_eq!(start(0), "1 900 App:Shrinks(int):int FullOpts Success Success False True 400000 300000 400 300");
    assert_eq!(start(7), "8 900 App:Missed() FullOpts Miss Success False False  50000  50");
    assert_eq!(rows[5][2], format!("'{}", printable(AWKWARD_NAME)));
}

#[test]
fn html_stays_under_ten_megabytes() {
    let html = sample::large(16_000).render(Format::Html);
    assert!((8_000_000..10_000_000).contains(&html.len()), "{}", html.len());
}

#[test]
fn history_compares_the_same_contexts_and_marks_what_moved() {
    let history = sample::history();
    let sizes: Vec<_> = history.commits.iter().map(|point| point.metrics.as_ref().map(|m| m.code_bytes)).collect();
    assert_eq!(sizes, [Some(400), Some(400), None, Some(300)]);
    let moved: Vec<_> = history.commits.iter().map(|point| point.moved.contains(&"code_bytes")).collect();
    assert_eq!(moved, [false, false, false, true]);
    assert_contains(&history.plain(), &["400 │ · ·", "300 │ ▼", "* ddddddddd 2 300 -25.00%", "not built: cargo"]);
    let unknown = ["1 context could not be compared, with 69.23% of the base's code bytes", "getClassSize(App.Point)"];
    assert_contains(&history.plain(), &unknown);
    assert_contains(&history.plain(), &["Compile time, of the first commit's (0.00% overall)"]);
    let html = history.render(Format::Html);
    assert!(html.contains("<polyline points=\"110,14 400,14 980,134 \"") && !html.contains("<img"));
    assert_eq!(csv::Reader::from_reader(history.render(Format::Csv).as_bytes()).records().count(), 4);
}

//! The HTML report in a real browser.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use jit_reports::{ContextPair, Format, Listings, Sides, causes};
use serde_json::{Value, json};

use crate::sample::{self, AWKWARD_NAME, Text};

/// Opens the page at `fragment` with `script` added, which uses it as a reader would and returns what it saw.
fn observe(html: &str, fragment: &str, script: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    std::fs::write(&page, format!("{html}<script>{}{script}</script>", include_str!("browser/reader.js"))).unwrap();
    // Chromium refuses to start its sandbox as root.
    let is_root = page.metadata().unwrap().uid() == 0;
    let output = Command::new(std::env::var_os("CHROMIUM").unwrap_or_else(|| "chromium".into()))
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"])
        .args(["--disable-background-networking", "--disable-component-update"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(format!("file://{}#{fragment}", page.display()))
        .output()
        .expect("chromium is on the PATH, or named by CHROMIUM");
    let dom = String::from_utf8_lossy(&output.stdout);
    let seen = dom.split_once("<script id=\"seen\">").and_then(|(_, rest)| rest.split_once("</script>"));
    serde_json::from_str(seen.unwrap_or_else(|| panic!("{}", String::from_utf8_lossy(&output.stderr))).0).unwrap()
}

#[test]
#[ignore = "needs chromium"]
fn a_reader_can_search_sort_and_open_a_diff() {
    let expected = json!({
        "largestFirst": ["1", "2", "3", "6"],
        "ungrouped": ["1", "2", "3", "4", "6"],
        "sortedDown": ["2", "6", "3", "4", "1"],
        "inOneBar": ["3", "4"],
        "found": ["6"],
        "name": AWKWARD_NAME,
        "changedRow": ["       mov      eax, 200", "       mov      eax, 204"],
        "marked": ["200", "204"],
        "diffsAfterClosing": 0,
        "images": 0,
        "themeChanges": true,
    });
    assert_eq!(observe(&sample::comparison().render(Format::Html), "", include_str!("browser/table.js")), expected);
}

/// Every third method has only a register renamed, and every tenth is instrumented. Later ones grow less.
fn changed_method(context: u32) -> ContextPair {
    let name = format!("App.Type{}:Method{context}(System.String):int", context % 8);
    let mut pair = sample::pair(context, &name, sample::compiled(100), sample::compiled((3101 - context).into()));
    let (line, pass) = if context.is_multiple_of(3) { ("inc ecx", "backend") } else { ("dec eax", "numbering") };
    let listing = |line| {
        format!(
            "; inlinee 1 at IL_0002: A.B:C(int)\nG_M000_IG01:\n; IL_0007 of inlinee 1\n{line}\njne G_M000_IG01\nret"
        )
    };
    let listings: Listings = Sides::new(listing("inc eax"), listing(line));
    pair.id.tier = if context.is_multiple_of(10) { "Instrumented Tier1" } else { "Tier1" }.into();
    ContextPair {
        explanation: Some(causes::explain(&listings.read(), Sides::default())),
        first_pass: Some(pass.into()),
        listings: Some(listings),
        ..pair
    }
}

#[test]
#[ignore = "needs chromium"]
fn a_reader_finds_the_way_through_3000_methods() {
    let mut builder = sample::builder("asmdiffs", [], None);
    (1..=3000).for_each(|context| builder.add(changed_method(context)).unwrap());
    let expected = json!({
        "linked": ["2999"],
        "margins": ["│IL_0007 B:C", "│IL_0007 B:C"],
        "shortName": "Type7:Method2999",
        "ofCause": "1,800 of 3,000 methods",
        "stepped": ["2"],
        "steppedByChanges": ["4"],
        "fullName": ["App.Type4:Method4(System.String):int"],
        "ofPass": "900 of 3,000 methods",
        "withoutRenames": "900 of 3,000 methods · 900 hidden that have only renames",
        "ofType": "375 of 3,000 methods",
        "instrumented": "300 of 3,000 methods",
    });
    let html = builder.finish().unwrap().render(Format::Html);
    assert_eq!(observe(&html, "method=app/2999", include_str!("browser/causes.js")), expected);
}

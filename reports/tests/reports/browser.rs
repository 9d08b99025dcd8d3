//! The HTML report in a real browser.

use std::os::unix::fs::MetadataExt;
use std::process::Command;

use jit_reports::Format;
use serde_json::{Value, json};

use crate::sample::{self, AWKWARD_NAME, Text};

/// Opens the page with `browser.js` added, which uses it as a reader would and returns what it saw.
fn observe(html: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    std::fs::write(&page, format!("{html}<script>{}</script>", include_str!("browser.js"))).unwrap();
    // Chromium refuses to start its sandbox as root.
    let is_root = page.metadata().unwrap().uid() == 0;
    let output = Command::new(std::env::var_os("CHROMIUM").unwrap_or_else(|| "chromium".into()))
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync", "--dump-dom"])
        .args(["--disable-background-networking", "--disable-component-update"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .arg(&page)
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
    assert_eq!(observe(&sample::comparison().render(Format::Html)), expected);
}

//! SARIF 2.1.0: findings and broken rules at their source lines, from which a forge annotates a pull request.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::view::findings::{Group, grouped};
use crate::view::wording::short_method;
use crate::{Check, Finding, FindingKind, Inventory, Offender, Place, Step, Verdict};

const SCHEMA: &str = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json";
/// What has to be escaped in the path of a URI.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// What a result has to say.
pub struct Log<'a> {
    /// The build, as the user named it. A forge takes no result without a file, so this stands for one that is not known.
    pub subject: &'a str,
    pub findings: &'a [Finding],
    pub verdict: Option<&'a Verdict>,
    pub inventories: &'a [Inventory],
}

#[derive(Default)]
struct Results {
    /// The description of each rule that a result names.
    rules: BTreeMap<String, String>,
    results: Vec<Value>,
}

impl Log<'_> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let broken = || self.verdict.iter().flat_map(|verdict| &verdict.checks).filter(|check| !check.verdict.passes());
        let failing = broken().flat_map(unexcused).flat_map(|offender| &offender.findings);
        let errors = grouped(failing);
        let at_fault: HashSet<_> = errors.iter().map(|group| identity(group.first())).collect();
        let others = self.findings.iter().filter(|finding| !at_fault.contains(&identity(finding)));

        let mut results = Results::default();
        errors.iter().for_each(|group| self.add_finding(&mut results, group, "error"));
        for group in grouped(others) {
            let is_mild = group.first().site.kind > FindingKind::OverflowCheck;
            self.add_finding(&mut results, &group, if is_mild { "note" } else { "warning" });
        }
        let methods = self.inventories.iter().flat_map(|inventory| &inventory.methods);
        let places: HashMap<_, _> = methods.map(|method| (method.id.name.as_str(), &method.place)).collect();
        broken().for_each(|check| self.add_check(&mut results, check, &places));

        let rule = |(id, text): (&String, &String)| json!({"id": id, "shortDescription": {"text": text}});
        let rules = Vec::from_iter(results.rules.iter().map(rule));
        let driver = json!({"name": "jit-replay", "version": env!("CARGO_PKG_VERSION"), "rules": rules});
        let run = json!({"tool": {"driver": driver}, "results": results.results});
        super::json::write(&json!({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]}), out)
    }

    fn add_finding(&self, results: &mut Results, group: &Group, level: &str) {
        let Finding { method, site, .. } = group.first();
        let call = |step: &Step| {
            let mut location = self.location(&step.place, None);
            location["message"] = message(&format!("calls {}", short_method(&step.method)));
            json!({"location": location})
        };
        let location = self.location(&site.place, Some(method));
        let flow: Vec<_> = site.via.iter().map(call).chain([json!({"location": location})]).collect();
        let result =
            results.add(site.kind.key(), site.kind.title(), level, &group.message(self.inventories.len()), location);
        result["properties"] = json!({"inLoop": site.in_loop});
        if !site.via.is_empty() {
            result["codeFlows"] = json!([{"threadFlows": [{"locations": flow}]}]);
        }
    }

    /// Adds what no finding accounts for.
    fn add_check(&self, results: &mut Results, check: &Check, places: &HashMap<&str, &Place>) {
        let Check { rule, scope, limit, .. } = check;
        let id = format!("limit/{rule}");
        let title = format!("A limit on {rule} is broken");
        let text = |measured: &str| format!("{rule} ({scope}) is limited to {limit}, and is {measured}");
        let nowhere = Place::default();
        if check.offenders.is_empty() {
            results.add(&id, &title, "error", &text(&check.measured), self.location(&nowhere, None));
        }
        for Offender { id: method, measured, .. } in unexcused(check).filter(|offender| offender.findings.is_empty()) {
            let place = places.get(method.name.as_str()).copied().unwrap_or(&nowhere);
            let text = format!("{}: {}", short_method(&method.name), text(measured));
            results.add(&id, &title, "error", &text, self.location(place, Some(&method.name)));
        }
    }

    fn location(&self, place: &Place, method: Option<&str>) -> Value {
        let path = place.file.as_deref().unwrap_or(self.subject).replace('\\', "/");
        let scheme = if path.starts_with('/') { "file://" } else { "" };
        let uri = format!("{scheme}{}", utf8_percent_encode(&path, RESERVED));
        let mut location = json!({"physicalLocation": {"artifactLocation": {"uri": uri}}});
        if let Some(line) = place.line {
            location["physicalLocation"]["region"] = json!({"startLine": line.max(1)});
        }
        if let Some(method) = method {
            location["logicalLocations"] = json!([{"fullyQualifiedName": method, "kind": "function"}]);
        }
        location
    }
}

impl Results {
    fn add(&mut self, rule: &str, title: &str, level: &str, text: &str, location: Value) -> &mut Value {
        self.rules.insert(rule.into(), title.into());
        self.results.push(json!({"ruleId": rule, "level": level, "message": message(text), "locations": [location]}));
        self.results.last_mut().expect("one was just added")
    }
}

fn unexcused(check: &Check) -> impl Iterator<Item = &Offender> {
    check.offenders.iter().filter(|offender| !offender.accepted)
}

fn identity(finding: &Finding) -> (FindingKind, &Place, Option<&str>) {
    let Finding { site, method, .. } = finding;
    (site.kind, &site.place, site.place.line.is_none().then_some(method))
}

/// In a message, braces would be placeholders and brackets could be links.
fn message(text: &str) -> Value {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match character {
            '{' | '}' => escaped.push(character),
            '[' | ']' | '\\' if text.contains("](") => escaped.push('\\'),
            _ => {}
        }
        escaped.push(character);
    }
    json!({"text": escaped})
}

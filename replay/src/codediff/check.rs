//! `check`: the findings of one build.

use std::path::Path;

use anyhow::{Result, bail};
use jit_reports::{Affected, Finding, Inspection, SCHEMA, Sides};

use super::build::Build;
use super::findings::Survey;
use super::subject::{BuildArgs, Route};
use super::{Unmatched, gaps, library};

/// `names` are compiled together, so calls are followed from one to another.
pub fn run(names: &[impl AsRef<Path>], args: &BuildArgs) -> Result<Inspection> {
    let dotnet = args.dotnet.as_deref();
    if let Some(other) = names.iter().map(AsRef::as_ref).find(|name| name.exists() && !args.inputs.is_a_build(name)) {
        bail!("{} is no assembly, folder of assemblies, project or package", other.display());
    }
    let mut subject = args.open(args.inputs.open_together(names, dotnet)?, dotnet)?;
    let mut libraries = Vec::from_iter(subject.library());
    let route = Route::for_all(&libraries);
    args.methods.iter().for_each(|patterns| library::select(&mut libraries, patterns));
    let Some(facts) = subject.facts() else { bail!("there is no assembly to check") };

    let is_chosen = |name: &str| args.methods.as_ref().is_none_or(|patterns| patterns.matches_with_parts(name));
    let mut inspection = Inspection {
        schema: SCHEMA,
        target: args.target_text(),
        selection: args.selection_text(),
        ..Inspection::default()
    };
    let mut unmatched = Unmatched::new(args.methods.as_ref());
    for machine in args.machines() {
        let mut build = args.compile(&subject, dotnet, &machine, route)?;
        unmatched.look_in(&build);
        let survey = Survey::of(&mut build, facts, machine.name);
        inspection.findings.extend(survey.findings(|method| is_chosen(&method.id.name)));
        inspection.inventories.push(survey.inventory);

        let Build { subject, methods, not_compiled, unread, notes, .. } = build;
        for method in methods.into_iter().filter(|method| is_chosen(&method.id.name)) {
            match method.outcome.reason() {
                None => inspection.compiled += 1,
                Some(reason) => inspection.not_compiled.push(gaps::without_code(method.id, reason)),
            }
        }
        let not_compiled = not_compiled.into_iter().filter(|method| is_chosen(&method.name));
        inspection.not_compiled.extend(not_compiled.map(|method| gaps::changed(method, Affected::Both)));
        inspection.unread_files = gaps::unread_files(Sides::new(unread.clone(), unread));
        inspection.notes = notes.into_iter().map(|note| format!("Note: {note}")).collect();
        inspection.build = subject;
    }
    unmatched.ensure_none("no method matches")?;
    Finding::sort(&mut inspection.findings);
    Ok(inspection)
}

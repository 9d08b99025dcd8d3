//! Made-up comparisons.

use jit_reports::*;

/// A name with every character that some format treats specially.
pub const AWKWARD_NAME: &str = "=cmd|'x'!A1 <>c:<Main>b__0(\"a\",List`1[*_]) </script><img src=x> @all #1\u{1b}[2J\n";

pub const PLAIN: TerminalOptions = TerminalOptions { color: false, top: 5, examples: 2, brief: false };

/// A report's text, for results small enough to hold in memory.
pub trait Text: Report {
    fn plain(&self) -> String {
        self.terminal(PLAIN).unwrap()
    }

    fn render(&self, format: Format) -> String {
        let mut bytes = Vec::new();
        self.write(format, &mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    /// The formats that people read.
    fn pages(&self) -> [String; 3] {
        [self.plain(), self.render(Format::Markdown), self.render(Format::Html)]
    }
}

impl<T: Report> Text for T {}

pub fn read(json: &str) -> Comparison {
    let Saved::Comparison(comparison) = Saved::read(json.as_bytes()).unwrap() else { panic!("it is a replay") };
    *comparison
}

pub fn compiled(code_bytes: u64) -> Outcome {
    Outcome::Compiled(Metrics {
        code_bytes,
        instructions: code_bytes / 4,
        stack_accesses: code_bytes / 50,
        weighted_cost: code_bytes,
        jit_instructions: Some(code_bytes * 1000),
        counters: [("Spills".into(), code_bytes / 100)].into(),
        ..Metrics::default()
    })
}

/// A context of the collection `app`, which is MinOpts if its number is a multiple of 5.
pub fn pair(context: u32, name: &str, base: Outcome, diff: Outcome) -> ContextPair {
    let min_opts = context.is_multiple_of(5);
    let tier = if min_opts { "Tier0" } else { "FullOpts" }.into();
    let id = ContextId { collection: "app".into(), context, name: name.into(), tier, min_opts, context_bytes: 900 };
    let listing = |metrics: &Metrics| {
        format!("; {} bytes\nG_M000_IG01:\n       mov      eax, {0}\n       ret\n", metrics.code_bytes)
    };
    let listings = base.metrics().zip(diff.metrics()).map(|(base, diff)| Sides::new(listing(base), listing(diff)));
    let listings = listings.filter(|listings| listings.base != listings.diff);
    ContextPair {
        listings,
        nanoseconds: Sides::new(vec![5000], vec![6000]),
        ..ContextPair::new(id, Sides::new(base, diff))
    }
}

/// Nine contexts: three smaller (two of them alike), two larger, one the same, and one left out for each cause.
pub fn pairs() -> Vec<ContextPair> {
    let reason = |text: &str| text.to_owned();
    vec![
        pair(1, "App:Shrinks(int):int", compiled(400), compiled(300)),
        pair(2, "App:Grows(int):int", compiled(200), compiled(240)),
        pair(3, "App:Twin[int]()", compiled(100), compiled(92)),
        pair(4, "App:Twin[long]()", compiled(100), compiled(92)),
        pair(5, "App:Same()", compiled(1000), compiled(1000)),
        pair(6, AWKWARD_NAME, compiled(200), compiled(204)),
        pair(7, "App:Declined()", compiled(50), Outcome::Declined { reason: reason("tail call") }),
        pair(8, "App:Missed()", Outcome::Missing { reason: reason("getClassSize") }, compiled(50)),
        pair(9, "App:Crashes()", crash(), crash()),
    ]
}

pub fn crash() -> Outcome {
    Outcome::Failed { reason: "SIGSEGV".into(), repro: "jit-replay replay app.jrc -c 9".into() }
}

pub fn build(pairs: impl IntoIterator<Item = ContextPair>, shards: Option<Shards>) -> Comparison {
    builder("asmdiffs", pairs, shards).finish().unwrap()
}

pub fn builder(
    command: &str,
    pairs: impl IntoIterator<Item = ContextPair>,
    shards: Option<Shards>,
) -> ComparisonBuilder {
    let subject = |option: &str| Subject { name: "core".into(), build: "b1".into(), options: vec![option.into()] };
    let sides = Sides::new(subject("JitPromotion=old"), subject("JitPromotion=physical"));
    let setup = Setup { command: command.into(), sides, ..Setup::default() };
    let source = Source { name: "app".into(), digest: "d1".into(), shards, ..Source::default() };
    let mut builder = ComparisonBuilder::new(setup, Meter::Valgrind, [source]);
    pairs.into_iter().for_each(|pair| builder.add(pair).unwrap());
    builder
}

/// [`comparison`] without the contexts that were left out.
pub fn complete() -> Comparison {
    build(pairs().into_iter().take(6), None)
}

pub fn comparison() -> Comparison {
    build(pairs(), None)
}

/// One shard of [`comparison`].
pub fn shard(index: u32, count: u32) -> Comparison {
    build(pairs().into_iter().filter(|pair| pair.id.context % count == index - 1), Shards::one(index, count))
}

/// Many methods with long names, each with a diff of its own.
pub fn large(methods: u32) -> Comparison {
    let method = |context| {
        let name = format!("Some.Long.Namespace.Type{context}+<>c:<Method>b__0({})", "System.Span`1[int],".repeat(20));
        let mut pair = pair(context, &name, compiled(2000), compiled(u64::from(context)));
        pair.listings = Some(Sides::new("ret".into(), format!("call     {name}\ncall     [{name}]\n")));
        pair
    };
    build((1..=methods).map(method), None)
}

pub fn history() -> History {
    let missing = Outcome::Missing { reason: "getClassSize(App.Point)".into() };
    let builds = [[compiled(400), compiled(900)], [compiled(400), missing], [compiled(300), compiled(900)]];
    let mut samples = RecordWriter::default();
    for (build, outcomes) in builds.into_iter().enumerate() {
        for (ContextPair { id, .. }, outcome) in pairs().into_iter().zip(outcomes) {
            // The machine gets slower with each build, and the builds do not.
            let nanoseconds = Some(Sides::new(1000 << build, 1000 << build));
            samples.push(&Sample { id, build: BuildId(build), outcome, nanoseconds, recorded_bytes: None }).unwrap();
        }
    }
    let commit = |hash: &str, subject: &str| Commit { hash: hash.repeat(40), subject: subject.into() };
    let commits = vec![
        (commit("a", "Start"), Ok(BuildId(0))),
        (commit("b", "Ask for more"), Ok(BuildId(1))),
        (commit("c", "Break the build"), Err("cargo failed".into())),
        (commit("d", AWKWARD_NAME), Ok(BuildId(2))),
    ];
    History::new(Meter::Valgrind, Vec::new(), Vec::new(), commits, &samples.finish().unwrap()).unwrap()
}

pub fn id(context: u32) -> ContextId {
    pair(context, &format!("App:Method{context}()"), crash(), crash()).id
}

//! Turns a seed into a C# program that terminates, has one defined behaviour, and observes much of its own state.
//!
//! Methods call only methods generated before them, and loops have small bounds. Anything may throw: the entry point
//! catches it, and the kind of exception is part of the result.

mod expressions;
mod kernels;
mod methods;
mod objects;
mod places;
mod races;
mod random;
mod statements;
mod types;

use crate::source::Node;
use methods::Method;
use places::Variable;
use random::Random;
use types::{Type, TypePool};

const OBJECT_METHODS: usize = 3;

/// A production of the grammar. It gives up with `None` where it does not apply.
type Rule<Input, Output> = fn(&mut Generator, Input) -> Option<Output>;

struct Generator {
    random: Random,
    pool: TypePool,
    methods: Vec<Method>,
    /// The statics, then the variables in scope.
    variables: Vec<Variable>,
    names: usize,
    context: Context,
    /// An estimate of the statements that the current method executes, its callees' included.
    cost: usize,
}

/// What surrounds the code being generated.
#[derive(Clone, Default)]
struct Context {
    /// The method's result type, if it has one.
    result: Option<Type>,
    /// How many more levels of statements may nest.
    depth: usize,
    /// How often the code runs for each call of the method, at most.
    repeats: usize,
    in_loop: bool,
    in_try: bool,
    in_catch: bool,
    in_finally: bool,
}

pub fn program(seed: u64) -> Node {
    let random = Random::new(Random::new(seed).bits());
    let pool = TypePool::choose(&random);
    let mut generator = Generator {
        random,
        pool,
        methods: Vec::new(),
        variables: Vec::new(),
        names: 0,
        context: Context::default(),
        cost: 0,
    };
    let mut parts: Vec<Node> = generator.pool.declarations().collect();
    parts.push(generator.statics());
    parts.extend((0..generator.random.between(3, 7)).map(|_| generator.method()));
    parts.extend(generator.entry_point());
    Node::group(parts)
}

impl Generator {
    fn fresh_name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    /// Tries rules, chosen by weight, until one applies.
    fn apply<Input: Copy, Output>(&mut self, rules: &[(usize, Rule<Input, Output>)], input: Input) -> Output {
        loop {
            if let Some(output) = self.random.weighted(rules)(self, input) {
                return output;
            }
        }
    }

    /// Generates in a changed context, and then forgets the change and any variables declared under it.
    fn scoped<T>(&mut self, change: impl FnOnce(&mut Context), generate: impl FnOnce(&mut Self) -> T) -> T {
        let context = self.context.clone();
        let variables = self.variables.len();
        change(&mut self.context);
        let generated = generate(self);
        self.context = context;
        self.variables.truncate(variables);
        generated
    }

    /// Whether to write something that may well throw. Mostly that happens where a handler is near.
    fn takes_risk(&self) -> bool {
        self.random.percent(if self.context.in_try { 20 } else { 2 })
    }

    fn statics(&mut self) -> Node {
        let mut fields = Vec::new();
        for _ in 0..self.random.between(2, 5) {
            let ty = self.pool.any(&self.random);
            let name = self.fresh_name("s");
            let declaration = if ty.is_unmanaged() && self.random.percent(15) {
                format!("[ThreadStatic] public static {ty} {name};")
            } else {
                format!("public static {ty} {name} = {};", self.literal(&ty))
            };
            fields.push(Node::line(declaration).declaring(&name));
            self.variables.push(Variable::shared(format!("G.{name}"), ty));
        }
        Node::block("static class G", fields).declaring("G")
    }

    /// Calls every method twice, and observes the results and the statics. The methods on objects come with it.
    fn entry_point(&mut self) -> Vec<Node> {
        let mut body = Vec::new();
        for index in (0..self.methods.len()).flat_map(|index| [index; 2]) {
            let method = self.methods[index].clone();
            body.push(guarded(self.scoped(|_| (), |this| this.call_from_entry_point(&method))));
        }
        let statics = self.variables.clone();
        body.extend(statics.iter().map(|variable| guarded(self.observe(&variable.name, &variable.ty, 100))));
        if self.random.percent(30) {
            body.extend(self.race());
        }
        let (mut parts, calls): (Vec<_>, Vec<_>) = (0..OBJECT_METHODS).map(|_| self.object_method()).unzip();
        body.extend(calls);
        body.extend((0..self.random.between(1, 3)).map(|_| self.kernel()));
        let run = Node::block("[MethodImpl(MethodImplOptions.NoOptimization)] public static void Run()", body);
        parts.push(Node::block("static unsafe partial class Program", vec![run.required()]).required());
        parts
    }
}

fn guarded(body: Vec<Node>) -> Node {
    Node::group(vec![Node::block("try", body).required(), Node::line("catch (Exception e) { See(e); }").required()])
}

#[cfg(test)]
mod tests {
    use crate::source;

    fn text(seed: u64) -> String {
        source::file(&[("P".to_owned(), super::program(seed))])
    }

    #[test]
    fn the_seed_alone_decides_the_program() {
        assert_eq!(text(7), text(7));
        assert_ne!(text(7), text(8));
    }

    #[test]
    fn a_few_programs_use_every_feature() {
        let programs: Vec<_> = (0..40).map(|seed| (format!("P{seed}"), super::program(seed))).collect();
        let file = source::file(&programs);
        let (_, generated) = file.split_once("namespace P0").unwrap();
        let features = "FieldOffset Pair< stackalloc finally when switch checked(( Unsafe.As< delegate* virtual goto \
                        fixed throw; Delegate>(typeof(Program) Delegate>(typeof(I Box< Racing< Usual( IEnumerable<int> \
                        Sweep( Recur( Guarded(";
        for feature in features.split(' ') {
            assert!(generated.contains(feature), "no program has `{feature}`");
        }
    }
}

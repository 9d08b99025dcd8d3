//! Methods that make short-lived objects, boxes, closures and arrays, and call through interfaces, delegates and
//! enumerators. They exercise escape analysis and guards. What is usual in the first round is not in the second, so a
//! profile of the first is wrong for it.

use super::Generator;
use crate::source::Node;

/// A kind of variable: its placeholder, its type, and the expressions that give one.
type Kind = (&'static str, &'static str, &'static [&'static str]);

#[rustfmt::skip]
const KINDS: [Kind; 6] = [
    ("$op", "IOp", &[
        "new Adder(#int)", "new Adder(#int)", "new Doubler(#int)", "new Counter(#int)", "new Counter(#int)",
        "new Holder<string>(Young(k), #int)", "new Holder<long>(5, #int)", "new Thrower()", "Opaque<IOp>(new Adder(7))",
        "Opaque<IOp>(new Counter(1))", "Opaque<IOp>(new Holder<object>(null, 2))", "$adder", "$op",
    ]),
    ("$adder", "Adder", &[
        "new Adder(#int)", "new Adder(#int) { Tag = Young(k) }", "new Doubler(#int)", "new Adder(1) { Tag = new Adder(#int) }",
        "Opaque(new Adder(3))", "$adder", "($op as Adder ?? new Doubler(2))",
    ]),
    ("$array", "int[]", &["new int[3]", "new[] { #int, #int }", "new[] { 1, 2, 3, 4, 5 }", "Opaque(new int[4])", "$array"]),
    ("$names", "string[]", &["new[] { Young(k), null }", "new string[2]", "new[] { Young(1), Young(k), \"x\" }"]),
    ("$function", "Func<int, int>", &[
        "Adding(#int)", "Adding(#int)", "Counting(Young(k))", "(x => x ^ 5)", "new Adder(#int).Plain", "$adder.Plain",
        "$op.Apply", "Math.Abs", "Opaque(Adding(3))", "(Opaque(Adding(1)) + Adding(2))", "Holder<string>.Describing(Young(k))",
    ]),
    ("$sequence", "IEnumerable<int>", &[
        "Opaque(new[] { k, 2, 3 })", "Opaque(new List<int> { 4, k })", "Opaque(new List<int>())", "Opaque(new int[0])",
        "Opaque(new HashSet<int> { k, 9 })", "Upto(3)", "(IEnumerable<int>)Opaque<object>(new uint[] { 8, 9 })", "$array",
    ]),
];

const INTEGERS: [&str; 9] =
    ["k", "k", "3", "sum", "$op.Apply(k)", "$adder.N", "$array[k & 1]", "$function(k)", "$adder.Apply(2)"];

const TESTS: [&str; 12] = [
    "Usual(k)",
    "Usual(k)",
    "Usual(k)",
    "!Usual(k)",
    "Round > 0",
    "(k & 1) == 0",
    "k != 5",
    "$op is Adder",
    "$op != null",
    "$op is Counter",
    "$op == (object)$adder",
    "$adder.Tag is IComparable",
];

const STATEMENTS: [&str; 26] = [
    "sum += #int;",
    "sum = sum * 3 + $op.Apply(#int);",
    "sum = sum * 3 + $op.Apply(#int);",
    "sum += $op?.Apply(1) ?? 4;",
    "sum += $function($function(#int));",
    "$adder.N += #int;",
    "$adder.Tag = Young(sum);",
    "sum += $adder.Tag switch { string text => text.Length, Adder inner => inner.N++, _ => 0 };",
    "{ ref int field = ref Pick(#test, ref $adder.N, ref $array[1]); field += Collect(k); }",
    "$array[k % 3] = #int;",
    "foreach (int item in $array) sum = sum * 5 + item;",
    "{ Span<int> span = $array; span[k & 1]++; sum += span[^1]; }",
    "$names[k & 1] = Young(sum); Collect(0); sum += $names[0]?.Length ?? 9;",
    "foreach (int item in $sequence) sum = sum * 7 + Collect(item);",
    "foreach (int item in $sequence) { if (#test) break; sum += $op.Apply(item); }",
    "foreach (object item in Opaque<IEnumerable<object>>(#test ? new List<string> { Young(k) } : $names)) sum += item is string ? 1 : 2;",
    "foreach (string item in Opaque<IEnumerable<string>>($names)) sum += Collect(item)?.Length ?? 3;",
    "sum += $sequence is IReadOnlyList<int> { Count: > 0 and var countN } listN ? listN[countN - 1] : 6;",
    "sum += $op is Counter counterN ? counterN.Apply(0) : 1;",
    "if (#test) sum += ((Adder)$op).N;",
    "if (#test) sum += Opaque($op).Apply(1);",
    "if (#test && #test) $op = null;",
    "if (#test && #test) throw new Thrown(sum & 3);",
    "sum += #test ? Ask<string>(new Twofold(), k) : Ask<Uri>(new Twofold(), k);",
    "sum += #test ? CountOf<string>($names) : #test ? CountOf<object>($names) : CountOf(new List<Uri> { null });",
    "Collect(0);",
];

/// The variables in scope, by the placeholder of their kind.
type Scope = Vec<(&'static str, String)>;

impl Generator {
    /// A method, and the statement with which the entry point calls it.
    pub(super) fn object_method(&mut self) -> (Node, Node) {
        let name = self.fresh_name("O");
        let mut body = vec![Node::line("int sum = 0;").required()];
        body.extend(self.object_block(&Scope::new(), 2));
        body.push(Node::line("return sum;").required());
        let method = Node::block(format!("[MethodImpl(Keep)] static int {name}(int k)"), body).declaring(&name);
        let call = format!(
            "for (int k = 0; k < 8; k++) try {{ See({name}(AllowCollection(k))); }} catch (Exception e) {{ See(e); }}"
        );
        (Node::block("static unsafe partial class Program", vec![method]).required(), Node::line(call))
    }

    fn object_block(&mut self, outer: &Scope, depth: usize) -> Vec<Node> {
        let mut scope = outer.clone();
        let mut body = Vec::new();
        for _ in 0..self.random.between(1, 2) {
            let kind = self.random.pick(&KINDS);
            let name = self.fresh_name("o");
            let line = format!("{} {name} = {};", kind.1, self.object_source(&kind, &scope));
            body.push(Node::line(line).declaring(&name));
            scope.push((kind.0, name));
        }
        body.extend((0..self.random.between(2, 4)).map(|_| self.object_statement(&scope, depth)));
        body
    }

    fn object_source(&self, (_, ty, sources): &Kind, scope: &Scope) -> String {
        let source = || format!("({ty})({})", self.choose(sources, scope));
        if self.random.percent(45) {
            format!("{} ? {} : {}", self.choose(&TESTS, scope), source(), source())
        } else {
            source()
        }
    }

    fn object_statement(&mut self, scope: &Scope, depth: usize) -> Node {
        let test = self.choose(&TESTS, scope);
        let i = self.fresh_name("i");
        let headers = match self.random.below(if depth > 0 { 14 } else { 8 }) {
            0 => {
                let (placeholder, name) = self.random.pick(scope);
                let kind = KINDS.iter().find(|kind| kind.0 == placeholder).expect("it has a kind");
                return Node::line(format!("{name} = {};", self.object_source(kind, scope)));
            }
            1..8 => {
                let line = self.choose(&STATEMENTS, scope);
                return Node::line(
                    ["count", "list", "counter"]
                        .iter()
                        .fold(line, |line, word| line.replace(&format!("{word}N"), &format!("{word}{i}"))),
                );
            }
            8 => vec![format!("if ({test})")],
            9 | 10 => vec![format!("for (int {i} = 0; {i} < 3; {i}++)")],
            11 => vec!["try".to_owned(), "finally".to_owned()],
            12 => vec!["try".to_owned(), "catch (Exception)".to_owned()],
            _ => vec!["try".to_owned(), format!("catch (Exception) when ({test})")],
        };
        let clause = |header| Node::block(header, self.object_block(scope, depth - 1)).required();
        Node::group(headers.into_iter().map(clause).collect())
    }

    /// One of the templates for whose placeholders there are variables, filled in.
    fn choose(&self, templates: &[&str], scope: &Scope) -> String {
        let has = |placeholder: &str| scope.iter().any(|variable| variable.0 == placeholder);
        let fits = |template: &&&str| KINDS.iter().all(|kind| !template.contains(kind.0) || has(kind.0));
        let mut text = self.random.pick_from(templates.iter().filter(fits)).expect("some need none").to_string();
        for (placeholder, ..) in KINDS {
            while text.contains(placeholder) {
                let variable = self.random.pick_from(scope.iter().filter(|variable| variable.0 == placeholder));
                text = text.replacen(placeholder, &variable.expect("the template fits").1, 1);
            }
        }
        for (placeholder, choices) in [("#int", &INTEGERS[..]), ("#test", &TESTS[..])] {
            while text.contains(placeholder) {
                text = text.replacen(placeholder, &format!("({})", self.choose(choices, scope)), 1);
            }
        }
        text
    }
}

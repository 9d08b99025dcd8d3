//! Small methods of the shapes that the loop passes and the inliner look for, which random statements seldom take. Each is
//! called with arguments on both sides of its bounds.

use super::Generator;
use crate::source::Node;

const FIRSTS: [&str; 8] = ["0", "0", "1", "from", "from", "to", "to - 1", "a.Length - 1"];
const LIMITS: [&str; 9] = ["to", "to", "from", "0", "2", "3", "a.Length", "b.Length", "list.Count"];
const SUBSCRIPTS: [&str; 10] = ["i", "i", "i", "i + 1", "i - 1", "i + k", "i - k", "k + i + 2", "k", "to - i"];
const SEQUENCES: [&str; 8] = ["a", "a", "b", "span", "list", "rows[k]", "rows[1]", "holder.Item1"];
const ARGUMENTS: [&str; 12] = ["0", "0", "0", "1", "1", "2", "3", "5", "6", "-1", "int.MaxValue", "int.MinValue"];

/// Statements of a loop's body. Each `@` is an element.
const STEPS: [&str; 14] = [
    "sum += i * k + 7 * i;",
    "if ((uint)i < 5) sum += triples[i].Item2++;",
    "sum += @;",
    "sum = sum * 3 + @;",
    "@ = sum++;",
    "@ += @;",
    "if (@ > 3) sum ^= @;",
    "if (i > 0) sum += @;",
    "if (@ == k) break;",
    "if (@ == 2) return sum + i;",
    "last = @;",
    "if (sum > 9) rows[1] = b;",
    "if (sum > 9) a = b;",
    "if (sum % 3 == 0) i++;",
];

/// The bodies of `Recur(n, x, y)`, for `n` above zero.
const RECURSIONS: [&str; 5] = [
    "return Recur(n - 1, y, x + n);",
    "return Recur(n - 1, x, y) + Recur(n - 2, y, x);",
    "return Recur(n - 1, Recur(n - 2, x, 1), y * 3);",
    "if (x > y) return Recur(n - 1, x - y, y); return 1 + Recur(n - 1, x, y / n);",
    "Span<long> s = [x, y]; return Recur(n - 1, Opaque(s[n & 1]), 100 / (y - 3));",
];

/// The bodies of `Guarded(x, ref log)`.
const CLEANUPS: [&str; 4] = [
    "try { return 12 / x; } finally { log = log * 3 + x; }",
    "int y = x; try { if (x == 1) return 7; y += 12 / (x - 2); } finally { log += y; } return y;",
    "try { try { log += 12 / x; x++; } finally { log *= x; } } finally { log += 12 / (x - 3); } return x;",
    "foreach (int item in new System.Collections.Generic.List<int> { x, 2 }) log += 12 / item; return log;",
];

impl Generator {
    /// Statements for the entry point.
    pub(super) fn kernel(&mut self) -> Node {
        match self.random.below(6) {
            0 => self.recursion(),
            1 => self.inlined_cleanup(),
            _ => self.sweep(),
        }
    }

    /// A loop with no calls, over sequences that may be too short or null.
    fn sweep(&self) -> Node {
        let (test, step) = match self.random.percent(65) {
            true => (self.random.pick(&["<", "<", "<="]), self.random.pick(&["i++", "i++", "i += 2"])),
            false => (self.random.pick(&[">", ">="]), self.random.pick(&["i--", "i--", "i -= 3"])),
        };
        let first = self.random.pick(&FIRSTS);
        let limit = self.random.pick(&LIMITS);
        let mut steps = vec![Node::line("if (--fuel < 0) break;").required()];
        steps.extend((0..self.random.between(1, 3)).map(|_| Node::line(self.with_elements(self.random.pick(&STEPS)))));
        let sweep = match self.random.percent(80) {
            true => Node::block(format!("for (i = {first}; i {test} {limit}; {step})"), steps),
            false => {
                steps.push(Node::line(format!("{step}; if (!(i {test} {limit})) break;")).required());
                Node::block(format!("for (i = {first};;)"), steps)
            }
        };
        let header = "[MethodImpl(Keep)] static int Sweep(int[] a, int[] b, Span<int> span, int[][] rows, \
                      System.Collections.Generic.List<int> list, Tuple<int[]> holder, (int, int, int)[] triples, \
                      int from, int to, int k)";
        let start = Node::line("int sum = 0, last = 0, fuel = 20, i;").required();
        let method = Node::block(header, vec![start, sweep, Node::line("return sum + last * 5 + fuel;").required()]);
        let calls = (0..10).map(|_| Node::line(self.call_of_sweep()));
        Node::block("", [method.required()].into_iter().chain(calls).collect())
    }

    fn with_elements(&self, step: &str) -> String {
        let element = || format!("{}[{}]", self.random.pick(&SEQUENCES), self.random.pick(&SUBSCRIPTS));
        step.chars().map(|letter| if letter == '@' { element() } else { letter.to_string() }).collect()
    }

    fn call_of_sweep(&self) -> String {
        let other =
            self.random.pick(&["[7, 1, 8, 2, 8, 1, 8, 2]", "[7, 1, 8, 2, 8, 1, 8, 2]", "[4, 5, 6]", "a", "null"]);
        let [from, to, k] = [(); 3].map(|()| self.random.pick(&ARGUMENTS));
        format!(
            "{{ int[] a = [3, 1, 4, 1, 5, 9], b = {other}; \
             try {{ See(Sweep(a, b, a.AsSpan(1), [b, a, a], [2, 7, 1, 8, 2], new(b), \
             [(1, 2, 3), (4, 5, 6), (7, 8, 9), (0, 1, 2), (3, 4, 5)], {from}, {to}, {k})); }} \
             catch (Exception e) {{ See(e); }} foreach (int item in a) See(item); }}"
        )
    }

    fn recursion(&self) -> Node {
        let body = self.random.pick(&RECURSIONS);
        let method = format!("static long Recur(int n, long x, long y) {{ if (n <= 0) return x - y; {body} }}");
        let call = |depth| {
            format!("try {{ See(Recur({depth}, {}, 5)); }} catch (Exception e) {{ See(e); }}", self.random.below(9))
        };
        Node::block(
            "",
            [Node::line(method).required()].into_iter().chain([0, 1, 2, 7].map(call).map(Node::line)).collect(),
        )
    }

    fn inlined_cleanup(&self) -> Node {
        let call = self.random.pick(&[
            "sum += Guarded(i, ref log);",
            "try { sum += Guarded(i, ref log); } catch (Exception) when (log++ > 0) { sum--; }",
            "try { sum = sum * 3 + Guarded(Guarded(i, ref sum), ref log); } finally { log += Guarded(4, ref sum); }",
        ]);
        let mut lines = vec![
            format!(
                "[MethodImpl(Inline)] static int Guarded(int x, ref int log) {{ {} }}",
                self.random.pick(&CLEANUPS)
            ),
            format!(
                "[MethodImpl(Keep)] static int Repeat(int i, ref int log) {{ int sum = 0; for (; i < 6; i++) {call} return sum; }}"
            ),
        ];
        lines.push("for (int i = 0; i < 5; i++) { int log = i; try { See(Repeat(i, ref log)); } catch (Exception e) { See(e); } See(log); }".into());
        Node::block("", lines.into_iter().map(|line| Node::line(line).required()).collect())
    }
}

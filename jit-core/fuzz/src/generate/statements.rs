//! Statements: assignments, branches, loops, jumps and exception handlers.

use super::expressions::integer;
use super::places::{Access, Place, Role, Variable};
use super::types::{INT, Type};
use super::{Context, Generator, Rule};
use crate::source::Node;

/// No loop runs more often than this: it is the longest array and the largest bound.
const MAX_ITERATIONS: usize = 5;

impl Generator {
    pub(super) fn statements(&mut self, count: usize) -> Vec<Node> {
        let nests = usize::from(self.context.depth > 0);
        let rules: [(usize, Rule<(), Node>); 17] = [
            (40, Self::assignment),
            (8, Self::sibling_copy),
            (12, Self::compound_assignment),
            (10, |this, ()| Some(Node::line(format!("{};", this.call(None, 2)?)))),
            (7, Self::observation),
            (2, Self::swap),
            (2, |_, ()| Some(Node::line("Collect(0);"))),
            (5, Self::jump),
            (3, Self::retarget_alias),
            (10 * nests, Self::branch),
            (2 * nests, Self::switch),
            (5 * nests, Self::counted_loop),
            (6 * nests, Self::element_loop),
            (nests, Self::two_entry_loop),
            (6 * nests, Self::try_statement),
            (4 * nests, Self::inner_variable),
            (nests, Self::pin),
        ];
        self.cost += count * self.context.repeats;
        (0..count).map(|_| self.apply(&rules, ())).collect()
    }

    /// The body of a compound statement, which may bring a variable into scope.
    fn nested(&mut self, variable: Option<Variable>, change: impl FnOnce(&mut Context)) -> Vec<Node> {
        self.scoped(change, |this| {
            this.context.depth -= 1;
            this.variables.extend(variable);
            this.statements(this.random.between(1, 3))
        })
    }

    fn loop_body(&mut self, variable: Variable) -> Vec<Node> {
        self.nested(Some(variable), |context| {
            context.in_loop = true;
            context.repeats *= MAX_ITERATIONS;
        })
    }

    fn test(&mut self) -> String {
        self.expression(&Type::Bool, 2)
    }

    fn some_writable_type(&self) -> Option<Type> {
        self.place_where(Access::Write, &|_| true).map(|place| place.ty)
    }

    fn assignment(&mut self, (): ()) -> Option<Node> {
        let whole =
            self.place_where(Access::Write, &|ty| matches!(ty, Type::Record(_))).filter(|_| self.random.percent(30));
        let ty = whole.map(|place| place.ty).or_else(|| self.some_writable_type())?;
        let depth = self.random.pick(&[0, 1, 1, 2, 2, 3]);
        let target = self.reference(&ty)?;
        let value = self.stored(&ty, depth);
        (target != value || self.random.percent(10)).then(|| Node::line(format!("{target} = {value};")))
    }

    /// Copies one field of a struct to another, which in a union may overlap it.
    fn sibling_copy(&mut self, (): ()) -> Option<Node> {
        let same_typed_pairs = |ty: &Type| -> Vec<(usize, usize)> {
            let fields = ty.parts();
            let pairs = (0..fields.len()).flat_map(|a| (0..fields.len()).map(move |b| (a, b)));
            pairs.filter(|&(a, b)| a != b && fields[a] == fields[b]).collect()
        };
        let Place { text, ty } = self.place_where(Access::Write, &|ty| !same_typed_pairs(ty).is_empty())?;
        let (to, from) = self.random.pick(&same_typed_pairs(&ty));
        Some(Node::line(format!("{text}.F{to} = {text}.F{from};")))
    }

    fn compound_assignment(&mut self, (): ()) -> Option<Node> {
        let ty = self.place_where(Access::Write, &|ty| integer(ty).is_some())?.ty;
        let operator = self.random.pick(&["+=", "+=", "-=", "*=", "^=", "|=", "&="]);
        Some(Node::line(format!("{} {operator} {};", self.reference(&ty)?, self.expression(&ty, self.random.below(3)))))
    }

    fn observation(&mut self, (): ()) -> Option<Node> {
        let Place { text, ty } = self.place_where(Access::Read, &|_| true)?;
        self.observe(&text, &ty, 70).pop()
    }

    fn swap(&mut self, (): ()) -> Option<Node> {
        let ty = self.some_writable_type().filter(|ty| !ty.is_span())?;
        let a = self.place(Access::Write, &ty)?;
        let b = self.place(Access::Write, &ty)?;
        Some(Node::line(self.random.pick(&[format!("Swap(ref {a}, ref {b});"), format!("({a}, {b}) = ({b}, {a});")])))
    }

    fn retarget_alias(&mut self, (): ()) -> Option<Node> {
        let alias = self.random.pick_from(self.variables.iter().filter(|variable| variable.role == Role::Alias))?;
        Some(Node::line(format!("{} = ref {};", alias.name, self.place(Access::Write, &alias.ty)?)))
    }

    fn jump(&mut self, (): ()) -> Option<Node> {
        let Context { in_loop, in_try, in_catch, in_finally, .. } = self.context;
        let jump = match self.random.below(8) {
            0 | 1 if in_loop => "break;".to_owned(),
            2 | 3 if in_loop => "continue;".to_owned(),
            4 if !in_finally => self.return_statement(),
            5 | 6 if in_try || self.takes_risk() => format!("throw new Thrown({});", self.random.below(4)),
            7 if in_catch => "throw;".to_owned(),
            _ => return None,
        };
        Some(Node::line(format!("if ({}) {jump}", self.test())))
    }

    pub(super) fn return_statement(&mut self) -> String {
        match self.context.result.clone() {
            Some(ty) => format!("return {};", self.stored(&ty, self.random.below(3))),
            None => "return;".to_owned(),
        }
    }

    fn branch(&mut self, (): ()) -> Option<Node> {
        let mut arms = vec![Node::block(format!("if ({})", self.test()), self.nested(None, |_| ())).required()];
        if self.random.percent(45) {
            arms.push(Node::block("else", self.nested(None, |_| ())));
        }
        Some(Node::group(arms))
    }

    fn switch(&mut self, (): ()) -> Option<Node> {
        let header = format!("switch ({} % 8)", self.expression(&Type::Number(INT), 1));
        let mut labels = vec!["default:".to_owned()];
        labels.extend((-1..7).filter(|_| self.random.percent(45)).map(|value| format!("case {value}:")));
        let case = |label| {
            let mut body = self.nested(None, |context| context.depth = 1);
            body.push(Node::line("break;").required());
            Node::block(label, body)
        };
        Some(Node::block(header, labels.into_iter().map(case).collect()))
    }

    fn counter(&mut self, over: &str) -> Variable {
        Variable {
            role: Role::Index(over.to_owned()),
            ..Variable::local(self.fresh_name("i"), Type::Number(INT)).read_only()
        }
    }

    fn counted_loop(&mut self, (): ()) -> Option<Node> {
        let counter = self.counter("");
        let i = &counter.name;
        let bound = self.random.between(1, MAX_ITERATIONS);
        let header = match self.random.below(4) {
            0 => format!("for (int {i} = {bound}; {i} > 0; {i}--)"),
            1 => format!("for (int {i} = 0; {i} < ({} & 3); {i}++)", self.expression(&Type::Number(INT), 1)),
            2 => format!("for (int {i} = 0; {i} < {bound} && {}; {i}++)", self.test()),
            _ => format!("for (int {i} = 0; {i} < {bound}; {i}++)"),
        };
        Some(Node::block(header, self.loop_body(counter)))
    }

    /// The loops from which a JIT removes range checks, and near misses from which it must not.
    fn element_loop(&mut self, (): ()) -> Option<Node> {
        let Place { text: array, ty } = self.place_where(Access::Read, &|ty| ty.element().is_some())?;
        let element = ty.element()?;
        if self.random.percent(20) {
            let item = Variable::local(self.fresh_name("e"), element.clone()).read_only();
            return Some(Node::block(format!("foreach (var {} in {array})", item.name), self.loop_body(item)));
        }
        let counter = self.counter(&array);
        let i = &counter.name;
        let header = match self.random.below(if self.context.in_try { 10 } else { 6 }) {
            0 => format!("for (int {i} = {array}.Length - 1; {i} >= 0; {i}--)"),
            1 => format!("for (int {i} = 1; {i} < {array}.Length; {i} += 2)"),
            2 => format!(
                "if ({} % 4 is var {i} && (uint){i} < (uint){array}.Length)",
                self.expression(&Type::Number(INT), 1)
            ),
            6 => format!("for (int {i} = 0; {i} <= {array}.Length; {i}++)"),
            7 => format!("for (int {i} = {array}.Length; {i} > 0; {i}--)"),
            8 => format!("for (int {i} = {} % 2; {i} < {array}.Length; {i}++)", self.expression(&Type::Number(INT), 0)),
            _ => format!("for (int {i} = 0; {i} < {array}.Length; {i}++)"),
        };
        let item = format!("{array}[{i}]");
        let mut body =
            if header.starts_with("if") { self.nested(Some(counter), |_| ()) } else { self.loop_body(counter) };
        let access = match self.place(Access::Write, element) {
            Some(other) if self.random.percent(50) => vec![Node::line(format!("{other} = {item};"))],
            _ if self.random.percent(50) => vec![Node::line(format!("{item} = {};", self.stored(element, 1)))],
            _ => self.observe(&item, element, 60),
        };
        let position = self.random.below(body.len() + 1);
        body.splice(position..position, access);
        Some(Node::block(header, body))
    }

    /// An irreducible loop: control enters it at the top or in the middle.
    fn two_entry_loop(&mut self, (): ()) -> Option<Node> {
        let n = self.fresh_name("n");
        let entry = self.test();
        let mut half = || Node::block("", self.nested(None, |context| context.repeats *= 3));
        let parts = vec![
            Node::line(format!("int {n} = 0; if ({entry}) goto middle{n}; top{n}:;")).required(),
            half(),
            Node::line(format!("middle{n}:;")).required(),
            half(),
            Node::line(format!("if (++{n} < 3) goto top{n};")).required(),
        ];
        Some(Node::block("", parts))
    }

    fn try_statement(&mut self, (): ()) -> Option<Node> {
        let (catches, has_finally) = self.random.weighted(&[(5, (true, false)), (2, (true, true)), (3, (false, true))]);
        let mut body = self.nested(None, |context| context.in_try |= catches);
        body.extend(self.nested(None, |context| context.in_try |= catches));
        let mut clauses = vec![Node::block("try", body).required()];
        if catches {
            if self.random.percent(45) {
                let caught =
                    self.random.pick(&["Exception", "Thrown", "ArithmeticException", "IndexOutOfRangeException"]);
                let filter = if caught == "Exception" || self.random.percent(40) {
                    format!(" when (Same({}))", self.test())
                } else {
                    String::new()
                };
                clauses.push(self.catch_clause(caught, &filter));
            }
            clauses.push(self.catch_clause("Exception", "").required());
        }
        if has_finally {
            let body = self.nested(None, |context| {
                *context = Context { in_finally: true, in_loop: false, in_catch: false, ..context.clone() };
            });
            clauses.push(Node::block("finally", body).required());
        }
        Some(Node::group(clauses))
    }

    fn catch_clause(&mut self, caught: &str, filter: &str) -> Node {
        let error = self.fresh_name("error");
        let mut body = self.nested(None, |context| context.in_catch = true);
        body.insert(self.random.below(body.len()), Node::line(format!("See({error});")));
        Node::block(format!("catch ({caught} {error}){filter}"), body)
    }

    /// A block with a short-lived copy, or a `ref` local.
    fn inner_variable(&mut self, (): ()) -> Option<Node> {
        let ty = self.some_writable_type().filter(|ty| !ty.is_span())?;
        let mut variable = Variable::local(self.fresh_name("t"), ty.clone());
        let declaration = if self.random.percent(50) {
            variable.role = Role::Alias;
            let target = if self.random.percent(25) { self.place_in_new_box(&ty) } else { self.reference(&ty)? };
            format!("ref {ty} {} = ref {target};", variable.name)
        } else {
            format!("{ty} {} = {};", variable.name, self.stored(&ty, 2))
        };
        let mut body = vec![Node::line(declaration).declaring(&variable.name)];
        let observed = self.observe(&variable.name, &ty, 50);
        body.extend(self.nested(Some(variable), |_| ()));
        body.extend(observed);
        Some(Node::block("", body))
    }

    fn place_in_new_box(&mut self, ty: &Type) -> String {
        format!("{}<{ty}>({})", self.random.pick(&["InBox", "InCalleesBox", "InLentBox"]), self.stored(ty, 1))
    }

    /// The pinned place is used through its pointer only as a whole, since a `ref` into it could outlive the pin.
    fn pin(&mut self, (): ()) -> Option<Node> {
        let Place { text, ty } = self.place_where(Access::Write, &Type::is_unmanaged)?;
        let pointer = self.fresh_name("pointer");
        let mut body = self.nested(None, |_| ());
        body.push(Node::line(format!("*{pointer} = {};", self.stored(&ty, 1))));
        Some(Node::block(format!("fixed ({ty}* {pointer} = &Pick(true, ref {text}, ref {text}))"), body))
    }
}

//! Methods: their signatures and bodies, and the ways to call them.

use std::rc::Rc;

use super::places::{Access, Variable};
use super::types::{Record, RecordKind, Type};
use super::{Context, Generator};
use crate::source::Node;

/// Calls are left out once a method's estimated cost would pass this.
const MAX_COST: usize = 4000;

#[derive(Clone)]
pub struct Method {
    name: String,
    kind: Kind,
    parameters: Vec<Parameter>,
    result: Option<Type>,
    cost: usize,
}

#[derive(Clone)]
enum Kind {
    Static,
    /// Also implements an interface of its own, and is virtual in a class.
    Instance(Rc<Record>),
    /// Its first parameter is an empty struct named after it, which tells it from the type's other constructors.
    Constructor(Rc<Record>),
}

#[derive(Clone)]
struct Parameter {
    /// `""`, `"ref "`, `"in "` or `"out "`.
    passing: &'static str,
    name: String,
    ty: Type,
}

impl Method {
    fn list(&self, item: impl Fn(&Parameter) -> String) -> Vec<String> {
        self.parameters.iter().map(item).collect()
    }

    fn result_name(&self) -> String {
        self.result.as_ref().map_or("void".to_owned(), Type::to_string)
    }

    /// The whole declaration, with the interface, delegate or other companion types that calls need.
    fn declaration(&self, attribute: &str, body: Vec<Node>) -> Node {
        let name = &self.name;
        let result = self.result_name();
        let parameters = self.list(|parameter| format!("{}{} {}", parameter.passing, parameter.ty, parameter.name));
        let after = |first: &str| [&[first.to_owned()], &parameters[..]].concat().join(", ");
        let signature = format!("{result} {name}({})", parameters.join(", "));
        let (companion, owner, header) = match &self.kind {
            Kind::Static => (
                format!("delegate {result} {name}Delegate({});", parameters.join(", ")),
                "static unsafe partial class Program".to_owned(),
                format!("static {signature}"),
            ),
            Kind::Constructor(record) => (
                format!("struct {name} {{ }}"),
                record.header(),
                format!("{}({})", record.name, after(&format!("{name} tag"))),
            ),
            Kind::Instance(record) => {
                let arguments = self.list(|parameter| format!("{}{}", parameter.passing, parameter.name)).join(", ");
                let generic = format!(
                    "static {result} {name}<T>({}) where T : I{name} => it.{name}({arguments});",
                    after("ref T it")
                );
                let delegate = format!("delegate {result} {name}Delegate({});", after(&format!("{} it", record.name)));
                let modifier = if record.kind == RecordKind::Class { "virtual " } else { "" };
                (
                    format!("interface I{name} {{ {signature}; {generic} }} {delegate}"),
                    format!("{} : I{name}", record.header()),
                    format!("{modifier}{signature}"),
                )
            }
        };
        let method =
            Node::block(format!("{attribute}public {header}"), vec![Node::block("unchecked", body).required()]);
        Node::group(vec![Node::line(companion).required(), Node::block(owner, vec![method.required()]).required()])
            .declaring(name)
    }
}

impl Generator {
    pub(super) fn method(&mut self) -> Node {
        let mut method = self.signature();
        // Early methods are small enough to inline; later ones are large enough to run out of registers.
        let small = self.random.percent(if self.methods.len() < 2 { 80 } else { 25 });
        let (attributes, depth, statements) = if small {
            (["", "[MethodImpl(Inline)] ", "[MethodImpl(Inline)] ", "[MethodImpl(Keep)] "], 1, self.random.below(4))
        } else {
            (
                ["", "", "[MethodImpl(Keep)] ", "[MethodImpl(Inline)] "],
                self.random.between(1, 3),
                self.random.between(3, 9),
            )
        };
        let result = method.result.clone().filter(|_| !matches!(method.kind, Kind::Constructor(_)));
        self.cost = 1;
        let body = self.scoped(
            |context| *context = Context { result, depth, repeats: 1, ..Context::default() },
            |this| this.body(&method, statements),
        );
        method.cost = self.cost;
        let declaration = method.declaration(self.random.pick(&attributes), body);
        self.methods.push(method);
        declaration
    }

    fn variable_type(&self) -> Type {
        match self.pool.any(&self.random) {
            Type::Array(element) if self.random.percent(35) => Type::Span(element),
            ty => ty,
        }
    }

    fn signature(&mut self) -> Method {
        let (kind, result) = match self.pool.any(&self.random) {
            Type::Record(record) if record.kind != RecordKind::Pair && self.random.percent(45) => {
                (Kind::Instance(record), None)
            }
            Type::Record(record) if record.kind == RecordKind::Struct && self.random.percent(40) => {
                (Kind::Constructor(record.clone()), Some(Type::Record(record)))
            }
            _ => (Kind::Static, None),
        };
        let result = result.or_else(|| self.random.percent(85).then(|| self.pool.any(&self.random)));
        let count = self.random.between(0, self.random.pick(&[2, 4, 4, 10]));
        let parameter = |_| {
            let ty = self.variable_type();
            let passing =
                if ty.is_span() { "" } else { self.random.weighted(&[(13, ""), (4, "ref "), (2, "in "), (1, "out ")]) };
            Parameter { passing, name: self.fresh_name("p"), ty }
        };
        let parameters = (0..count).map(parameter).collect();
        Method { name: self.fresh_name("M"), kind, parameters, result, cost: 0 }
    }

    fn body(&mut self, method: &Method, statements: usize) -> Vec<Node> {
        let first_variable = self.variables.len();
        let mut body = self.enter(method);
        for _ in 0..self.random.between(statements / 2, statements) {
            let variable = Variable::local(self.fresh_name("v"), self.variable_type());
            body.push(
                Node::line(format!("{} {} = {};", variable.ty, variable.name, self.initial_value(&variable.ty)))
                    .declaring(&variable.name),
            );
            self.variables.push(variable);
        }
        body.extend(self.statements(statements));
        if statements > 2 {
            let percent = self.random.pick(&[15, 40, 80]);
            let variables = &self.variables[first_variable..];
            body.extend(variables.iter().flat_map(|variable| self.observe(&variable.name, &variable.ty, percent)));
        }
        body.push(Node::line(self.return_statement()));
        // With this to fall back on, the reducer can delete the statement above.
        body.extend(self.context.result.is_some().then(|| Node::line("return default;").required()));
        body
    }

    /// Brings the parameters and `this` into scope, after assigning those that must be assigned.
    fn enter(&mut self, method: &Method) -> Vec<Node> {
        let variable = |parameter: &Parameter| Variable {
            writable: parameter.passing != "in ",
            ..Variable::local(parameter.name.clone(), parameter.ty.clone())
        };
        let (outputs, inputs): (Vec<_>, Vec<_>) =
            method.parameters.iter().partition(|parameter| parameter.passing == "out ");
        self.variables.extend(inputs.into_iter().map(variable));
        let mut unassigned: Vec<Variable> = outputs.into_iter().map(variable).collect();
        if let Kind::Instance(record) | Kind::Constructor(record) = &method.kind {
            let fields = record
                .fields
                .iter()
                .enumerate()
                .map(|(index, ty)| Variable::local(format!("this.F{index}"), ty.clone()));
            match method.kind {
                Kind::Constructor(_) => unassigned.extend(fields),
                _ if record.kind == RecordKind::Class => self.variables.extend(fields),
                _ => self.variables.push(Variable::local("this".to_owned(), Type::Record(record.clone()))),
            }
        }
        let assign = |variable: Variable| {
            let assignment = Node::line(format!("{} = {};", variable.name, self.stored(&variable.ty, 1))).required();
            self.variables.push(variable);
            assignment
        };
        unassigned.into_iter().map(assign).collect()
    }

    fn initial_value(&mut self, ty: &Type) -> String {
        match ty {
            Type::Span(element) if element.is_unmanaged() && self.random.percent(40) => {
                format!("stackalloc {element}[{}]", self.random.pick(&["2", "4", "Opaque(3)"]))
            }
            Type::Span(_) => self.expression(ty, 1),
            _ if self.random.percent(35) => format!("Opaque({})", self.literal(ty)),
            _ => self.stored(ty, 1),
        }
    }

    /// A call to an earlier method: one with the given result type, or any.
    pub(super) fn call(&mut self, result: Option<&Type>, depth: usize) -> Option<String> {
        let cost = |method: &Method| self.cost + method.cost * self.context.repeats;
        let fits =
            |method: &&Method| cost(method) <= MAX_COST && (result.is_none() || method.result.as_ref() == result);
        let method = self.random.pick_from(self.methods.iter().filter(fits))?.clone();
        self.cost = cost(&method);
        let receiver = match &method.kind {
            Kind::Instance(record) => self.reference(&Type::Record(record.clone()))?,
            _ => String::new(),
        };
        let argument = |Parameter { passing, ty, .. }: &Parameter| match *passing {
            "in " if self.random.percent(70) => self.place(Access::Read, ty).map(|place| format!("in {place}")),
            "" | "in " => Some(self.stored(ty, depth.min(1))),
            _ => self.reference(ty).map(|place| format!("{passing}{place}")),
        };
        let arguments: Vec<String> = method.parameters.iter().map(argument).collect::<Option<_>>()?;
        Some(self.invocation(&method, &receiver, &arguments))
    }

    fn invocation(&self, method: &Method, receiver: &str, arguments: &[String]) -> String {
        let name = &method.name;
        let list = arguments.join(", ");
        let after = |first: String| [&[first], arguments].concat().join(", ");
        match (&method.kind, self.random.below(10)) {
            (Kind::Static, 0) => format!("new {name}Delegate(Program.{name})({list})"),
            (Kind::Static, 1) => {
                let mut types = method.list(|parameter| format!("{}{}", parameter.passing, parameter.ty));
                types.push(method.result_name());
                format!("((delegate*<{}>)&Program.{name})({list})", types.join(", "))
            }
            (Kind::Static, 2) => format!("Tail<{name}Delegate>(typeof(Program), \"{name}\")({list})"),
            (Kind::Static, _) => format!("Program.{name}({list})"),
            (Kind::Instance(_), 0) => format!("((I{name}){receiver}).{name}({list})"),
            (Kind::Instance(_), 1) => format!("Opaque<I{name}>({receiver}).{name}({list})"),
            (Kind::Instance(_), 2) => format!("I{name}.{name}({})", after(format!("ref {receiver}"))),
            (Kind::Instance(_), 3 | 4) => {
                format!("Tail<{name}Delegate>(typeof(I{name}), \"{name}\")({})", after(receiver.to_owned()))
            }
            (Kind::Instance(_), _) => format!("{receiver}.{name}({list})"),
            (Kind::Constructor(record), _) => format!("new {}({})", record.name, after(format!("default({name})"))),
        }
    }

    /// Makes a variable for each argument, calls the method, and observes whatever it may have changed.
    pub(super) fn call_from_entry_point(&mut self, method: &Method) -> Vec<Node> {
        let mut inputs = method.parameters.clone();
        if let Kind::Instance(record) = &method.kind {
            inputs.push(Parameter { passing: "ref ", name: "it".to_owned(), ty: Type::Record(record.clone()) });
        }
        let declare = |Parameter { name, ty, .. }: &Parameter| {
            Node::line(format!("{ty} {name} = {};", self.literal(ty))).required()
        };
        let mut body: Vec<Node> = inputs.iter().map(declare).collect();
        let call =
            self.invocation(method, "it", &method.list(|parameter| format!("{}{}", parameter.passing, parameter.name)));
        body.push(
            Node::line(format!("{}{call};", if method.result.is_some() { "var result = " } else { "" })).required(),
        );
        body.extend(method.result.iter().flat_map(|ty| self.observe("result", ty, 100)));
        let changed = inputs.iter().filter(|input| !input.passing.is_empty() || !input.ty.is_unmanaged());
        body.extend(changed.flat_map(|input| self.observe(&input.name, &input.ty, 100)));
        body
    }
}

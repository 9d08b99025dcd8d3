//! Keeps comparison results in mask registers, on targets that have them.
//!
//! C# holds a mask as a vector, so the importer converts each one as soon as it is made. After SSA, a variable is a
//! *web* of block parameters that feed each other. A web becomes a mask when all that flows into it is a mask of one lane
//! width and the weighted conversions fall; a use that needs the vector gets it converted back. Variables that stayed
//! in the frame, because they are exposed, partly accessed or a return buffer, are no values and so stay vectors.

use crate::ir::{Builder, Function, Inst, Op, Table, Type, Value};
use crate::isa::Target;
use crate::session::{Counter, Session};
use crate::simd::{Intrinsic, Meaning, Vectors};

#[derive(Clone, Copy, Default)]
struct Web {
    /// How the masks that flow in were converted; `None` until one is seen.
    conversion: Option<Intrinsic>,
    /// Whether a value that is no mask flows in too.
    mixed: bool,
    /// The weight of the conversions that would go, less that of those that would come.
    gain: f32,
}

struct Webs {
    /// A forest over the vector parameters; `NONE` for other values.
    parents: Table<Value, Value>,
    webs: Table<Value, Web>,
}

pub fn run(function: &mut Function, session: &mut Session) {
    if !function.has_masks {
        return;
    }
    let mut webs = Webs::find(function);
    webs.weigh(function);
    let converted = webs.convert(function, session);
    session.count(Counter::MaskLocals, converted);
    replace_intrinsics(function, session.target, use_mask_directly);
    if let Some(target) = session.target.for_comparing_into_vectors() {
        replace_intrinsics(function, target, compare_into_vector);
    }
}

/// Each argument of each edge, with its parameter.
fn flows(function: &Function) -> impl Iterator<Item = (Value, Value)> + '_ {
    let edges = function.order.iter().flat_map(|&block| &function.blocks[block].edges);
    edges.flat_map(|edge| edge.args.iter().copied().zip(function.blocks[edge.target].params.iter().copied()))
}

impl Webs {
    fn find(function: &Function) -> Self {
        let size = function.insts.len();
        let mut webs = Self { parents: Table::filled(Value::NONE, size), webs: Table::filled(Web::default(), size) };
        for (_, param) in flows(function).filter(|&(_, param)| function[param].ty.is_vector()) {
            webs.parents[param] = param;
        }
        for (arg, param) in flows(function) {
            if let (Some(a), Some(b)) = (webs.root(arg), webs.root(param)) {
                webs.parents[a] = b;
            }
        }
        for (arg, param) in flows(function) {
            let (None, Some(root)) = (webs.root(arg), webs.root(param)) else { continue };
            let web = &mut webs.webs[root];
            let conversion = function.as_meaning(arg, Meaning::MaskToVector);
            let width = |conversion: Option<Intrinsic>| conversion.map(|conversion| conversion.lane.size());
            web.mixed |=
                conversion.is_none() || (web.conversion.is_some() && width(web.conversion) != width(conversion));
            web.conversion = conversion;
        }
        webs
    }

    fn root(&mut self, mut value: Value) -> Option<Value> {
        self.parents.get(value).filter(|&&parent| parent != Value::NONE)?;
        while self.parents[value] != value {
            self.parents[value] = self.parents[self.parents[value]];
            value = self.parents[value];
        }
        Some(value)
    }

    fn weigh(&mut self, function: &Function) {
        // The values that something needs as vectors, and the weight of each value's definition.
        let mut as_vector = Table::<Value, _>::filled(false, function.insts.len());
        let mut weights = Table::<Value, _>::filled(0.0, function.insts.len());
        for data in function.order.iter().map(|&block| &function.blocks[block]) {
            data.operands.iter().for_each(|&operand| as_vector[operand] = true);
            for &value in data.params.iter().chain(&data.insts) {
                weights[value] = data.weight;
                for (position, &arg) in function.args(value).iter().enumerate() {
                    as_vector[arg] |= !self.weigh_use(function, value, position, data.weight);
                }
            }
        }
        for (arg, param) in flows(function) {
            let Some(root) = self.root(param) else { continue };
            if self.root(arg).is_none() && !as_vector[arg] {
                self.webs[root].gain += std::mem::take(&mut weights[arg]);
            }
            if as_vector[param] {
                self.webs[root].gain -= std::mem::take(&mut weights[param]);
            }
        }
    }

    /// Whether the use can take a mask. One that now converts to a mask is a gain.
    fn weigh_use(&mut self, function: &Function, user: Value, position: usize, weight: f32) -> bool {
        let (Some(intrinsic), 0) = (function[user].intrinsic(), position) else { return false };
        let arg = function.args(user)[0];
        let root = self.root(function.args(user)[0]);
        let conversion =
            root.map_or_else(|| function.as_meaning(arg, Meaning::MaskToVector), |root| self.webs[root].conversion);
        match intrinsic.meaning() {
            Some(Meaning::Select) => true,
            Some(Meaning::VectorToMask) if conversion.is_some_and(|from| from.lane.size() == intrinsic.lane.size()) => {
                root.into_iter().for_each(|root| self.webs[root].gain += weight);
                true
            }
            _ => false,
        }
    }

    /// How to turn a parameter's mask into its vector, if its web is better off as a mask.
    fn choice(&mut self, param: Value) -> Option<Intrinsic> {
        let root = self.root(param)?;
        let Web { conversion, mixed, gain } = self.webs[root];
        conversion.filter(|_| !mixed && gain > 0.0)
    }

    /// Gives each chosen parameter's place to a mask, and its number to a conversion of that mask.
    fn convert(&mut self, function: &mut Function, session: &mut Session) -> usize {
        let mut converted = 0;
        for block in function.order.clone() {
            for position in 0..function.blocks[block].params.len() {
                let param = function.blocks[block].params[position];
                let Some(conversion) = self.choice(param) else { continue };
                let mask = function.insts.push(Inst::new(Op::BlockParam, Type::Mask, []));
                function.insts[param] = Inst::new(Op::Intrinsic(conversion), function[param].ty, [mask]);
                function.blocks[block].params[position] = mask;
                function.blocks[block].insts.insert(0, param);
                session.explain(|| format!("; {param:?} becomes the mask {mask:?}"));
                converted += 1;
            }
        }
        for block in function.order.clone() {
            let mut edges = std::mem::take(&mut function.blocks[block].edges);
            for edge in &mut edges {
                for (arg, &param) in edge.args.iter_mut().zip(&function.blocks[edge.target].params) {
                    if function[param].ty == Type::Mask && function[*arg].ty != Type::Mask {
                        *arg = function[*arg].arg(0);
                    }
                }
            }
            function.blocks[block].edges = edges;
        }
        converted
    }
}

/// Lets a selection or a conversion to a mask skip a conversion from a mask.
fn use_mask_directly(vectors: &mut Vectors, inst: &Inst, intrinsic: Intrinsic) -> Option<Value> {
    match intrinsic.meaning()? {
        Meaning::Select => vectors.blend(&[inst.arg(0), inst.arg(1), inst.arg(2)]),
        Meaning::VectorToMask => crate::simd::simplify(vectors.function(), inst, intrinsic),
        _ => None,
    }
}

/// A mask that is still converted is better not made, if some instruction gives its vector at once.
fn compare_into_vector(vectors: &mut Vectors, inst: &Inst, intrinsic: Intrinsic) -> Option<Value> {
    (intrinsic.meaning()? == Meaning::MaskToVector && vectors.target.has_vector(intrinsic.size)).then_some(())?;
    let comparison = vectors.function()[inst.arg(0)];
    let source = comparison.intrinsic()?;
    let meaning @ (Meaning::Equal | Meaning::Greater | Meaning::GreaterOrEqual) = source.meaning()? else {
        return None;
    };
    vectors.with_lane(source.lane).row(meaning, &[comparison.arg(0), comparison.arg(1)], 0)
}

fn replace_intrinsics(
    function: &mut Function,
    target: Target,
    replace: fn(&mut Vectors, &Inst, Intrinsic) -> Option<Value>,
) {
    for block in function.order.clone() {
        for value in std::mem::take(&mut function.blocks[block].insts) {
            let inst = function[value];
            let first_new = function.insts.next_key();
            let builder = &mut Builder { function, block };
            let replacement = inst.intrinsic().and_then(|intrinsic| {
                replace(&mut Vectors { builder, target, size: intrinsic.size, lane: intrinsic.lane }, &inst, intrinsic)
            });
            match replacement {
                Some(replacement) => {
                    function.inherit_position(first_new, value);
                    function.alias(value, replacement);
                }
                None => function.blocks[block].insts.push(value),
            }
        }
    }
    function.resolve_aliases();
}

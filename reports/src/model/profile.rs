//! Weighs a comparison of code by a real run: how much of that run each changed method was.
//!
//! The run's instructions are divided into parts, and each part is given to at most one method of the comparison. A
//! method that the comparison has gets all of its code. Of any other, the inlined parts go to the methods that they came
//! from, which is how a library's methods show up in its users' code.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io;

use serde::{Deserialize, Serialize};

use super::{Comparison, ContextId, Method, Sides};
use crate::names::source_name;
use crate::numbers::rate;

/// What the base of a result of `measure` executed.
pub struct Profile {
    command: String,
    bodies: Vec<Body>,
}

struct Body {
    name: String,
    min_opts: bool,
    executed: u64,
    inlinees: BTreeMap<String, u64>,
}

/// A comparison as a [`Profile`] sees it. The counts are of the run's instructions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Weighing {
    pub command: String,
    pub executed_instructions: u64,
    /// Those in methods that were compared.
    pub covered: u64,
    /// Those in methods whose code differs.
    pub touched: u64,
    /// The same as a percentage of the run.
    pub touched_share: f64,
    /// Those of the touched in methods whose cost cannot be judged.
    pub unjudged: u64,
    /// The run's instructions, and the same with each method's part scaled by the change in its `weighted_cost`.
    pub estimate: Sides<u64>,
    /// The changed methods that ran, the largest part first.
    pub methods: Vec<Weighed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Weighed {
    #[serde(flatten)]
    pub id: ContextId,
    pub executed_instructions: u64,
    /// The same as a percentage of the run.
    pub share: f64,
    pub code_bytes: Sides<u64>,
    pub weighted_cost: Sides<u64>,
    /// A cost that cannot be judged has not fallen, and may have risen.
    pub cost_is_judged: bool,
}

impl Profile {
    /// Nothing unless `result` is one of `measure`.
    pub fn of(result: &Comparison) -> io::Result<Option<Self>> {
        let Some(execution) = &result.execution else { return Ok(None) };
        let mut bodies = Vec::new();
        for method in result.methods.iter().chain(result.unchanged.iter()) {
            let Method { id, base_name, metrics, executed, .. } = method?;
            let inlinees = executed.map(|executed| executed.inlinees.base).unwrap_or_default();
            let executed = metrics.base.executed_instructions.unwrap_or(0);
            bodies.push(Body { name: base_name.unwrap_or(id.name), min_opts: id.min_opts, executed, inlinees });
        }
        Ok(Some(Self { command: execution.command.clone(), bodies }))
    }

    pub fn weigh(&self, comparison: &Comparison) -> io::Result<Weighing> {
        let mut compared = Compared::of(comparison)?;
        let mut weighing = Weighing { command: self.command.clone(), ..Weighing::default() };
        for body in &self.bodies {
            weighing.executed_instructions += body.executed;
            if compared.credit(&body.name, body.min_opts, body.executed) {
                weighing.covered += body.executed;
                continue;
            }
            for (name, &part) in &body.inlinees {
                weighing.covered += if compared.credit(name, body.min_opts, part) { part } else { 0 };
            }
        }
        let total = weighing.executed_instructions;
        let mut growth = 0.0;
        for method in compared.changed.into_iter().filter(|method| method.executed_instructions > 0) {
            let part = method.executed_instructions;
            weighing.touched += part;
            weighing.unjudged += if method.cost_is_judged { 0 } else { part };
            growth += part as f64 * method.weighted_cost.delta() as f64 / method.weighted_cost.base.max(1) as f64;
            weighing.methods.push(Weighed { share: rate(part, total), ..method });
        }
        weighing.methods.sort_by_key(|method| Reverse(method.executed_instructions));
        let estimate = Sides::new(total, total.saturating_add_signed(growth.ceil() as i64));
        Ok(Weighing { touched_share: rate(weighing.touched, total), estimate, ..weighing })
    }
}

/// For each name, and whether the code is unoptimised, the index among the changed methods if it is one.
type Index = HashMap<(String, bool), Option<usize>>;

#[derive(Default)]
struct Compared {
    changed: Vec<Weighed>,
    by_name: Index,
    /// A recording of assemblies makes up its own type arguments, so for generic methods the definition has to do.
    by_definition: Index,
}

impl Compared {
    fn of(comparison: &Comparison) -> io::Result<Self> {
        let mut compared = Self::default();
        for method in comparison.methods.iter().chain(comparison.unchanged.iter()) {
            compared.add(&method?);
        }
        for method in comparison.removed.iter() {
            let cost_unjudged = Some("its work is done elsewhere now".into());
            compared.add(&Method { id: method?.id, code_differs: true, cost_unjudged, ..Method::default() });
        }
        Ok(compared)
    }

    /// Of several contexts of one name, the first that changed stands for all. Instrumented code is thrown away.
    fn add(&mut self, method: &Method) {
        if method.id.tier.contains("Instrumented") {
            return;
        }
        let index = method.code_differs.then_some(self.changed.len());
        self.changed.extend(method.code_differs.then(|| Weighed {
            id: method.id.clone(),
            executed_instructions: 0,
            share: 0.0,
            code_bytes: method.metrics.code_bytes(),
            weighted_cost: method.metrics.map(|metrics| metrics.weighted_cost),
            cost_is_judged: method.cost_unjudged.is_none(),
        }));
        let note = |known: &mut Index, name: String| {
            let known = known.entry((name, method.id.min_opts)).or_default();
            *known = known.or(index);
        };
        let name = method.base_name.as_ref().unwrap_or(&method.id.name);
        note(&mut self.by_name, name.clone());
        definition(name).into_iter().for_each(|definition| note(&mut self.by_definition, definition));
    }

    /// Whether the comparison has the method.
    fn credit(&mut self, name: &str, min_opts: bool, instructions: u64) -> bool {
        let by_definition = || self.by_definition.get(&(definition(name)?, min_opts));
        let found = self.by_name.get(&(name.to_owned(), min_opts)).or_else(by_definition).copied();
        if let Some(Some(index)) = found {
            self.changed[index].executed_instructions += instructions;
        }
        found.is_some()
    }
}

/// Nothing unless the method or its class is generic. The number of parameters tells most overloads apart.
fn definition(name: &str) -> Option<String> {
    let (method, signature) = name.split_once('(').unwrap_or((name, ""));
    method.contains('[').then(|| {
        let parameters = source_name(signature.split(')').next().unwrap_or_default());
        format!("{}/{}", source_name(method), parameters.split_terminator(',').count())
    })
}

#[cfg(test)]
mod tests {
    use super::definition;

    #[test]
    fn instantiations_share_a_definition_and_overloads_do_not() {
        let add = definition("Map`1[int]:Add(int):this");
        assert!(add.is_some());
        assert_eq!(add, definition("Map`1[Pair`2[int,long]]:Add(Pair`2[int,long]):this"));
        assert_ne!(add, definition("Map`1[int]:Add(int,bool):this"));
        assert_ne!(add, definition("Map`1[int]:Add():this"));
    }
}

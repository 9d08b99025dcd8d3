//! The gate's TOML file. Its tables are named after the flags that they stand for.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::{Spanned, Value};

use super::{Acceptance, Bound, Gate, RuleError, Scope, Trust};

type Limits = BTreeMap<Spanned<String>, Value>;

/// The one key of a contract that is no limit.
const TRUST: &str = "trust";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    max: Limits,
    #[serde(alias = "max_per_collection")]
    max_per_collection: Limits,
    #[serde(alias = "max_per_method")]
    max_per_method: Limits,
    collection: BTreeMap<String, Limits>,
    method: BTreeMap<String, Limits>,
    require: BTreeMap<String, Limits>,
    accept: Vec<Spanned<Accept>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Accept {
    reason: String,
    metric: Option<String>,
    collection: Option<String>,
    method: Option<String>,
    #[serde(alias = "up_to")]
    up_to: Option<Value>,
}

impl Gate {
    pub fn from_toml(text: &str) -> Result<Self, RuleError> {
        let at = |offset: usize, message: &str| {
            let line = text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
            RuleError(format!("line {line}: {message}"))
        };
        let file: File = toml::from_str(text).map_err(|e| at(e.span().map_or(0, |span| span.start), e.message()))?;
        let general = [
            (Scope::Total, file.max),
            (Scope::EachCollection, file.max_per_collection),
            (Scope::EachMethod, file.max_per_method),
        ];
        let named = file.collection.into_iter().map(|(name, limits)| (Scope::Collection(name), limits));
        let chosen = file.method.into_iter().map(|(pattern, limits)| (Scope::Methods(pattern), limits));
        let required = file.require.into_iter().map(|(pattern, limits)| (Scope::Required(pattern), limits));
        let mut gate = Self::default();
        for (scope, limits) in general.into_iter().chain(named).chain(chosen).chain(required) {
            for (key, value) in limits {
                gate.limit_from(&scope, key.get_ref(), &value).map_err(|error| at(key.span().start, &error.0))?;
            }
        }
        for accept in file.accept {
            let start = accept.span().start;
            gate.accept(accept.into_inner().read().map_err(|error| at(start, &error.0))?);
        }
        Ok(gate)
    }

    fn limit_from(&mut self, scope: &Scope, key: &str, value: &Value) -> Result<(), RuleError> {
        match value {
            _ if let (Scope::Required(by), TRUST) = (scope, key) => {
                let callees: Vec<String> = value.clone().try_into().map_err(|_| {
                    RuleError(format!("{TRUST} takes a list of method patterns, such as [\"SpanHelpers:*\"]"))
                })?;
                self.trusted.extend(callees.into_iter().map(|callee| Trust { by: by.clone(), callee }));
                Ok(())
            }
            // TOML reads `counters.Spills = 0` as a table.
            Value::Table(table) => {
                table.iter().try_for_each(|(name, value)| self.limit_from(scope, &format!("{key}.{name}"), value))
            }
            _ => self.limit(scope.clone(), Bound::new(key, &as_text(value))?),
        }
    }
}

impl Accept {
    fn read(self) -> Result<Acceptance, RuleError> {
        Ok(Acceptance {
            collection: self.collection,
            method: self.method,
            up_to: self.up_to.map(|limit| as_text(&limit).parse()).transpose()?,
            ..Acceptance::new(self.metric.as_deref(), &self.reason)?
        })
    }
}

fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_means_what_the_flags_mean() {
        let text = "[max]\r\ncounters.Spills = 0\r\n\r\n[max-per-method] # each\r\ncode_bytes = '+5% or +16'\r\n";
        let mut flags = Gate::default();
        flags.limit(Scope::Total, "counters.Spills=0".parse().unwrap()).unwrap();
        flags.limit(Scope::EachMethod, "code_bytes=+5% or +16".parse().unwrap()).unwrap();
        assert_eq!(Gate::from_toml(text).unwrap(), flags);
    }

    #[test]
    fn errors_name_the_line() {
        for (text, expected) in [
            ("[max]\n\ncode_byts = '+1%'", "line 3: unknown metric"),
            ("[max]\ncode_bytes = 0.5", "line 2: \"0.5\" is not a limit"),
            ("\n[maxx]", "line 2: unknown field"),
            ("[max-per-method]\nmiss_rate = '1%'", "line 2: miss_rate cannot"),
            ("[require.M]\nallocations = '1%'", "line 2: a contract has no base"),
            ("[require.M]\nfindings.constant = 0", "line 2: findings.constant needs a base"),
            ("[require.M]\ntrust = 'A:B'", "line 2: trust takes a list"),
            ("[max]\nfindings.boxes = 0", "line 2: unknown kind of finding"),
            ("\n[[accept]]\nreason = ''", "line 2: accepting a change takes"),
        ] {
            let message = Gate::from_toml(text).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}

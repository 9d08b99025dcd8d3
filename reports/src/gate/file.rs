//! The gate's TOML file. Its tables are named after the flags that they stand for.

use std::collections::BTreeMap;

use serde::Deserialize;
use toml::{Spanned, Value};

use super::{Acceptance, Bound, Gate, RuleError, Scope};

type Limits = BTreeMap<Spanned<String>, Value>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
struct File {
    max: Limits,
    #[serde(alias = "max_per_collection")]
    max_per_collection: Limits,
    #[serde(alias = "max_per_method")]
    max_per_method: Limits,
    collection: BTreeMap<String, Limits>,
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
        let mut gate = Self::default();
        for (scope, limits) in general.into_iter().chain(named) {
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
            ("\n[[accept]]\nreason = ''", "line 2: accepting a change takes"),
        ] {
            let message = Gate::from_toml(text).unwrap_err().to_string();
            assert!(message.starts_with(expected), "{message}");
        }
    }
}

//! Generic code tests `typeof(T)` many times over, with three calls each. Their tokens are resolved only once.

use jit_ee::{ModuleHandle, Token};

use super::Expanded;
use crate::import::Importer;
use crate::import::calls::CallSite;
use crate::import::opcodes::Prefix;
use crate::import::stack::{Item, Known, Member};
use crate::ir::Cond;

/// A public method of `System.Type`, which means the same to every caller in a module.
#[derive(Clone, Copy)]
pub enum TypeCall {
    FromHandle,
    Compare(Cond),
}

pub type TypeCalls = Vec<(Token, ModuleHandle, TypeCall)>;

impl Importer<'_, '_, '_> {
    /// `None` if the method is another.
    pub(super) fn expand_new_type_call(&mut self, method: &str, site: &CallSite) -> Option<Expanded> {
        let call = match method {
            "GetTypeFromHandle" => TypeCall::FromHandle,
            "op_Equality" => TypeCall::Compare(Cond::Eq),
            "op_Inequality" => TypeCall::Compare(Cond::Ne),
            _ => return None,
        };
        if self.known_type_call(site.token.token).is_none() {
            self.type_calls.push((site.token.token, site.token.scope, call));
        }
        Some(self.expand_type_call(call))
    }

    /// Expands a call without resolving it, if its token has been met before.
    #[inline(always)]
    pub(in crate::import) fn expand_known_type_call(&mut self, token: Token) -> Expanded {
        match self.stack.last() {
            Some(Item::Token { .. } | Item::Value(_, Known::Type { .. })) if self.prefix == Prefix::default() => {
                self.known_type_call(token).map_or(Ok(false), |call| self.expand_type_call(call))
            }
            _ => Ok(false),
        }
    }

    fn known_type_call(&self, token: Token) -> Option<TypeCall> {
        self.type_calls.iter().find(|known| known.0 == token && known.1 == self.frame.module).map(|known| known.2)
    }

    fn expand_type_call(&mut self, call: TypeCall) -> Expanded {
        match (call, self.peek(0)?) {
            (TypeCall::Compare(cond), _) => self.compare_types(cond),
            (TypeCall::FromHandle, Item::Token { handle, member: Member::Class(class), .. }) => {
                self.pop()?;
                let object = self.type_object(Some(class), handle);
                self.produce(object)
            }
            (TypeCall::FromHandle, _) => Ok(false),
        }
    }
}

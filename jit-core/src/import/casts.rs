//! `castclass` and `isinst`, and what is known about an object's class.

use jit_ee::{BuiltinClass, ClassFlags, ClassHandle, Helper, ResolvedToken, Token, TokenKind, TypeCompare};

use super::Importer;
use super::signatures::declared_class;
use super::stack::{Item, Known};
use crate::error::Result;
use crate::ir::{CallFlags, Cond, Edge, Shortcut, Type, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cast {
    /// Throws if the object is of another class.
    CastClass,
    /// Gives null then.
    IsInstance,
}

impl Importer<'_, '_, '_> {
    /// A class that the object is an instance of, unless it is null, and whether it is exactly of that class.
    pub(super) fn class_of(&self, item: Item) -> Option<(ClassHandle, bool)> {
        match item {
            Item::Boxed(boxed) if !self.boxes[boxed].nullable => Some((self.boxes[boxed].class, true)),
            Item::Value(_, Known::Class { class, exact }) => Some((class, exact)),
            Item::Value(_, Known::Delegate { class, .. }) => Some((class, true)),
            Item::Value(_, Known::Literal { .. }) => Some((self.runtime.get_builtin_class(BuiltinClass::STRING), true)),
            Item::Value(_, Known::Type { .. }) => {
                Some((self.runtime.get_builtin_class(BuiltinClass::RUNTIME_TYPE), true))
            }
            _ => None,
        }
    }

    pub(super) fn import_cast(&mut self, token: Token, cast: Cast) -> Result<()> {
        let token = self.resolve_accessible(token, TokenKind::CASTING);
        self.cast(&token, cast)
    }

    pub(super) fn cast(&mut self, token: &ResolvedToken, cast: Cast) -> Result<()> {
        let throws = cast == Cast::CastClass;
        match self.predict_cast(self.peek(0)?, token.class) {
            TypeCompare::MUST => return Ok(()),
            TypeCompare::MUST_NOT if !throws => {
                let null = self.function.int(Type::Ref, 0);
                return self.pop().map(|_| self.push(null));
            }
            _ => {}
        }
        if !self.profiles.are_ignored() && self.cast_by_profile(token, cast)? {
            return Ok(());
        }
        self.cast_at_run_time(token, cast)
    }

    pub(super) fn cast_at_run_time(&mut self, token: &ResolvedToken, cast: Cast) -> Result<()> {
        let throws = cast == Cast::CastClass;
        let helper = self.runtime.get_casting_helper(token, throws);
        let object = self.pop_object()?;
        let class = self.handle(token)?;
        let to_class = matches!(helper, Helper::ISINSTANCEOFCLASS | Helper::CHKCASTCLASS | Helper::ISINSTANCEOFARRAY);
        let worth_inlining = self.session.optimize && self.frame.weight > 0.0;
        let exact = worth_inlining && to_class && self.runtime.is_exact_type(token.class);
        let result = if exact && !throws {
            self.object_if_exactly(object, class)
        } else if helper == Helper::ISINSTANCEOFANY
            && let Some(underlying) = self.underlying_class(class)
            && self.runtime.is_exact_type(underlying)
        {
            let underlying = self.function.address(underlying.0);
            self.object_if_exactly(object, underlying)
        } else {
            let flags = if throws { CallFlags::NO_WRITES | CallFlags::IDEMPOTENT } else { CallFlags::PURE };
            let result = self.call_helper(helper, &[class, object], Type::Ref, flags);
            let is_likely = || !self.runtime.get_class_attribs(token.class).contains(ClassFlags::ABSTRACT);
            // Outside loops, only a cast that must succeed is worth the bytes of the test.
            let may_be_same = || match helper {
                Helper::CHKCASTCLASS => is_likely(),
                Helper::ISINSTANCEOFCLASS => self.frame.in_loop && is_likely(),
                Helper::CHKCASTARRAY => true,
                Helper::ISINSTANCEOFARRAY | Helper::CHKCASTANY => self.frame.in_loop && is_likely(),
                _ => false,
            };
            if exact || (worth_inlining && may_be_same()) {
                self.set_shortcut(result, Shortcut::SameClass);
            }
            result
        };
        // `isinst` of a nullable type tests for its underlying type.
        let describes_result = self.session.optimize && !self.runtime.is_value_class(token.class);
        let known = if describes_result { declared_class(token.class) } else { Known::Nothing };
        self.push(Item::Value(result, known));
        Ok(())
    }

    fn predict_cast(&self, item: Item, to: ClassHandle) -> TypeCompare {
        if matches!(item, Item::Value(value, _) if self.function.as_int(value) == Some(0)) {
            return TypeCompare::MUST;
        }
        let worth_asking = self.session.optimize || matches!(item, Item::Boxed(_));
        let Some((class, exact)) = worth_asking.then(|| self.class_of(item)).flatten() else { return TypeCompare::MAY };
        match self.runtime.compare_types_for_cast(class, to) {
            TypeCompare::MUST_NOT if !exact && !self.runtime.is_exact_type(class) => TypeCompare::MAY,
            verdict => verdict,
        }
    }

    /// The object if it has exactly that class, and otherwise null.
    fn object_if_exactly(&mut self, object: Value, class: Value) -> Value {
        let region = self.region();
        let weight = self.function.blocks[self.block].weight;
        let null = self.function.int(Type::Ref, 0);
        let test = self.function.new_block(region, weight);
        let join = self.function.new_block(region, weight);
        let result = self.function.new_block_param(join, Type::Ref);

        let present = self.emit().compare(Cond::Ne, object, null);
        self.emit().branch(present, test, Edge::new(join, &[null]));

        self.block = test;
        let actual = self.load_invariant(object, 0, Type::I64);
        let same = self.emit().compare(Cond::Eq, actual, class);
        self.emit().branch(same, Edge::new(join, &[object]), Edge::new(join, &[null]));
        self.block = join;
        result
    }
}

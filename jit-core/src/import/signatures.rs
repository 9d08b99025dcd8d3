//! Signatures, and the importer's way into the type table, which adds each new layout to the function.

use jit_ee::{ArgList, BuiltinClass, ClassHandle, CorInfoType, SigInfo};

use super::Importer;
use super::stack::{Known, WRONG_TYPE};
use super::types::{StructId, Ty};
use crate::error::{Error, Result};
use crate::ir::{Layout, Type};
use crate::isa::abi::Pieces;

pub struct Signature {
    /// With `this` first, as an `I64` that stands for any pointer.
    pub params: Vec<Ty>,
    pub has_this: bool,
    pub result: Ty,
    pub result_known: Known,
}

/// An argument or local, as its signature declares it.
pub struct Declared {
    pub ty: Ty,
    pub declared: CorInfoType,
    pub pinned: bool,
    pub position: ArgList,
}

/// What a declared class says about a reference.
pub fn declared_class(class: ClassHandle) -> Known {
    class.non_null().map_or(Known::Nothing, |class| Known::Class { class, exact: false })
}

impl Importer<'_, '_, '_> {
    #[inline(always)]
    pub(super) fn ty(&mut self, ty: CorInfoType, class: ClassHandle) -> Result<Ty> {
        self.types.resolve(ty, class, &mut self.function.layouts)
    }

    #[inline]
    pub(super) fn class_type(&mut self, class: ClassHandle) -> Result<Ty> {
        self.types.resolve_class(class, &mut self.function.layouts)
    }

    pub(super) fn builtin_struct(&mut self, class: BuiltinClass) -> Result<StructId> {
        self.types.intern(self.runtime.get_builtin_class(class), &mut self.function.layouts)
    }

    #[inline]
    pub(super) fn layout(&self, ty: StructId) -> &Layout {
        &self.function.layouts[self.types[ty].layout]
    }

    #[inline]
    pub(super) fn pieces(&mut self, ty: StructId) -> Pieces {
        self.types.pieces(ty, &self.function.layouts)
    }

    /// The arguments or locals that a signature lists.
    #[inline]
    pub(super) fn for_each_declared(
        &mut self,
        sig: &SigInfo,
        mut visit: impl FnMut(&mut Self, Declared) -> Result<()>,
    ) -> Result<()> {
        let mut position = sig.args;
        for index in 0..sig.arg_count {
            if index > 0 {
                position = self.runtime.get_arg_next(position);
            }
            let (declared, class) = self.runtime.get_arg_type(sig, position);
            let ty = self.ty(declared.ty(), class)?;
            if ty == Ty::VOID {
                return Err(WRONG_TYPE);
            }
            visit(self, Declared { ty, declared: declared.ty(), pinned: declared.is_pinned(), position })?;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn signature(&mut self, sig: &SigInfo) -> Result<Signature> {
        if sig.is_vararg() {
            return Err(Error::Declined("a variable argument list"));
        }
        if sig.is_async() {
            return Err(Error::Declined("a runtime-async method"));
        }
        let mut params = Vec::with_capacity(usize::from(sig.arg_count) + 1);
        if sig.has_this() && !sig.has_explicit_this() {
            params.push(Ty::Scalar(Type::I64));
        }
        self.for_each_declared(sig, |_, declared| {
            params.push(declared.ty);
            Ok(())
        })?;
        let (result, result_known) = self.result_of(sig)?;
        Ok(Signature { has_this: sig.has_this() && !params.is_empty(), params, result, result_known })
    }

    #[inline(always)]
    pub(super) fn result_of(&mut self, sig: &SigInfo) -> Result<(Ty, Known)> {
        let ty = self.ty(sig.ret_type(), sig.ret_class)?;
        let known = match ty {
            Ty::REF => declared_class(sig.ret_class),
            Ty::Scalar(ty) if ty.is_small() => Known::Small(ty),
            _ => Known::Nothing,
        };
        Ok((ty, known))
    }
}

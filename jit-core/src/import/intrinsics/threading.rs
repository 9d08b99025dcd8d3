//! `Interlocked`, `Volatile` and polling for a collection.

use super::Expanded;
use crate::import::Importer;
use crate::import::calls::CallSite;
use crate::import::types::{Ty, primitive};
use crate::ir::{AtomicOp, Flags, Inst, Op, Type};

impl Importer<'_, '_, '_> {
    fn fence(&mut self, fence: Op) -> Expanded {
        self.spill_before_write(None);
        self.emit().push(Inst::new(fence, Type::Void, []));
        Ok(true)
    }

    pub(super) fn expand_interlocked(&mut self, method: &str, site: &CallSite) -> Expanded {
        let op = match method {
            "MemoryBarrier" => return self.fence(Op::Fence { full: true }),
            "Exchange" => AtomicOp::Exchange,
            "CompareExchange" => AtomicOp::CompareExchange,
            "ExchangeAdd" => AtomicOp::Add,
            _ => return Ok(false),
        };
        // References need a write barrier, and the generic forms check their type argument.
        let is_plain = |ty: &Type| ty.is_integer() && !ty.is_gc() && site.info.sig.method_instantiation().is_empty();
        let Some(ty) = primitive(site.info.sig.ret_type()).filter(is_plain) else { return Ok(false) };
        let comparand = (op == AtomicOp::CompareExchange).then(|| self.pop_as(ty)).transpose()?;
        let value = self.pop_as(ty)?;
        let address = self.pop_address()?;
        self.spill_before_write(None);
        let atomic = match comparand {
            Some(comparand) => {
                Inst::new(Op::Atomic { op, ty }, ty.widened(), [address, value, self.emit().normalize(ty, comparand)])
            }
            None => Inst::new(Op::Atomic { op, ty }, ty.widened(), [address, value]),
        };
        let flags = if self.function.is_non_null(address) { Flags::empty() } else { Flags::MAY_FAULT };
        let old = self.emit().push(atomic.with(flags));
        self.conform(old.into(), Ty::Scalar(ty)).and_then(|old| self.produce(old))
    }

    pub(super) fn expand_volatile(&mut self, method: &str, site: &CallSite) -> Expanded {
        match method {
            "ReadBarrier" | "WriteBarrier" => return self.fence(Op::Fence { full: false }),
            "FastPollGC" => self.poll_for_collection(),
            "Read" => {
                let ty = self.result_of(&site.info.sig)?.0;
                self.prefix.access = Flags::VOLATILE;
                self.load_indirect(ty)?;
            }
            "Write" => {
                let Some(&ty) = self.signature(&site.info.sig)?.params.get(1) else { return Ok(false) };
                self.prefix.access = Flags::VOLATILE;
                self.store_indirect(ty)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

//! Finding the current thread's copy of a class's thread statics.
//!
//! The runtime keeps a record for each thread in native thread-local storage. A few small statics lie in the record itself.
//! The others are in blocks that an array lists, and a routine makes a block on the thread's first use of it.

use jit_ee::{FieldHandle, Helper, ThreadStaticBlocksInfo};

use super::Importer;
use crate::ir::{Argument, BinaryOp, Call, CallFlags, Callee, Location, Role, Shortcut, Type, Value};
use crate::isa::Architecture;

/// Whether the routine takes the index of a block, and runs no class constructor.
pub fn takes_index(helper: Helper) -> bool {
    matches!(
        helper,
        Helper::GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED
            | Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED
            | Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED2
            | Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED2_NOJITOPT
    )
}

impl Importer<'_, '_, '_> {
    /// The start of the block that holds a field, for a routine that [`takes_index`].
    pub(super) fn thread_static_base(&mut self, field: FieldHandle, helper: Helper) -> Value {
        let holds_references = helper == Helper::GETDYNAMIC_GCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED;
        let number = self.runtime.get_thread_local_field_info(field, holds_references);
        let index = self.function.int(Type::I32, number.into());
        let base = match self.inline_thread_statics(helper) {
            None => self.call_helper(helper, &[index], Type::ByRef, CallFlags::PURE),
            Some(info) if helper == Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED2 => {
                let record = self.thread_record(&info);
                let offset = self.function.int(Type::I64, i64::from(info.data_base_offset) + i64::from(number));
                return self.emit().binary(BinaryOp::Add, Type::I64, record, offset);
            }
            Some(info) => {
                // The routine ignores its second argument, which is there for the shortcut.
                let record = self.thread_record(&info);
                let base = self.call_helper(helper, &[index, record], Type::ByRef, CallFlags::PURE);
                let ThreadStaticBlocksInfo { max_blocks_offset: count, blocks_offset: blocks, .. } = info;
                self.set_shortcut(base, Shortcut::ThreadBlock { count, blocks });
                base
            }
        };
        self.non_null(base)
    }

    /// How the code can do the routine's work, if it should. On arm64 that would take a read of a system register.
    fn inline_thread_statics(&mut self, helper: Helper) -> Option<ThreadStaticBlocksInfo> {
        let is_wanted = self.session.optimize
            && self.session.options.enable.inline_thread_statics
            && self.session.target.architecture == Architecture::X64
            && self.frame.weight > 0.0
            && helper != Helper::GETDYNAMIC_NONGCTHREADSTATIC_BASE_NOCTOR_OPTIMIZED2_NOJITOPT;
        let info = is_wanted.then(|| self.runtime.get_thread_local_static_blocks_info())?;
        (info.tls_get_addr != 0 && self.session.decisions.allow(|| "inline access to a thread static".to_owned()))
            .then_some(info)
    }

    /// Calls the C library's `__tls_get_addr`. A frame never changes its thread, so one call serves the whole method.
    fn thread_record(&mut self, info: &ThreadStaticBlocksInfo) -> Value {
        let mut call = Call::new(Callee::Indirect, CallFlags::PURE);
        call.arguments.push(Argument { location: Location::Integer(0), role: Role::Value });
        call.results.push(Location::Integer(0));
        let operands = [info.tls_index_object, info.tls_get_addr].map(|it| self.function.int(Type::I64, it as i64));
        let record = self.emit().call(call, &operands, &[Type::I64]);
        self.non_null(record)
    }
}

//! Framework methods that the compiler expands by name: those whose IL only calls itself, and those that matter for
//! code quality. Each family has a function from a method's name to its expansion.

mod hardware;
mod memory;
mod numbers;
mod objects;
mod strings;
mod threading;
mod type_calls;
mod vectors;

use jit_ee::MethodFlags;

pub use self::strings::LiteralSpan;
pub use self::type_calls::TypeCalls;
use super::Importer;
use super::calls::CallSite;
use crate::error::Result;
use crate::ir::{CallFlags, Type};

/// Whether the call was expanded. If it was not, the stack is as it was.
type Expanded = Result<bool>;

impl Importer<'_, '_, '_> {
    pub(super) fn expand_intrinsic(&mut self, site: &CallSite) -> Expanded {
        let name = self.runtime.get_method_name_from_metadata(site.info.method);
        let method = name.name;
        match (name.namespace, name.class) {
            (namespace, _) if crate::simd::is_hardware_namespace(namespace) => self.expand_hardware(&name, site),
            _ if !site.info.method_flags.contains(MethodFlags::INTRINSIC) => Ok(false),
            ("System.Runtime.Intrinsics", class) | ("System.Numerics", class @ ("Vector" | "Vector`1")) => {
                self.expand_vector(class, method, site)
            }
            ("System.Runtime.CompilerServices", "Unsafe") => self.expand_unsafe(method, site),
            ("System.Runtime.CompilerServices", "RuntimeHelpers" | "StaticsHelpers") => {
                self.expand_runtime_helper(method, site)
            }
            ("System.Runtime.InteropServices", "MemoryMarshal") => self.expand_memory_marshal(method, site),
            ("System", "Span`1" | "ReadOnlySpan`1") => self.expand_span(method, site),
            ("System", "SpanHelpers") => match (method, site.argument_count()) {
                ("Memmove", 3) => self.call_known(site, CallFlags::MOVES_BYTES),
                ("ClearWithoutReferences", 2) => self.call_known(site, CallFlags::CLEARS_BYTES),
                ("SequenceEqual", 3) => self.call_known(site, CallFlags::COMPARES_BYTES),
                _ => Ok(false),
            },
            ("System", "Array") => self.expand_array_bound(method),
            ("System", "String") => self.expand_string(method, site),
            ("System", "MemoryExtensions") => self.expand_memory_extension(method, site),
            ("System", "Type" | "RuntimeType" | "RuntimeTypeHandle") => self.expand_type(method, site),
            ("System", "Object" | "Enum" | "GC") => self.expand_object(method),
            ("System.Collections.Generic", class @ ("EqualityComparer`1" | "Comparer`1"))
                if method == "get_Default" =>
            {
                self.expand_default_comparer(class, site)
            }
            ("System", class @ ("Math" | "MathF" | "Double" | "Single")) => self.expand_math(class, method, site),
            ("System", "BitConverter") => self.expand_bit_conversion(method, site),
            ("System", "Int32" | "UInt32" | "Int64" | "UInt64" | "IntPtr" | "UIntPtr")
            | ("System.Numerics", "BitOperations")
            | ("System.Buffers.Binary", "BinaryPrimitives") => self.expand_bit_operation(method, site),
            ("System.Threading", "Interlocked") => self.expand_interlocked(method, site),
            ("System.Threading", "Volatile" | "Thread") => self.expand_volatile(method, site),
            ("System.StubHelpers", "StubHelpers") => self.expand_stub_helper(method),
            _ => Ok(false),
        }
    }

    /// Replaces `arguments` items by a constant.
    fn answer(&mut self, arguments: usize, constant: i64) -> Expanded {
        let first = self.top(arguments)?;
        self.stack.truncate(first);
        let value = self.function.int(Type::I32, constant);
        self.produce(value)
    }

    fn produce(&mut self, item: impl Into<super::stack::Item>) -> Expanded {
        self.push(item);
        Ok(true)
    }
}

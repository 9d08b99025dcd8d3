//! Keeping the survey and the rehearsals from loading a program's assemblies early.
//!
//! To answer a question about a token, the runtime loads the assemblies that it leads to and runs their module
//! initialisers. It calls the program's handlers for one that it cannot find, and remembers the failure. None of that
//! can be undone, so the metadata is read first to see where a token leads. The framework's own assemblies may load:
//! they are always found, and run no code of the program's.

mod assemblies;
mod metadata;
mod reach;
mod schema;
mod signature;

use std::sync::{Mutex, MutexGuard, PoisonError};

use jit_ee::server::Load;
use jit_ee::{ClassHandle, JitInfo, MethodHandle};

use self::assemblies::Assemblies;
use self::reach::Reach;
use self::schema::Row;
use self::signature::Signature;
use crate::framework::Framework;

const NAME_CAPACITY: usize = 1024;

/// Knows which of the program's assemblies are loaded and initialised.
#[derive(Default)]
pub(crate) struct LoadGuard(Mutex<Assemblies>);

impl LoadGuard {
    /// Never held across a question, which can wait for another thread.
    fn lock(&self) -> MutexGuard<'_, Assemblies> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Notes that the runtime has asked for a method of `assembly`, and may have loaded others since the last one.
    pub(crate) fn note_compile(&self, assembly: &str) {
        self.lock().note_compile(assembly);
    }

    /// Whether `load` would load or initialise nothing of the program's.
    pub(crate) fn allows(&self, info: JitInfo, framework: &Framework, load: Load) -> bool {
        let within = |class: ClassHandle, is_ready: &dyn Fn(&mut Reach, assemblies::Loaded) -> bool| {
            let name = info.get_class_assembly_name(class);
            framework.has(name) || {
                let assemblies = &mut *self.lock();
                assemblies
                    .ready(name)
                    .is_some_and(|assembly| is_ready(&mut Reach::new(assemblies, framework), assembly))
            }
        };
        match load {
            // The tokens and signatures of a dynamic method stand for what is loaded already.
            Load::Token { scope, .. } | Load::Argument { scope, .. } | Load::ValueArgument { scope, .. }
                if scope.is_dynamic() =>
            {
                true
            }
            Load::Token { context, token, .. } => {
                let class = context.as_class().unwrap_or_else(|| info.get_method_class(MethodHandle(context.0)));
                within(class, &|reach, assembly| reach.is_ready(&assembly, Row::of(token)))
            }
            Load::Argument { scope, place } | Load::ValueArgument { scope, place } => {
                let assemblies = &mut *self.lock();
                let Some((assembly, offset)) = assemblies.at(scope, place.0, framework) else { return true };
                let argument = Signature::new(assembly.metadata.bytes_from(offset));
                let stays_unloaded = matches!(load, Load::ValueArgument { .. }) && !argument.is_at_value_type();
                stays_unloaded || Reach::new(assemblies, framework).are_ready(&assembly, argument.one_type())
            }
            Load::FieldType(field) => {
                let class = info.get_field_class(field);
                framework.has(info.get_class_assembly_name(class)) || {
                    let class_name = info.print_class_name(class, &mut [0; NAME_CAPACITY]).to_owned();
                    let name = info.print_field_name(field, &mut [0; NAME_CAPACITY]).to_owned();
                    within(class, &|reach, assembly| {
                        assembly
                            .metadata
                            .find_field(&class_name, &name)
                            .is_none_or(|row| reach.is_ready(&assembly, row))
                    })
                }
            }
            Load::ReturnType(method) => {
                let definition = Row::of(info.get_method_def_from_method(method));
                definition.is_nil()
                    || within(info.get_method_class(method), &|reach, assembly| reach.is_ready(&assembly, definition))
            }
            Load::NativeLibrary(method) => {
                let (_, suppresses_transition) = info.get_unmanaged_call_conv(method, None);
                !suppresses_transition.get()
                    || framework.has(info.get_class_assembly_name(info.get_method_class(method)))
            }
        }
    }
}

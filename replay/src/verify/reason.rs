//! Why nothing is known about a method.

/// Why a method, or one input of it, could not be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    Declined,
    Missing,
    Failed,
    SpecialEntry,
    UnknownLayout,
    InstructionSet,
    TooLarge,
    RuntimeData,
    TypeSystem,
    IndirectCall,
    /// With the number of the helper.
    Routine(u32),
    CalleeAbsent,
    Inlined,
    Handler,
    Unsafe,
    Overread,
    Unpinned,
    Uninitialised,
    UndefinedLanes,
    BothBreakRules,
    Slow,
    SandboxDied,
}

impl Reason {
    pub fn detail(self) -> Option<String> {
        let Self::Routine(number) = self else { return None };
        Some(format!("CORINFO_HELP_{:?}", jit_ee::Helper(number)))
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::Declined => "a JIT declined it",
            Self::Missing => "the recording lacks an answer that a JIT needs",
            Self::Failed => "a JIT failed on it",
            Self::SpecialEntry => "is entered in a special way: a stub, OSR, varargs or async",
            Self::UnknownLayout => "uses a type whose layout is not recorded, or is over 1 KB",
            Self::InstructionSet => "may use instructions that this processor lacks",
            Self::TooLarge => "needs too much memory or too many callees",
            Self::RuntimeData => "reads data of the recorded process that the recording lacks",
            Self::TypeSystem => "depends on facts about types that the recording lacks",
            Self::IndirectCall => "calls a delegate or a function pointer",
            Self::Routine(_) => "calls a runtime routine that has no stand-in",
            Self::CalleeAbsent => "calls a method that is not in the collection, and whose signature is not recorded",
            Self::Inlined => "one side calls a method that the other inlines, and that cannot be followed",
            Self::Handler => "throws inside a try region",
            Self::Unsafe => "reaches beyond the memory that it is given",
            Self::Overread => "reads a variable as a larger type",
            Self::Unpinned => "keeps a pointer to memory that it has not pinned",
            Self::Uninitialised => "depends on uninitialised memory or on addresses",
            Self::UndefinedLanes => "leaves some lanes of its result undefined",
            Self::BothBreakRules => "breaks a rule of the runtime on both sides",
            Self::Slow => "runs for too long",
            Self::SandboxDied => "ended the sandbox, as a system call does",
        }
    }
}

//! What the addresses and handles in generated code stand for, as far as the answers tell.

use bumpalo::Bump;

use super::ANSWERED;
use super::codec::Decoder;
use super::key::recorded_context;
use crate::Question;
use crate::types::*;

/// What a number in code stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Symbol {
    /// A method's code, or the cell that holds its address.
    Entry(MethodHandle),
    /// The cell of an interface call.
    DispatchCell(MethodHandle),
    Helper(Helper),
    Method(MethodHandle),
    Class(ClassHandle),
    Field(FieldHandle),
    /// The storage of a static field.
    StaticField(FieldHandle),
    /// The object that a `static readonly` field holds, or some other value of that size.
    StaticValue(FieldHandle),
    /// A class's static storage, or the runtime's description of it.
    Statics(ClassHandle),
    /// The flag that says whether a class's constructor has run.
    InitFlag(ClassHandle),
    /// A class's `RuntimeType` object.
    TypeObject(ClassHandle),
    /// A literal, or the cell that holds it.
    String(ModuleHandle, Token),
    /// Something that has no name but the question that gave it.
    Other(Question),
    /// The same for a question of another version, by its [identity](crate::interface::OwnQuestion::identity).
    Own(u32),
}

impl Symbol {
    pub(super) fn of_handle(result: &GenericHandleResult) -> Self {
        let handle = result.compile_time_handle;
        match result.handle_type {
            HandleType::METHOD => Self::Method(MethodHandle(handle)),
            HandleType::FIELD => Self::Field(FieldHandle(handle)),
            _ => Self::Class(ClassHandle(handle)),
        }
    }

    /// Calls `found` with each address or handle that an answer introduces.
    pub fn find_all(key: &[u8], answer: &[u8], mut found: impl FnMut(Address, Self)) {
        let ([slot, inputs @ ..], [ANSWERED, outputs @ ..]) = (key, answer) else { return };
        let Some(question) = Question::from_slot(*slot) else { return };
        let arena = Bump::new();
        let found = &mut |address, symbol| {
            if address != 0 {
                found(address, symbol);
            }
        };
        find(question, Decoder::new(inputs, &arena), Decoder::new(outputs, &arena), found);
    }
}

/// An instance field that a JIT asked how to reach.
#[derive(Clone, Copy, Debug)]
pub struct InstanceField {
    pub owner: ClassHandle,
    pub handle: FieldHandle,
    pub info: FieldInfo,
}

impl InstanceField {
    pub fn find(key: &[u8], answer: &[u8]) -> Option<Self> {
        let ([slot, inputs @ ..], [ANSWERED, outputs @ ..]) = (key, answer) else { return None };
        Question::from_slot(*slot).filter(|question| *question == Question::getFieldInfo)?;
        let arena = Bump::new();
        let (_token, owner, handle): ((u64, u64, u64), _, _) = Decoder::new(inputs, &arena).read();
        let info: FieldInfo = Decoder::new(outputs, &arena).read();
        (info.accessor == FieldAccessor::INSTANCE).then_some(Self { owner, handle, info })
    }
}

/// A static field that a JIT asked how to reach, if it is stored with its class: not in an object or an assembly's file.
pub(super) fn static_number(key: &[u8], answer: &[u8]) -> Option<FieldHandle> {
    let ([slot, inputs @ ..], [ANSWERED, outputs @ ..]) = (key, answer) else { return None };
    Question::from_slot(*slot).filter(|question| *question == Question::getFieldInfo)?;
    let arena = Bump::new();
    let (_token, _class, field): ((u64, u64, u64), u64, _) = Decoder::new(inputs, &arena).read();
    let info: FieldInfo = Decoder::new(outputs, &arena).read();
    let is_number = !matches!(info.ty, CorInfoType::CLASS | CorInfoType::STRING | CorInfoType::VALUECLASS);
    (is_number && info.accessor != FieldAccessor::STATIC_RVA_ADDRESS).then_some(field)
}

/// A thread static that a JIT asked about, and the number by which code finds its class's storage.
pub fn thread_static_slot(key: &[u8], answer: &[u8]) -> Option<(FieldHandle, u32)> {
    let ([slot, inputs @ ..], [ANSWERED, outputs @ ..]) = (key, answer) else { return None };
    Question::from_slot(*slot).filter(|question| *question == Question::getThreadLocalFieldInfo)?;
    let arena = Bump::new();
    Some((Decoder::new(inputs, &arena).read(), Decoder::new(outputs, &arena).read()))
}

/// The method of a call that a JIT asked about, if the JIT may expand it as it likes.
pub fn called_intrinsic(key: &[u8], answer: &[u8]) -> Option<MethodHandle> {
    let ([slot, ..], [ANSWERED, outputs @ ..]) = (key, answer) else { return None };
    Question::from_slot(*slot).filter(|question| *question == Question::getCallInfo)?;
    let arena = Bump::new();
    let call: CallInfo = Decoder::new(outputs, &arena).read();
    call.method_flags.contains(MethodFlags::INTRINSIC).then_some(call.method)
}

/// Shows `look` the body of a method that a JIT thought of inlining, if the answer is one.
pub fn inlinee_body(key: &[u8], answer: &[u8], look: impl FnOnce(&MethodInfo)) {
    if let ([slot, ..], [ANSWERED, outputs @ ..]) = (key, answer)
        && *slot == Question::getMethodInfo as u8
        && let (true, body) = Decoder::new(outputs, &Bump::new()).read()
    {
        look(&body);
    }
}

/// The question whether code can reach an address with a 32-bit displacement.
pub struct Reach(pub Address);

impl Reach {
    /// The answer that it cannot, which is never wrong.
    pub const TOO_FAR: &[u8] = &{
        let [low, high] = RelocKind::NO_HINT.0.to_le_bytes();
        [ANSWERED, low, high]
    };

    pub fn find(key: &[u8]) -> Option<Self> {
        let address = key.strip_prefix(&[Question::getRelocTypeHint as u8])?.try_into().ok()?;
        Some(Self(Address::from_le_bytes(address)))
    }
}

/// Whether a class's constructor had run when a JIT asked. The answer shapes the code.
#[derive(Clone, Copy, Debug)]
pub struct ClassInit {
    /// A [`Symbol::StaticField`], [`Symbol::Method`] or [`Symbol::Class`] that leads to the class.
    pub member: Symbol,
    pub has_run: bool,
}

impl ClassInit {
    pub fn find(key: &[u8], answer: &[u8]) -> Option<Self> {
        let ([slot, inputs @ ..], [ANSWERED, outputs @ ..]) = (key, answer) else { return None };
        let question =
            Question::from_slot(*slot).filter(|q| matches!(q, Question::getFieldInfo | Question::initClass))?;
        let arena = Bump::new();
        let mut key = Decoder::new(inputs, &arena);
        let mut answer = Decoder::new(outputs, &arena);
        if question == Question::getFieldInfo {
            let (_token, _class, field): ((u64, u64, u64), u64, _) = key.read();
            let flags = answer.read::<FieldInfo>().flags;
            let has_run = !flags.contains(FieldFlags::INIT_CLASS);
            return flags.contains(FieldFlags::STATIC).then_some(Self { member: Symbol::StaticField(field), has_run });
        }
        let (field, _method, context): (FieldHandle, MethodHandle, ContextHandle) = key.read();
        // A key marks the context of the method being compiled, whose own class is of no interest.
        let context = Some(context).filter(|context| recorded_context(context.0) == *context);
        let of_context = || context?.as_class().map(Symbol::Class).or(context?.as_method().map(Symbol::Method));
        let member = field.non_null().map(Symbol::StaticField).or_else(of_context)?;
        let result: InitClassResult = answer.read();
        let has_run = result.contains(InitClassResult::INITIALIZED);
        (has_run || result.contains(InitClassResult::USE_HELPER)).then_some(Self { member, has_run })
    }
}

type Sink<'s> = &'s mut dyn FnMut(Address, Symbol);

fn find<'a>(question: Question, mut key: Decoder<'a>, mut answer: Decoder<'a>, found: Sink) {
    use Question::*;
    let other = Symbol::Other(question);
    match question {
        getFunctionEntryPoint | getFunctionFixedEntryPoint | getAddressOfPInvokeTarget => {
            found(answer.read::<ConstLookup>().address, Symbol::Entry(key.read()));
        }
        getHelperFtn => found(answer.read::<ConstLookup>().address, Symbol::Helper(key.read())),
        embedClassHandle => found(answer.read(), Symbol::Class(key.read())),
        embedMethodHandle => found(answer.read(), Symbol::Method(key.read())),
        embedFieldHandle => found(answer.read(), Symbol::Field(key.read())),
        embedGenericHandle => {
            let result: GenericHandleResult = answer.read();
            find_lookup(&result.lookup, Symbol::of_handle(&result), found);
        }
        getCallInfo => find_call(answer.read(), found),
        getFieldInfo => {
            let (_token, _class, field): ((u64, u64, u64), u64, _) = key.read();
            found(answer.read::<FieldInfo>().lookup.address, Symbol::StaticField(field));
        }
        getArrayInitializationData => found(answer.read(), Symbol::StaticField(key.read())),
        getStaticFieldContent => {
            if let (true, 8u8, value) = answer.read() {
                found(value, Symbol::StaticValue(key.read()));
            }
        }
        getStaticBaseAddress => found(answer.read::<(bool, ConstLookup)>().1.address, Symbol::Statics(key.read())),
        getClassStaticDynamicInfo | getClassThreadStaticDynamicInfo => {
            found(answer.read(), Symbol::Statics(key.read()))
        }
        getIsClassInitedFlagAddress => {
            found(answer.read::<(bool, ConstLookup)>().1.address, Symbol::InitFlag(key.read()))
        }
        getRuntimeTypePointer => found(answer.read(), Symbol::TypeObject(key.read())),
        constructStringLiteral => found(answer.read::<ConstLookup>().address, Symbol::String(key.read(), key.read())),
        emptyStringLiteral | allocPgoInstrumentationBySchema => found(answer.read::<(u32, u64)>().1, other),
        embedModuleHandle
        | getAddrOfCaptureThreadGlobal
        | GetCookieForPInvokeCalliSig
        | getVarArgsHandle
        | getJustMyCodeHandle
        | getGSCookie => answer.read::<[u64; 2]>().into_iter().for_each(|value| found(value, other)),
        askOwn => {
            if let (true, address) = answer.read() {
                found(address, Symbol::Own(key.read()));
            }
        }
        GetDelegateCtor => answer.read::<(u64, [u64; 3])>().1.into_iter().for_each(|value| found(value, other)),
        getThreadLocalStaticBlocksInfo => {
            let info: ThreadStaticBlocksInfo = answer.read();
            found(info.tls_get_addr, other);
            found(info.tls_index_object, other);
        }
        // Code also holds class handles that were never embedded, such as those of a devirtualised call's guard.
        getClassAttribs | getNewHelper | isExactType => {
            let class: ClassHandle = key.read();
            found(class.0, Symbol::Class(class));
        }
        // The same goes for methods, and the survey cannot tell from the IL which of these a call will reach.
        resolveVirtualMethod => find_method(answer.read::<(bool, _)>().1, found),
        getUnboxedEntry | getInstantiatedEntry => find_method(answer.read(), found),
        getMethodInfo => find_method(key.read(), found),
        _ => {}
    }
}

fn find_method(method: MethodHandle, found: Sink) {
    found(method.0, Symbol::Method(method));
}

fn find_call(call: CallInfo, found: Sink) {
    match call.kind {
        CallKind::VIRTUAL_STUB => find_lookup(&call.lookup, Symbol::DispatchCell(call.method), found),
        CallKind::CODE_POINTER => find_lookup(&call.lookup, Symbol::Entry(call.method), found),
        _ => {}
    }
}

fn find_lookup(lookup: &Lookup, symbol: Symbol, found: Sink) {
    match lookup.runtime() {
        Some(walk) => found(walk.signature, symbol),
        None => found(lookup.words[1], symbol),
    }
}

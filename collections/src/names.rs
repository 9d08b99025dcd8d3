//! Names as JitDisasm spells them. They are put together from ordinary questions, so the same functions that name a
//! handle in a replay make the recorder ask for what they will need.

use jit_ee::interface::OwnQuestion;
use jit_ee::server::Symbol;
use jit_ee::{ClassHandle, CorInfoType, FieldHandle, JitInfo, MethodHandle, ModuleHandle, SigInfo, Token};

const NAME_CAPACITY: usize = 1024;
/// Types nest without end in some programs; past this length or depth the rest of a name is left out.
const MAX_LENGTH: usize = 4096;
const MAX_DEPTH: u32 = 64;

/// `Ns.Type[int]:Method[long](int,System.String):bool:this`
pub fn method(info: JitInfo, method: MethodHandle) -> String {
    let mut name = Name { info, text: String::new(), depth: 0 };
    name.class(info.get_method_class(method));
    name.text.push(':');
    name.text.push_str(info.print_method_name(method, &mut [0; NAME_CAPACITY]));
    // A signature can name a type that does not load.
    let length = name.text.len();
    if info.run_with_error_trap(|| name.signature(&info.get_method_sig(method, ClassHandle::NULL))).is_none() {
        name.text.truncate(length);
    }
    name.text
}

/// `Ns.Type:Method`, from questions that load nothing and cannot throw.
pub fn short_method(info: JitInfo, method: MethodHandle) -> String {
    let class = info.print_class_name(info.get_method_class(method), &mut [0; NAME_CAPACITY]).to_owned();
    format!("{class}:{}", info.print_method_name(method, &mut [0; NAME_CAPACITY]))
}

/// The name of the assembly that defines a method, and its token there.
pub fn definition(info: JitInfo, method: MethodHandle) -> (String, Token) {
    (info.get_class_assembly_name(info.get_method_class(method)).into(), info.get_method_def_from_method(method))
}

/// ``System.Collections.Generic.List`1[int]``
pub fn class(info: JitInfo, class: ClassHandle) -> String {
    let mut name = Name { info, text: String::new(), depth: 0 };
    name.class(class);
    name.text
}

/// `Ns.Type:field`
pub fn field(info: JitInfo, field: FieldHandle) -> String {
    format!("{}:{}", class(info, info.get_field_class(field)), info.print_field_name(field, &mut [0; NAME_CAPACITY]))
}

/// A whole string literal, quoted and escaped. No two literals get the same text.
pub fn literal(info: JitInfo, module: ModuleHandle, token: Token) -> String {
    let Some(length) = info.get_string_literal(module, token, &mut [], 0) else { return "string".into() };
    let mut units = vec![0; length as usize];
    info.get_string_literal(module, token, &mut units, 0);
    let mut text = String::from('"');
    for character in char::decode_utf16(units) {
        match character {
            Ok(plain @ ' '..='~') if !matches!(plain, '"' | '\\') => text.push(plain),
            Ok(character) => text.extend(character.escape_debug()),
            Err(unpaired) => text += &format!("\\u{{{:x}}}", unpaired.unpaired_surrogate()),
        }
    }
    text + "\""
}

/// What a listing shows in place of an address.
pub fn symbol(info: JitInfo, symbol: Symbol) -> String {
    match symbol {
        Symbol::Entry(handle) => method(info, handle),
        Symbol::DispatchCell(handle) => format!("cell of {}", method(info, handle)),
        Symbol::Helper(helper) => match helper.name_in_any_version() {
            Some(name) => format!("CORINFO_HELP_{name}"),
            None => format!("CORINFO_HELP_{helper:?}"),
        },
        Symbol::Method(handle) => format!("handle of {}", method(info, handle)),
        Symbol::Class(handle) => class(info, handle),
        Symbol::Field(handle) => format!("handle of {}", field(info, handle)),
        Symbol::StaticField(handle) => field(info, handle),
        Symbol::StaticValue(handle) => format!("value of {}", field(info, handle)),
        Symbol::Statics(handle) => format!("statics of {}", class(info, handle)),
        Symbol::InitFlag(handle) => format!("init flag of {}", class(info, handle)),
        Symbol::TypeObject(handle) => format!("typeof({})", class(info, handle)),
        Symbol::String(module, token) => literal(info, module, token),
        Symbol::Other(question) => question.name().into(),
        Symbol::Own(identity) => OwnQuestion::name_of(identity).into(),
    }
}

fn primitive(ty: CorInfoType) -> &'static str {
    const NAMES: [&str; 23] = [
        "<UNDEF>",
        "void",
        "bool",
        "char",
        "sbyte",
        "byte",
        "short",
        "ushort",
        "int",
        "uint",
        "long",
        "ulong",
        "nint",
        "nuint",
        "float",
        "double",
        "string",
        "ptr",
        "byref",
        "struct",
        "class",
        "typedbyref",
        "var",
    ];
    NAMES.get(ty.0 as usize).unwrap_or(&NAMES[0])
}

fn has_class(ty: CorInfoType) -> bool {
    matches!(ty, CorInfoType::CLASS | CorInfoType::VALUECLASS | CorInfoType::STRING | CorInfoType::REFANY)
}

struct Name<'a> {
    info: JitInfo<'a>,
    text: String,
    depth: u32,
}

impl Name<'_> {
    fn class(&mut self, class: ClassHandle) {
        if self.text.len() > MAX_LENGTH || self.depth == MAX_DEPTH {
            return;
        }
        self.depth += 1;
        self.class_unbounded(class);
        self.depth -= 1;
    }

    fn class_unbounded(&mut self, class: ClassHandle) {
        let info = self.info;
        match info.get_array_rank(class) {
            0 => {
                self.text.push_str(info.print_class_name(class, &mut [0; NAME_CAPACITY]));
                self.type_arguments(
                    (0..).map_while(|index| info.get_type_instantiation_argument(class, index).non_null()),
                );
            }
            rank => {
                let (element, element_class) = info.get_child_type(class);
                self.value_type(element, || element_class);
                self.text.push('[');
                self.text.extend((1..rank.min(MAX_LENGTH as u32)).map(|_| ','));
                self.text.push(']');
            }
        }
    }

    fn value_type(&mut self, ty: CorInfoType, class: impl FnOnce() -> ClassHandle) {
        match has_class(ty).then(class).and_then(ClassHandle::non_null) {
            Some(class) => self.class(class),
            None => self.text.push_str(primitive(ty)),
        }
    }

    fn type_arguments(&mut self, arguments: impl Iterator<Item = ClassHandle>) {
        let mut separator = '[';
        for argument in arguments {
            self.text.push(std::mem::replace(&mut separator, ','));
            self.value_type(self.info.as_cor_info_type(argument), || argument);
        }
        if separator == ',' {
            self.text.push(']');
        }
    }

    fn signature(&mut self, sig: &SigInfo) {
        let info = self.info;
        self.type_arguments(sig.method_instantiation().iter().copied());
        self.text.push('(');
        let mut arg = sig.args;
        for index in 0..sig.arg_count {
            if index > 0 {
                self.text.push(',');
            }
            self.value_type(info.get_arg_type(sig, arg).0.ty(), || info.get_arg_class(sig, arg));
            arg = info.get_arg_next(arg);
        }
        self.text.push(')');
        if sig.ret_type() != CorInfoType::VOID {
            self.text.push(':');
            self.value_type(sig.ret_type(), || sig.ret_class);
        }
        if sig.has_this() && !sig.has_explicit_this() {
            self.text.push_str(":this");
        }
    }
}

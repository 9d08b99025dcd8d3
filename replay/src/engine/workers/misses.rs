//! Spells out the question that a recording could not answer.

use jit_collections::{Context, names};
use jit_ee::interface::OwnQuestion;
use jit_ee::server::Argument;

/// `canInline(Parser:Read():int, Lexer:Next():int)`. A handle that the recording has no name for is a number.
pub fn spell(question: &str, arguments: &[Argument], context: &Context) -> String {
    if let [Argument::OwnQuestion(identity), inputs @ ..] = arguments {
        return spell(OwnQuestion::name_of(*identity), inputs, context);
    }
    let arguments: Vec<_> = arguments.iter().map(|&argument| spell_argument(argument, context)).collect();
    format!("{question}({})", arguments.join(", "))
}

fn spell_argument(argument: Argument, context: &Context) -> String {
    let (name, number) = match argument {
        Argument::Method(method) => {
            let short = || context.inspect(|info, _| names::short_method(info, method));
            (context.inspect(|info, _| names::method(info, method)).or_else(short), method.0)
        }
        Argument::Class(class) => (context.inspect(|info, _| names::class(info, class)), class.0),
        Argument::Field(field) => (context.inspect(|info, _| names::field(info, field)), field.0),
        Argument::Flag(flag) => return flag.to_string(),
        Argument::Number(number) => (None, number),
        Argument::OwnQuestion(identity) => (None, identity.into()),
    };
    name.unwrap_or_else(|| if number < 10 { number.to_string() } else { format!("{number:#x}") })
}

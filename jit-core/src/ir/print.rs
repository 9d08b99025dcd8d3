//! The IR as text, for dumps and tests.

use std::fmt::{Display, Formatter, Result, Write};

use super::{Block, Function, Op, Value};

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        self.print_locals(out)?;
        for (region, data) in self.regions.entries() {
            if let Some(parent) = data.parent {
                writeln!(out, "{region:?} in {parent:?}: {:?}", data.kind)?;
            }
        }
        self.order.iter().try_for_each(|&block| self.print_block(out, block))
    }
}

impl Function {
    fn print_locals(&self, out: &mut Formatter<'_>) -> Result {
        for (local, data) in self.locals.entries() {
            match data.layout {
                Some(layout) => write!(out, "{local:?}: {layout:?}, {} bytes", data.size)?,
                None => write!(out, "{local:?}: {:?}", data.ty)?,
            }
            if let Some(offset) = data.incoming {
                write!(out, " at incoming+{offset}")?;
            }
            print_flags(out, &data.flags)?;
            writeln!(out)?;
        }
        Ok(())
    }

    fn print_block(&self, out: &mut Formatter<'_>, block: Block) -> Result {
        let data = &self.blocks[block];
        let params: Vec<_> = data.params.iter().map(|&param| format!("{param:?}: {:?}", self[param].ty)).collect();
        writeln!(out, "\n{block:?}({}):  ; {:?}, weight {}", params.join(", "), data.region, data.weight)?;
        for &value in &data.insts {
            self.print_inst(out, value)?;
        }
        write!(out, "    {:?}({})", data.exit, self.operand_list(&data.operands))?;
        for edge in &data.edges {
            write!(out, " {:?}({})", edge.target, self.operand_list(&edge.args))?;
        }
        writeln!(out)
    }

    fn print_inst(&self, out: &mut Formatter<'_>, value: Value) -> Result {
        let results: Vec<_> =
            self.results_of(value).map(|result| format!("{result:?}: {:?}", self[result].ty)).collect();
        write!(out, "    {}{}", results.join(", "), if results.is_empty() { "" } else { " = " })?;
        let operands = self.operand_list(self.args(value));
        if let Op::Call(call) = self[value].op {
            let call = &self.calls[call];
            let locations: Vec<_> = call.arguments.iter().map(|argument| argument.location).collect();
            write!(out, "Call {:?} {operands} in {locations:?}", call.callee)?;
            print_flags(out, &call.flags)?;
        } else {
            write!(out, "{:?} {operands}", self[value].op)?;
        }
        print_flags(out, &self[value].flags)?;
        writeln!(out)
    }

    fn operand_list(&self, values: &[Value]) -> String {
        let operand = |&value: &Value| match self.insts.get(value).map(|inst| inst.op) {
            Some(Op::Int(constant)) => constant.to_string(),
            Some(Op::Address(address)) => format!("@{address:#x}"),
            Some(Op::Float(bits)) => format!("float({bits:#x})"),
            Some(Op::Vector(constant)) => format!("{constant:?}"),
            Some(Op::LocalAddress { local, offset }) => format!("&{local:?}{offset:+}"),
            _ => format!("{value:?}"),
        };
        values.iter().map(operand).collect::<Vec<_>>().join(", ")
    }
}

fn print_flags(out: &mut impl Write, flags: &impl bitflags::Flags) -> Result {
    flags.iter_names().try_for_each(|(name, _)| write!(out, " [{}]", name.to_lowercase()))
}

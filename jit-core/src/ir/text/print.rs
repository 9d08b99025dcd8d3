//! Prints a function.

use std::fmt::{Debug, Display, Formatter, Result};

use super::{LAYOUT_PROPERTIES, row_label, rows_labelled};
use crate::ir::{Block, Call, Function, Layout, Op, Position, Region, Role, Type, Value};
use crate::simd::Intrinsic;

impl Display for Function {
    fn fmt(&self, out: &mut Formatter<'_>) -> Result {
        self.print_header(out)?;
        for (id, layout) in self.layouts.entries() {
            write!(out, "{id:?}: ")?;
            print_layout(out, layout)?;
        }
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
    /// A few words that find an instruction in a dump and in the IL.
    pub fn describe(&self, value: Value) -> String {
        let position = Some(self.source.outermost(self.source.of(value))).filter(|position| position.is_in_il());
        let place = position.map(|Position(offset)| format!(" at IL_{offset:04x}")).unwrap_or_default();
        format!("{value:?} = {:?}{place}", self[value].op)
    }

    fn print_header(&self, out: &mut Formatter<'_>) -> Result {
        write!(out, "function")?;
        print_list(out, " -> ", &self.results, |out, location| location.fmt(out))?;
        print_property(out, "has_masks", self.has_masks)?;
        print_property(out, "has_divisions", self.has_divisions)?;
        print_property(out, "is_profiled", self.is_profiled)?;
        print_option(out, "\ngeneric_context", self.generic_context)?;
        print_option(out, "\nreverse_pinvoke_frame", self.reverse_pinvoke_frame)?;
        print_option(out, "\ncookie_secret", self.cookies.secret)?;
        print_option(out, "\ncookie_above_buffers", self.cookies.above_buffers)?;
        print_option(out, "\ncookie_above_stack_allocs", self.cookies.above_stack_allocs)?;
        writeln!(out)
    }

    fn print_locals(&self, out: &mut Formatter<'_>) -> Result {
        for (local, data) in self.locals.entries() {
            match data.layout {
                Some(layout) => write!(out, "{local:?}: {layout:?}")?,
                None => write!(out, "{local:?}: {:?}", data.ty)?,
            }
            print_option(out, " incoming", data.incoming)?;
            print_flags(out, &data.flags)?;
            writeln!(out)?;
        }
        Ok(())
    }

    fn print_block(&self, out: &mut Formatter<'_>, block: Block) -> Result {
        let data = &self.blocks[block];
        write!(out, "\n{block:?}")?;
        print_parenthesized(out, &data.params, |out, &param| {
            write!(out, "{param:?}: {:?}", self[param].ty)?;
            print_flags(out, &self[param].flags)
        })?;
        print_option(out, " in", (data.region != Region::BODY).then_some(data.region))?;
        if data.weight != 1.0 {
            write!(out, " weight {}", data.weight)?;
        }
        print_property(out, "frame_untouched", !data.touches_frame)?;
        writeln!(out, ":")?;
        data.insts.iter().try_for_each(|&value| self.print_inst(out, value))?;
        write!(out, "    {:?}", data.exit)?;
        print_list(out, " ", &data.operands, |out, &operand| self.print_operand(out, operand))?;
        for edge in &data.edges {
            write!(out, " {:?}", edge.target)?;
            print_parenthesized(out, &edge.args, |out, &arg| self.print_operand(out, arg))?;
            if edge.likelihood > 0.0 && data.edges.len() > 1 {
                write!(out, " likelihood {}", edge.likelihood)?;
            }
        }
        writeln!(out)
    }

    fn print_inst(&self, out: &mut Formatter<'_>, value: Value) -> Result {
        let results: Vec<_> = self.results_of(value).collect();
        write!(out, "    ")?;
        print_list(out, "", &results, |out, &result| write!(out, "{result:?}: {:?}", self[result].ty))?;
        if !results.is_empty() {
            write!(out, " = ")?;
        }
        match self[value].op {
            Op::Call(call) => self.print_call(out, &self.calls[call], self.args(value))?,
            op => {
                match op {
                    Op::Intrinsic(intrinsic) => print_intrinsic(out, intrinsic)?,
                    _ => op.fmt(out)?,
                }
                print_list(out, " ", self.args(value), |out, &arg| self.print_operand(out, arg))?;
            }
        }
        print_flags(out, &self[value].flags)?;
        match self.source.outermost(self.source.of(value)) {
            Position::UNKNOWN => writeln!(out),
            Position::PROLOG => writeln!(out, " at prolog"),
            Position::EPILOG => writeln!(out, " at epilog"),
            Position(offset) => writeln!(out, " at IL_{offset:04x}"),
        }
    }

    fn print_call(&self, out: &mut Formatter<'_>, call: &Call, args: &[Value]) -> Result {
        write!(out, "Call {:?}", call.callee)?;
        print_list(out, " ", args.iter().enumerate(), |out, (index, &arg)| {
            self.print_operand(out, arg)?;
            let argument = call.arguments.get(index);
            print_option(out, " in", argument.map(|argument| argument.location))?;
            print_option(out, " as", argument.map(|argument| argument.role).filter(|&role| role != Role::Value))
        })?;
        print_list(out, " -> ", &call.results, |out, location| location.fmt(out))?;
        print_option(out, " stack_bytes", (call.stack_bytes > 0).then_some(call.stack_bytes))?;
        print_option(out, " shortcut", call.shortcut)?;
        print_option(out, " array", call.array)?;
        print_option(out, " transition", call.transition.as_deref())?;
        print_flags(out, &call.flags)
    }

    fn print_operand(&self, out: &mut Formatter<'_>, value: Value) -> Result {
        let Some(inst) = self.insts.get(value).filter(|inst| inst.is_floating()) else { return value.fmt(out) };
        match inst.op {
            Op::Int(number) => write!(out, "{number}")?,
            Op::Address(address) => write!(out, "@{address:#x}")?,
            Op::Float(bits) => write!(out, "float({bits:#x})")?,
            Op::LocalAddress { local, offset } => write!(out, "&{local:?}{offset:+}")?,
            Op::Vector(id) => {
                let (words, _) = self.vectors[id][..inst.ty.size() as usize].as_chunks();
                write!(out, "vector")?;
                print_parenthesized(out, words, |out, &word| write!(out, "{:#x}", u64::from_le_bytes(word)))?;
            }
            _ => unreachable!("{inst:?} is no constant"),
        }
        let implied = if matches!(inst.op, Op::Int(_)) { Type::I32 } else { Type::I64 };
        if inst.ty == implied { Ok(()) } else { write!(out, ":{:?}", inst.ty) }
    }
}

fn print_layout(out: &mut Formatter<'_>, layout: &Layout) -> Result {
    write!(out, "{} bytes", layout.size)?;
    print_option(out, " vector", layout.vector)?;
    let mut properties = Layout { gc_slots: Vec::new(), nodes: Vec::new(), ..*layout };
    LAYOUT_PROPERTIES.iter().try_for_each(|(name, field)| print_property(out, name, *field(&mut properties)))?;
    for (offset, ty) in &layout.gc_slots {
        write!(out, "\n    reference {ty:?} at {offset}")?;
    }
    for node in &layout.nodes {
        write!(out, "\n    node {:?} at {} size {}", node.ty, node.offset, node.size)?;
        print_option(out, " parent", node.parent)?;
        print_property(out, "significant_padding", node.significant_padding)?;
    }
    writeln!(out)
}

fn print_intrinsic(out: &mut Formatter<'_>, intrinsic: Intrinsic) -> Result {
    let Intrinsic { architecture, id, size, lane, immediate } = intrinsic;
    let label = row_label(intrinsic.row());
    write!(out, "Intrinsic({architecture:?} {label} {size:?} of {lane:?}")?;
    print_option(out, " overload", rows_labelled(&label, intrinsic).position(|row| row == id).filter(|&n| n > 0))?;
    print_option(out, " immediate", (immediate != 0 || intrinsic.row().has_immediate()).then_some(immediate))?;
    write!(out, ")")
}

/// Prints items with commas between, and `lead` before the first.
fn print_list<T>(
    out: &mut Formatter<'_>,
    lead: &str,
    items: impl IntoIterator<Item = T>,
    print: impl Fn(&mut Formatter<'_>, T) -> Result,
) -> Result {
    for (index, item) in items.into_iter().enumerate() {
        out.write_str(if index == 0 { lead } else { ", " })?;
        print(out, item)?;
    }
    Ok(())
}

/// Prints nothing for no items.
fn print_parenthesized<T>(
    out: &mut Formatter<'_>,
    items: &[T],
    print: impl Fn(&mut Formatter<'_>, &T) -> Result,
) -> Result {
    print_list(out, "(", items, print)?;
    if items.is_empty() { Ok(()) } else { write!(out, ")") }
}

fn print_option(out: &mut Formatter<'_>, keyword: &str, item: Option<impl Debug>) -> Result {
    item.map_or(Ok(()), |item| write!(out, "{keyword} {item:?}"))
}

fn print_property(out: &mut Formatter<'_>, name: &str, holds: bool) -> Result {
    if holds { write!(out, " [{name}]") } else { Ok(()) }
}

fn print_flags(out: &mut Formatter<'_>, flags: &impl bitflags::Flags) -> Result {
    flags.iter_names().try_for_each(|(name, _)| write!(out, " [{}]", name.to_lowercase()))
}

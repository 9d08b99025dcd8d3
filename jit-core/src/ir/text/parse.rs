//! Parses a function, line by line. Values and blocks keep the numbers that they have in the text.

use super::LAYOUT_PROPERTIES;
use super::scanner::{Parsed, Scanner};
use crate::ir::{
    Argument, Block, BlockData, Call, CallFlags, Edge, Exit, Function, Index, Inst, Layout, LayoutId, LayoutNode,
    Local, Op, Region, RegionData, Role, Type, Value,
};

/// Checks the syntax only; [`crate::verifier::verify`] checks the meaning. The error names the line.
pub fn parse(text: &str) -> Result<Function, String> {
    let mut parser = Parser { function: numbered_like(text), block: None };
    for (line, number) in text.lines().zip(1..) {
        let mut scanner = Scanner::new(line);
        let whole = |scanner: Scanner| if scanner.is_at_end() { Ok(()) } else { Err(scanner.expected("nothing more")) };
        if !scanner.is_at_end() {
            parser
                .line(&mut scanner)
                .and_then(|()| whole(scanner))
                .map_err(|fault| format!("line {number}: {fault}"))?;
        }
    }
    Ok(parser.function)
}

/// An empty function with room for every value and block that the text names, so that a use may precede its definition.
fn numbered_like(text: &str) -> Function {
    let mut function = Function::new(0);
    function.order.clear();
    for mut scanner in text.lines().map(Scanner::new) {
        while !scanner.is_at_end() {
            if let Some(Value(number)) = scanner.attempt() {
                let count = function.insts.len().max(number as usize + 1);
                function.insts.resize(count, Inst::new(Op::Nop, Type::Void, []));
            } else if let Some(Block(number)) = scanner.attempt() {
                let count = function.blocks.len().max(number as usize + 1);
                function.blocks.resize(count, BlockData::new(Region::BODY, 1.0));
            } else {
                scanner.token();
            }
        }
    }
    function
}

struct Parser {
    function: Function,
    /// The block whose exit has not been read yet.
    block: Option<Block>,
}

/// Layouts, locals and regions must be declared in the order of their numbers.
fn declare<I: Index + std::fmt::Debug>(found: I, next: I) -> Parsed<()> {
    if found.index() == next.index() { Ok(()) } else { Err(format!("expected {next:?} before {found:?}")) }
}

impl Parser {
    fn line(&mut self, line: &mut Scanner) -> Parsed<()> {
        if let Some(block) = self.block {
            return match line.attempt() {
                Some(exit) => self.exit(line, block, exit),
                None => self.instruction(line, block),
            };
        }
        if let Some(block) = line.attempt() {
            self.block_header(line, block)
        } else if let Some(layout) = line.attempt() {
            self.layout(line, layout)
        } else if let Some(local) = line.attempt() {
            self.local(line, local)
        } else if let Some(region) = line.attempt() {
            declare(region, self.function.regions.next_key())?;
            self.function.regions.push(RegionData { parent: Some(line.after("in")?), kind: line.after(":")? });
            Ok(())
        } else {
            self.declaration(line)
        }
    }

    fn declaration(&mut self, line: &mut Scanner) -> Parsed<()> {
        let function = &mut self.function;
        let start = *line;
        match (line.token(), function.layouts.last_mut()) {
            ("function", _) => {
                function.results = if line.eat("->") { line.list(Scanner::read)? } else { Vec::new() };
                function.has_masks = line.property("has_masks");
                function.has_divisions = line.property("has_divisions");
                function.is_profiled = line.property("is_profiled");
            }
            ("generic_context", _) => function.generic_context = Some(line.read()?),
            ("reverse_pinvoke_frame", _) => function.reverse_pinvoke_frame = Some(line.read()?),
            ("cookie_secret", _) => function.cookies.secret = Some(line.read()?),
            ("cookie_above_buffers", _) => function.cookies.above_buffers = Some(line.read()?),
            ("cookie_above_stack_allocs", _) => function.cookies.above_stack_allocs = Some(line.read()?),
            ("reference", Some(layout)) => {
                let ty = line.read()?;
                layout.gc_slots.push((line.after("at")?, ty));
            }
            ("node", Some(layout)) => layout.nodes.push(LayoutNode {
                ty: line.read()?,
                offset: line.after("at")?,
                size: line.after("size")?,
                parent: line.option("parent")?,
                significant_padding: line.property("significant_padding"),
            }),
            _ => return Err(start.expected("a declaration or a block")),
        }
        Ok(())
    }

    fn layout(&mut self, line: &mut Scanner, id: LayoutId) -> Parsed<()> {
        declare(id, self.function.layouts.next_key())?;
        let mut layout = Layout::opaque(line.after(":")?);
        line.expect("bytes")?;
        layout.vector = line.option("vector")?;
        LAYOUT_PROPERTIES.iter().for_each(|(name, field)| *field(&mut layout) = line.property(name));
        self.function.layouts.push(layout);
        Ok(())
    }

    fn local(&mut self, line: &mut Scanner, local: Local) -> Parsed<()> {
        let function = &mut self.function;
        declare(local, function.locals.next_key())?;
        line.expect(":")?;
        match line.attempt::<LayoutId>() {
            Some(layout) if function.layouts.get(layout).is_none() => {
                return Err(format!("{layout:?} is not declared"));
            }
            Some(layout) => function.new_struct_local(layout, Default::default()),
            None => function.new_local(line.read()?, Default::default()),
        };
        function.locals[local].incoming = line.option("incoming")?;
        function.locals[local].flags = line.flags();
        Ok(())
    }

    fn block_header(&mut self, line: &mut Scanner, block: Block) -> Parsed<()> {
        let params = line.parenthesized(|line| {
            let (param, ty) = typed_value(line)?;
            self.function.insts[param] = Inst::new(Op::BlockParam, ty, []).with(line.flags());
            Ok(param)
        })?;
        let region = line.option("in")?.unwrap_or(Region::BODY);
        let weight = line.option("weight")?.unwrap_or(1.0);
        let touches_frame = !line.property("frame_untouched");
        self.function.blocks[block] = BlockData { params, touches_frame, ..BlockData::new(region, weight) };
        self.function.order.push(block);
        self.block = Some(block);
        line.expect(":")
    }

    fn exit(&mut self, line: &mut Scanner, block: Block, exit: Exit) -> Parsed<()> {
        let operands = self.operands(line, |_| Ok(()))?;
        let mut edges = Vec::new();
        while let Some(target) = line.attempt() {
            let args = line.parenthesized(|line| self.operand(line))?;
            edges.push(Edge { target, args, likelihood: line.option("likelihood")?.unwrap_or(0.0) });
        }
        let data = &mut self.function.blocks[block];
        data.exit = exit;
        data.operands = operands;
        data.edges = edges;
        self.block = None;
        Ok(())
    }

    fn instruction(&mut self, line: &mut Scanner, block: Block) -> Parsed<()> {
        let has_results = { *line }.attempt::<Value>().is_some();
        let results = if has_results { line.list(typed_value)? } else { Vec::new() };
        if has_results {
            line.expect("=")?;
        }
        let (op, args) =
            if line.eat("Call") { self.call(line)? } else { (line.read()?, self.operands(line, |_| Ok(()))?) };
        let function = &mut self.function;
        let inst = function.make(op, results.first().map_or(Type::Void, |&(_, ty)| ty), &args).with(line.flags());
        let value = match results.first() {
            Some(&(value, _)) => value,
            None => function.insts.push(inst),
        };
        function.insts[value] = inst;
        for (index, &(result, ty)) in results.iter().enumerate().skip(1) {
            declare(result, value.result(index))?;
            function.insts[result] = Inst::new(Op::Result(index as u8), ty, []);
        }
        if let Some(position) = line.option("at")? {
            function.source.set(value, position);
        }
        function.blocks[block].insts.push(value);
        Ok(())
    }

    fn call(&mut self, line: &mut Scanner) -> Parsed<(Op, Vec<Value>)> {
        let mut call = Call::new(line.read()?, CallFlags::empty());
        let args = self.operands(line, |line| {
            if let Some(location) = line.option("in")? {
                call.arguments.push(Argument { location, role: line.option("as")?.unwrap_or(Role::Value) });
            }
            Ok(())
        })?;
        call.results = if line.eat("->") { line.list(Scanner::read)? } else { Vec::new() };
        call.stack_bytes = line.option("stack_bytes")?.unwrap_or(0);
        call.shortcut = line.option("shortcut")?;
        call.array = line.option("array")?;
        call.transition = line.option("transition")?.map(Box::new);
        call.flags = line.flags();
        Ok((Op::Call(self.function.calls.push(call)), args))
    }

    /// Reads any number of operands. `suffix` reads what follows each one.
    fn operands(
        &mut self,
        line: &mut Scanner,
        mut suffix: impl FnMut(&mut Scanner) -> Parsed<()>,
    ) -> Parsed<Vec<Value>> {
        let starts_operand = |c: char| c.is_ascii_digit() || "v@&".contains(c);
        if !line.peek().starts_with(starts_operand) && !["-", "float"].contains(&line.peek()) {
            return Ok(Vec::new());
        }
        line.list(|line| self.operand(line).and_then(|operand| suffix(line).map(|()| operand)))
    }

    fn operand(&mut self, line: &mut Scanner) -> Parsed<Value> {
        if let Some(value) = line.attempt() {
            return Ok(value);
        }
        let op = if line.eat("@") {
            Op::Address(line.read()?)
        } else if line.eat("&") {
            Op::LocalAddress { local: line.read()?, offset: line.read()? }
        } else if line.eat("float") {
            let bits = line.after("(")?;
            line.expect(")").map(|()| Op::Float(bits))?
        } else if line.eat("vector") {
            let mut bytes = [0; 64];
            let words = line.parenthesized(Scanner::read::<u64>)?;
            bytes.iter_mut().zip(words.into_iter().flat_map(u64::to_le_bytes)).for_each(|(to, byte)| *to = byte);
            Op::Vector(self.function.vectors.push(bytes))
        } else {
            Op::Int(line.read()?)
        };
        let ty = line.option(":")?.unwrap_or(if matches!(op, Op::Int(_)) { Type::I32 } else { Type::I64 });
        Ok(self.function.insts.push(Inst::new(op, ty, [])))
    }
}

fn typed_value(line: &mut Scanner) -> Parsed<(Value, Type)> {
    Ok((line.read()?, line.after(":")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_names_the_line_and_what_was_expected() {
        let fault = |line: &str| parse(&format!("function\nb0:\n{line}\n")).err().unwrap();
        assert_eq!(fault("v0 = Select"), "line 3: expected `:`, found `=`");
        assert_eq!(fault("Return 1 [volatile]"), "line 3: expected nothing more, found `[`");
        assert!(fault("v0: I32 = Compare(Less) 1, 2").starts_with("line 3: expected one of Eq Ne Lt"));
    }
}

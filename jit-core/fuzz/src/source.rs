//! C# source as a tree of lines, which remembers what can be deleted without breaking compilation.

use std::collections::{BTreeSet, HashMap};

const RUNTIME: &str = include_str!("Runtime.cs");

/// A line, or a header with a braced block under it.
#[derive(Clone, Debug)]
pub struct Node {
    text: String,
    block: Option<Vec<Node>>,
    need: Need,
}

#[derive(Clone, Debug)]
enum Need {
    Never,
    Always,
    /// Needed while the name is used outside the node.
    Declares(String),
}

impl Node {
    pub fn line(text: impl Into<String>) -> Self {
        Self { text: text.into(), block: None, need: Need::Never }
    }

    pub fn block(header: impl Into<String>, body: Vec<Node>) -> Self {
        Self { block: Some(body), ..Self::line(header) }
    }

    /// Nodes that stand side by side but are deleted together, such as the clauses of a `try`.
    pub fn group(parts: Vec<Node>) -> Self {
        Self::block(GROUP, parts)
    }

    pub fn required(self) -> Self {
        Self { need: Need::Always, ..self }
    }

    pub fn declaring(self, name: &str) -> Self {
        Self { need: Need::Declares(name.to_owned()), ..self }
    }

    fn children(&self) -> &[Node] {
        self.block.as_deref().unwrap_or_default()
    }

    /// The number of nodes in this tree. Nodes are identified by their position in preorder.
    fn size(&self) -> usize {
        1 + self.children().iter().map(Node::size).sum::<usize>()
    }

    fn count_words<'a>(&'a self, counts: &mut HashMap<&'a str, usize>) {
        for word in self.text.split(|c: char| !c.is_ascii_alphanumeric()) {
            *counts.entry(word).or_default() += 1;
        }
        self.children().iter().for_each(|child| child.count_words(counts));
    }

    fn word_counts(&self) -> HashMap<&str, usize> {
        let mut counts = HashMap::new();
        self.count_words(&mut counts);
        counts
    }

    /// The nodes whose deletion leaves a valid program, largest first.
    pub fn deletable(&self) -> Vec<usize> {
        let everywhere = self.word_counts();
        let mut found = Vec::new();
        let mut pending = vec![self];
        for position in 0.. {
            let Some(node) = pending.pop() else { break };
            let needed = match &node.need {
                Need::Never => false,
                Need::Always => true,
                Need::Declares(name) => node.word_counts().get(name.as_str()) != everywhere.get(name.as_str()),
            };
            if !needed && position > 0 {
                found.push((std::cmp::Reverse(node.size()), position));
            }
            pending.extend(node.children().iter().rev());
        }
        found.sort_unstable();
        found.into_iter().map(|(_, position)| position).collect()
    }

    pub fn without(&self, deleted: &[usize]) -> Node {
        self.pruned(0, &deleted.iter().copied().collect())
    }

    fn pruned(&self, position: usize, deleted: &BTreeSet<usize>) -> Node {
        let mut next = position + 1;
        let keep = |child: &Node| {
            let position = next;
            next += child.size();
            (!deleted.contains(&position)).then(|| child.pruned(position, deleted))
        };
        let block = self.block.as_ref().map(|block| block.iter().filter_map(keep).collect());
        Node { text: self.text.clone(), block, need: self.need.clone() }
    }

    fn write(&self, depth: usize, out: &mut String) {
        let indent = "    ".repeat(depth);
        match &self.block {
            None => out.extend([&indent, &self.text, "\n"]),
            Some(parts) if self.text == GROUP => parts.iter().for_each(|part| part.write(depth, out)),
            Some(body) => {
                out.extend([&indent, format!("{} {{\n", self.text).trim_start()]);
                body.iter().for_each(|node| node.write(depth + 1, out));
                out.extend([&indent, "}\n"]);
            }
        }
    }
}

const GROUP: &str = "(group)";

/// One C# file that runs the given programs, each in a namespace of the given name.
pub fn file(programs: &[(String, Node)]) -> String {
    let names: Vec<&str> = programs.iter().map(|(name, _)| name.as_str()).collect();
    let mut out =
        format!("{RUNTIME}\npartial class Runtime {{ const string Programs = \"{}\"; }}\n\n", names.join(" "));
    for (name, program) in programs {
        Node::block(format!("namespace {name}"), vec![program.clone()]).write(0, &mut out);
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(node: &Node) -> String {
        let mut out = String::new();
        node.write(0, &mut out);
        out
    }

    #[test]
    fn a_declaration_can_go_only_after_its_uses() {
        let program = Node::group(vec![
            Node::line("int v1 = 0;").declaring("v1"),
            Node::block("if (v10)", vec![Node::line("v1++;")]),
            Node::line("return;").required(),
        ]);
        assert_eq!(program.deletable(), [2, 3]);
        let smaller = program.without(&[3]);
        assert_eq!(smaller.deletable(), [1, 2]);
        assert_eq!(text(&smaller.without(&[1])), "if (v10) {\n}\nreturn;\n");
    }
}

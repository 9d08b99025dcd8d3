// One method's two listings side by side. `render/html/diffs.rs` describes the rows.

const [UNCHANGED, CHANGED, RENAMED] = [0, 1, 2];
// Unchanged rows kept around a change when renames are hidden.
const CONTEXT_ROWS = 5;

// An instruction as [indent, opcode, space, operand, comma, operand, ...]. Commas inside brackets split nothing.
function pieces(line) {
  const [, indent, opcode, space, operands] = /^(\s*)(\S*)(\s*)(.*)$/s.exec(line);
  const parts = [indent, opcode, space];
  let depth = 0;
  let start = 0;
  for (let at = 0; at < operands.length; at++) {
    if ("[({".includes(operands[at])) depth++;
    else if ("])}".includes(operands[at])) depth--;
    else if (operands[at] === "," && depth <= 0) {
      const comma = operands[at + 1] === " " ? ", " : ",";
      parts.push(operands.slice(start, at), comma);
      start = at + comma.length;
    }
  }
  return [...parts, operands.slice(start)];
}

// A changed line, with the operands marked in which it differs from the same instruction on the other side.
function changedCell(className, line, other) {
  if (line === undefined) return element("td");
  const [own, others] = [pieces(line), pieces(other ?? "")];
  if (own[1] !== others[1]) return element("td", className, line);
  const isOperand = (index) => index >= 3 && index % 2 === 1;
  const marked = own.map((part, index) => (isOperand(index) && part !== others[index] ? element("mark", "", part) : part));
  return element("td", className, ...marked);
}

// A bar for each loop around the line, and its place in the IL if that is new.
function marginCell({ depth, place }) {
  const cell = element("td", "margin", element("i", "", "│".repeat(depth)), place);
  cell.title = [depth && `Loop depth ${depth}`, place].filter(Boolean).join(" · ");
  return cell;
}

// The stored rows with their texts. A mark holds until the next one, or to the end of its hunk.
function unpack(rows, lines) {
  let depths = [0, 0];
  return rows.map((row) => {
    if (row.skipped) {
      depths = [0, 0];
      return row;
    }
    const [base, diff, change, ...marks] = Array.isArray(row) ? row : [row, row, UNCHANGED];
    const sides = [base, diff].map((line, side) => {
      const [, depth, place] = /^(\d*) ?(.*)$/s.exec(lines[marks[side] - 1] ?? "");
      if (depth) depths[side] = Number(depth);
      return { text: lines[line - 1], depth: line ? depths[side] : 0, place };
    });
    return { change, sides };
  });
}

// Takes renames for unchanged rows, and folds away those that are then far from any change.
function withoutRenames(rows) {
  const isNearChange = (at) => rows.slice(Math.max(0, at - CONTEXT_ROWS), at + CONTEXT_ROWS + 1).some((row) => row.change === CHANGED);
  const kept = [];
  rows.forEach((row, at) => {
    if (!row.skipped && isNearChange(at)) kept.push({ ...row, change: row.change === CHANGED ? CHANGED : UNCHANGED });
    else if (kept.at(-1)?.skipped) kept.at(-1).skipped += row.skipped ?? 1;
    else kept.push({ skipped: row.skipped ?? 1 });
  });
  return kept;
}

function diffRow({ skipped, change, sides }, previous, what) {
  if (skipped) {
    const cell = element("td", "skipped muted", `${count(skipped)} ${what}`);
    cell.colSpan = 4;
    return element("tr", "", cell);
  }
  const [base, diff] = sides.map((side) => side.text);
  const cells = change
    ? [changedCell("removed", base, diff), changedCell("added", diff, base)]
    : [element("td", "", base), element("td", "", diff)];
  const row = element("tr", "", marginCell(sides[0]), cells[0], marginCell(sides[1]), cells[1]);
  if (change && !previous?.change) {
    row.className = "change";
    row.tabIndex = -1;
  }
  return row;
}

const isOnlyRenames = (rows) => rows.some((row) => row[2] === RENAMED) && !rows.some((row) => row[2] === CHANGED);

function diffTable(stored, lines, hidesRenames) {
  const rows = hidesRenames ? withoutRenames(unpack(stored, lines)) : unpack(stored, lines);
  const headers = ["Base", "Diff"].flatMap((side) => [element("th", "margin"), element("th", "", side)]);
  const table = element("table", "diff code", element("tr", "", ...headers));
  rows.forEach((row, at) => table.append(diffRow(row, rows[at - 1], hidesRenames ? "unchanged or renamed" : "unchanged")));
  return table;
}

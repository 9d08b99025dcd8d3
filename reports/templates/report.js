"use strict";

// The theme switch, the method table and its diffs. Text from the data only ever becomes text nodes.

const PAGE_ROWS = 50;
const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

const count = (value) => value.toLocaleString("en-US");
const signed = (value) => (value > 0 ? "+" : "") + count(value);
const tone = (change) => (change < 0 ? "good" : change > 0 ? "bad" : "muted");
const percentOf = ({ base, diff }) => (base === diff ? 0 : ((diff - base) * 100) / base);

function spellPercent(percent) {
  if (!Number.isFinite(percent)) return "new";
  const digits = Math.abs(percent) >= 1 ? percent.toFixed(1) : percent.toPrecision(2);
  return `${percent > 0 ? "+" : ""}${digits}%`;
}

function switchTheme() {
  const style = document.documentElement.style;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  style.colorScheme = isDark ? "light" : "dark";
}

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

function diffRow(row, lines) {
  if (row.skipped) {
    const cell = element("td", "skipped muted", `${count(row.skipped)} unchanged`);
    cell.colSpan = 2;
    return element("tr", "", cell);
  }
  const [baseNumber, diffNumber, unchanged] = Array.isArray(row) ? row : [row, row, true];
  const [base, diff] = [lines[baseNumber - 1], lines[diffNumber - 1]];
  if (unchanged) return element("tr", "", element("td", "", base), element("td", "", diff));
  return element("tr", "", changedCell("removed", base, diff), changedCell("added", diff, base));
}

// A method's name, in which the type and the method stand out from the namespace, type arguments and signature.
function nameCell({ name }) {
  const colon = name.indexOf(":");
  if (colon < 0) return element("td", "code", name);
  const [, space, type, typeArguments] = /^([^[]*\.)?([^[]*)(.*)$/s.exec(name.slice(0, colon));
  const [, method, signature] = /^([^[(]*)(.*)$/s.exec(name.slice(colon));
  return element("td", "code", space ?? "", element("b", "", type), typeArguments, element("b", "", method), signature);
}

class Explorer {
  constructor(data) {
    this.data = data;
    const groupSizes = data.diffs.map(() => 0);
    for (const group of data.groups) if (group !== null) groupSizes[group]++;
    this.methods = data.methods.map(([name, collection, context, tier, bar, values, costUnjudged, causes], row) => ({
      cause: causes?.[0] ?? "",
      causeDetails: causes?.[1],
      name,
      context,
      tier,
      bar,
      costUnjudged,
      group: data.groups[row],
      collection: data.collections[collection],
      copies: groupSizes[data.groups[row]] ?? 1,
      values: data.metrics.map((_, index) => ({ base: values[2 * index], diff: values[2 * index + 1] })),
      haystack: `${name} ${tier} ${data.collections[collection]} ${context} ${causes?.[0] ?? ""}`.toLowerCase(),
    }));
    this.columns = this.makeColumns();
    // Until a column is chosen, the largest changes come first, whichever way they go.
    this.sort = null;
    this.bar = null;
    this.listen();
    this.refresh();
  }

  makeColumns() {
    const several = this.data.collections.length > 1;
    const place = (method) => (several ? `${method.collection} ${method.context}` : `${method.context}`);
    const metricColumn = (title, index) => ({
      title,
      className: "number",
      key: (method) => this.change(method, index),
      cell: ({ values: { [index]: values }, costUnjudged }) => {
        if (index === this.data.costMetric && costUnjudged) return element("td", "number muted", "unknown");
        const delta = values.diff - values.base;
        const percent = element("small", "", delta ? spellPercent(percentOf(values)) : "");
        const cell = element("td", `number ${tone(delta)}`, signed(delta), " ", percent);
        cell.title = `${count(values.base)} → ${count(values.diff)}`;
        return cell;
      },
    });
    const plain = (title, className, key, text) => ({ title, className, key, cell: (m) => element("td", className, text(m)) });
    return [
      { title: "Method", className: "code", key: (m) => m.name, cell: nameCell },
      plain("Context", "number muted", (m) => m.context, place),
      plain("Tier", "muted", (m) => m.tier, (m) => m.tier),
      plain("Cause", "", (m) => m.cause, (m) => m.cause),
      plain("Same diff", "number muted", (m) => m.copies, (m) => (m.copies > 1 ? `×${count(m.copies)}` : "")),
      ...this.data.metrics.map(metricColumn),
    ];
  }

  change(method, metric) {
    const values = method.values[metric];
    return byId("relative").checked ? percentOf(values) : values.diff - values.base;
  }

  listen() {
    for (const id of ["search", "grouped", "relative"]) byId(id).addEventListener("input", () => this.refresh());
    byId("more").addEventListener("click", () => this.showMore(4 * PAGE_ROWS));
    const bars = [...byId("histogram").children];
    bars.forEach((bar, index) =>
      bar.addEventListener("click", () => {
        this.bar = this.bar === index ? null : index;
        bars.forEach((other, at) => other.setAttribute("aria-pressed", at === this.bar));
        this.refresh();
      }),
    );
    const headers = this.columns.map((column) => {
      const header = element("th", column.className.includes("number") ? "number" : "", element("button", "", column.title));
      header.addEventListener("click", () => {
        this.sort = { column, sign: this.sort?.column === column ? -this.sort.sign : 1 };
        headers.forEach((other) => other.removeAttribute("aria-sort"));
        header.setAttribute("aria-sort", this.sort.sign > 0 ? "ascending" : "descending");
        this.refresh();
      });
      return header;
    });
    byId("methods").tHead.append(element("tr", "", ...headers));
  }

  refresh() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const matches = this.methods.filter(
      (method) => (this.bar === null || method.bar === this.bar) && words.every((word) => method.haystack.includes(word)),
    );
    const key = this.sort?.column.key ?? ((method) => -Math.abs(this.change(method, this.data.leadMetric)));
    const keyed = matches.map((method) => [key(method), method]);
    keyed.sort(([a], [b]) => (this.sort?.sign ?? 1) * (a < b ? -1 : a > b ? 1 : 0));
    const seen = new Set();
    const isFirst = ({ group }) => group === null || (!seen.has(group) && seen.add(group));
    const sorted = keyed.map(([, method]) => method);
    this.pending = byId("grouped").checked ? sorted.filter(isFirst) : sorted;

    const status = [`${count(matches.length)} of ${count(this.methods.length)} methods`];
    if (this.pending.length < matches.length) status.push(`${count(this.pending.length)} distinct diffs`);
    if (this.data.omitted) status.push(`${count(this.data.omitted)} smaller changes are in the JSON and CSV reports only`);
    byId("status").textContent = status.join(" · ");
    byId("methods").tBodies[0].replaceChildren();
    this.showMore(PAGE_ROWS);
  }

  showMore(rows) {
    byId("methods").tBodies[0].append(...this.pending.splice(0, rows).map((method) => this.methodRow(method)));
    byId("more").hidden = this.pending.length === 0;
  }

  methodRow(method) {
    const row = element("tr", "method", ...this.columns.map((column) => column.cell(method)));
    row.tabIndex = 0;
    const toggle = () => {
      const wasOpen = row.getAttribute("aria-expanded") === "true";
      if (wasOpen) row.nextSibling.remove();
      else row.after(this.detailRow(method));
      row.setAttribute("aria-expanded", !wasOpen);
    };
    // Selecting a name in order to copy it is not a click.
    row.addEventListener("click", () => getSelection().isCollapsed && toggle());
    row.addEventListener("keydown", (event) => event.key === "Enter" && toggle());
    return row;
  }

  detailRow(method) {
    const figures = this.data.metrics.map((label, index) =>
      index === this.data.costMetric && method.costUnjudged
        ? `${label} cannot be judged: ${method.costUnjudged}`
        : `${label} ${count(method.values[index].base)} → ${count(method.values[index].diff)}`,
    );
    const cell = element("td", "", element("p", "muted", figures.join(" · ")));
    cell.colSpan = this.columns.length;
    if (method.causeDetails) cell.prepend(element("p", "", method.causeDetails));
    if (method.copies > 1) {
      const names = this.methods.filter((other) => other.group === method.group).map((other) => element("div", "code", other.name));
      const list = element("details", "", element("summary", "", `The same diff occurs in ${count(method.copies)} methods`));
      names.forEach((name) => list.append(name));
      cell.append(list);
    }
    cell.append(...this.diff(method));
    return element("tr", "detail", cell);
  }

  diff(method) {
    if (method.group === null) return [element("p", "", "The code is the same on both sides.")];
    const stored = this.data.diffs[method.group];
    if (!stored) return [element("p", "", `This file had no room for the diff. Run again with -m for this method.`)];
    const [source, rows] = stored;
    if (rows.length === 0) return [element("p", "", this.data.sameText)];
    const table = element("table", "diff code", element("tr", "", element("th", "", "Base"), element("th", "", "Diff")));
    rows.forEach((row) => table.append(diffRow(row, this.data.lines)));
    return source === method.name ? [table] : [element("p", "muted", "As it appears in ", element("span", "code", source)), table];
  }
}

byId("theme").addEventListener("click", switchTheme);
if (byId("data")) new Explorer(JSON.parse(byId("data").textContent));

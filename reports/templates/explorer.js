// The table of methods. What it lists is in the page's address after `#`, so every view of it has a link.

const PAGE_ROWS = 50;

// For each key of a link, whether a method has that value.
const FILTERS = {
  cause: (method, value) => method.cause === value,
  pass: (method, value) => method.pass === value,
  type: (method, value) => method.type === value,
  assembly: (method, value) => method.assembly === value,
  tier: (method, value) => method.tier === value,
  callee: (method, value) => method.callees.includes(value),
  method: (method, value) => method.key === value,
};

function link(text, filters) {
  const anchor = element("a", "", text);
  anchor.href = `#${new URLSearchParams(filters)}`;
  return anchor;
}

// A name without its type arguments and its signature.
function sourceName(name) {
  let stem = name.split("(")[0];
  for (let before; before !== stem; ) [before, stem] = [stem, stem.replaceAll(/\[[^[\]]*\]/g, "")];
  return stem;
}

// A full name, in which the type and the method stand out from the namespace, type arguments and signature.
function fullName(name) {
  const colon = name.indexOf(":");
  if (colon < 0) return [name];
  const [, space, type, typeArguments] = /^([^[]*\.)?([^[]*)(.*)$/s.exec(name.slice(0, colon));
  const [, method, signature] = /^([^[(]*)(.*)$/s.exec(name.slice(colon));
  return [space ?? "", element("b", "", type), typeArguments, element("b", "", method), signature];
}

function nameCell({ name, key }) {
  const short = () => [element("b", "", sourceName(name).replace(/^[^:+]*\.(?=[^:]*:)/, ""))];
  const anchor = link("#", { method: key });
  anchor.title = "A link to this method";
  const text = element("span", "name", ...(byId("full").checked ? fullName(name) : short()));
  text.title = name;
  return element("td", "code", anchor, text);
}

class Explorer {
  constructor(data) {
    this.data = data;
    this.methods = data.methods.map((cells, row) => this.read(cells, row));
    this.hasRunning = this.methods.some((method) => method.code === "running");
    byId("code").hidden = this.methods.every((method) => method.code === "running");
    this.columns = this.makeColumns();
    // Until a column is chosen, the largest changes come first, whichever way they go.
    this.sort = null;
    this.bar = null;
    // The method of each row that is shown.
    this.shown = new Map();
    this.listen();
    this.follow();
  }

  read([name, collectionIndex, context, tier, bar, values, costUnjudged, causes, pass, assembly, callees], row) {
    const collection = this.data.collections[collectionIndex];
    const cause = causes?.[0] ?? "";
    return {
      ...{ name, collection, context, tier, bar, costUnjudged, cause, pass, callees },
      key: context ? `${collection}/${context}` : name,
      causeDetails: causes?.[1],
      assembly: assembly ?? collection,
      type: sourceName(name).split(":")[0],
      code: tier.includes("Instrumented") ? "instrumented" : "running",
      group: this.data.groups[row],
      family: this.data.families[row],
      values: this.data.metrics.map((_, index) => ({ base: values[2 * index], diff: values[2 * index + 1] })),
      haystack: `${name} ${tier} ${collection} ${context} ${cause} ${pass ?? ""}`.toLowerCase(),
    };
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
    const hasPasses = this.methods.some((m) => m.pass);
    return [
      { title: "Method", className: "code", key: (m) => m.name, cell: nameCell },
      plain("Context", "number muted", (m) => m.context, place),
      plain("Tier", "muted", (m) => m.tier, (m) => m.tier),
      plain("Cause", "", (m) => m.cause, (m) => m.cause),
      ...(hasPasses ? [plain("First pass", "", (m) => m.pass ?? "", (m) => m.pass ?? "")] : []),
      plain("Alike", "number muted", (m) => m.alike.length, (m) => (m.alike.length ? `×${count(m.alike.length + 1)}` : "")),
      ...this.data.metrics.map(metricColumn),
    ];
  }

  change(method, metric) {
    const values = method.values[metric];
    return byId("relative").checked ? percentOf(values) : values.diff - values.base;
  }

  listen() {
    for (const id of ["search", "grouped", "relative", "code", "full", "renames"]) byId(id).addEventListener("input", () => this.refresh());
    document.addEventListener("click", (event) => this.click(event));
    document.addEventListener("keydown", (event) => this.press(event));
    window.addEventListener("hashchange", () => location.hash !== this.address && this.follow());
    byId("more").addEventListener("click", () => this.showMore(4 * PAGE_ROWS));
    [...byId("histogram").children].forEach((bar, index) =>
      bar.addEventListener("click", () => {
        this.chooseBar(this.bar === index ? null : index);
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

  // A click anywhere in a group's row follows the row's first link.
  click(event) {
    const anchor = event.target.closest("a") ?? event.target.closest("#groups tr, #callees tr")?.querySelector("a");
    if (!anchor || event.ctrlKey || event.metaKey || event.shiftKey || !getSelection().isCollapsed) return;
    event.preventDefault();
    location.hash = anchor.hash;
    this.follow();
    byId("explorer").scrollIntoView();
  }

  // Lists what the address asks for.
  follow() {
    this.address = location.hash;
    const asked = new URLSearchParams(location.hash.slice(1));
    this.filters = [...asked].filter(([key]) => Object.hasOwn(FILTERS, key));
    const isOne = asked.has("method");
    byId("code").value = asked.get("code") ?? (isOne || !this.hasRunning ? "all" : "running");
    byId("search").value = "";
    this.chooseBar(null);
    const chip = ([key, value]) => link(`${key}: ${value} ✕`, [...asked].filter(([other]) => other !== key));
    byId("filters").replaceChildren(...this.filters.map(chip));
    this.current = null;
    this.refresh();
    if (isOne) this.step(1);
    else if (this.filters.length) byId("explorer").scrollIntoView();
  }

  chooseBar(index) {
    this.bar = index;
    [...byId("histogram").children].forEach((bar, at) => bar.setAttribute("aria-pressed", at === index));
  }

  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target === byId("search")) return ["Escape", "Enter"].includes(event.key) && event.target.blur();
    const actions = {
      j: () => this.step(1),
      k: () => this.step(-1),
      n: () => this.stepToChange(1),
      p: () => this.stepToChange(-1),
      r: () => byId("renames").click(),
      f: () => byId("full").click(),
      "/": () => byId("search").focus(),
    };
    if (!Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    actions[event.key]();
  }

  // Closes the current method, and opens the one after it or before it. Gives whether there is one.
  step(by) {
    if (this.current && this.current === [...this.shown.keys()].at(-1)) this.showMore(PAGE_ROWS);
    const rows = [...this.shown.keys()];
    const next = rows[this.current ? rows.indexOf(this.current) + by : 0];
    if (!next) return false;
    if (this.current) this.setOpen(this.current, false);
    this.setOpen(next, true);
    next.focus({ preventScroll: true });
    next.scrollIntoView();
    return true;
  }

  // Goes to the next or the previous run of changed lines, in the next method if need be.
  stepToChange(by) {
    const changes = () => [...(this.isOpen(this.current) ? this.current.nextSibling.querySelectorAll(".change") : [])];
    let next = changes()[changes().indexOf(document.activeElement) + by];
    if (!next && this.step(by)) next = changes().at(by > 0 ? 0 : -1);
    next?.focus({ preventScroll: true });
    next?.scrollIntoView({ block: "nearest" });
  }

  matches() {
    const words = byId("search").value.toLowerCase().split(/\s+/);
    const code = byId("code").value;
    return this.methods.filter(
      (method) =>
        (this.bar === null || method.bar === this.bar) &&
        (code === "all" || method.code === code) &&
        this.filters.every(([key, value]) => FILTERS[key](method, value)) &&
        words.every((word) => method.haystack.includes(word)),
    );
  }

  // The methods that get a row. Each stands for the later ones that have its diff or its source.
  leaders(methods) {
    for (const method of methods) method.alike = [];
    if (!byId("grouped").checked) return methods;
    const [byGroup, byFamily] = [new Map(), new Map()];
    return methods.filter((method) => {
      const leader = byFamily.get(method.family) ?? byGroup.get(method.group) ?? method;
      byFamily.set(method.family, leader);
      if (method.group !== null && !byGroup.has(method.group)) byGroup.set(method.group, leader);
      if (leader !== method) leader.alike.push(method);
      return leader === method;
    });
  }

  sorted(methods, key, sign) {
    const keyed = methods.map((method) => [key(method), method]);
    return keyed.sort(([a], [b]) => sign * (a < b ? -1 : a > b ? 1 : 0)).map(([, method]) => method);
  }

  refresh() {
    const wasOpen = this.isOpen(this.current) && this.shown.get(this.current);
    const matches = this.matches();
    const isHidden = ({ group }) => byId("renames").checked && isOnlyRenames(this.data.diffs[group]?.[1] ?? []);
    const listed = matches.filter((method) => matches.length === 1 || !isHidden(method));
    this.pending = this.leaders(this.sorted(listed, (method) => -Math.abs(this.change(method, this.data.leadMetric)), 1));
    if (this.sort) this.pending = this.sorted(this.pending, this.sort.column.key, this.sort.sign);

    const status = [`${count(matches.length)} of ${count(this.methods.length)} methods`];
    if (listed.length < matches.length) status.push(`${count(matches.length - listed.length)} hidden that have only renames`);
    if (this.pending.length < listed.length) status.push(`${count(this.pending.length)} rows`);
    if (this.data.omitted) status.push(`${count(this.data.omitted)} smaller changes are in the JSON and CSV reports only`);
    byId("status").textContent = status.join(" · ");
    byId("methods").tBodies[0].replaceChildren();
    this.shown.clear();
    this.current = null;
    const place = this.pending.indexOf(wasOpen);
    this.showMore(Math.max(PAGE_ROWS, place + 1));
    // A switch must not take the reader away from the method that is being read.
    if (place >= 0) this.setOpen([...this.shown.keys()][place], true);
  }

  showMore(rows) {
    this.pending.splice(0, rows).forEach((method) => byId("methods").tBodies[0].append(this.methodRow(method)));
    byId("more").hidden = this.pending.length === 0;
  }

  methodRow(method) {
    const row = element("tr", "method", ...this.columns.map((column) => column.cell(method)));
    row.tabIndex = 0;
    this.shown.set(row, method);
    const toggle = (event) => event.target.closest("a") || this.setOpen(row, !this.isOpen(row));
    // Selecting a name in order to copy it is not a click.
    row.addEventListener("click", (event) => getSelection().isCollapsed && toggle(event));
    row.addEventListener("keydown", (event) => event.key === "Enter" && toggle(event));
    return row;
  }

  isOpen(row) {
    return row?.getAttribute("aria-expanded") === "true";
  }

  setOpen(row, isOpen) {
    if (this.isOpen(row)) row.nextSibling.remove();
    if (isOpen) row.after(this.detailRow(this.shown.get(row)));
    row.setAttribute("aria-expanded", isOpen);
    this.current = row;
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
    cell.prepend(element("p", "code muted", ...fullName(method.name)));
    if (method.alike.length) {
      const summary = `This row also stands for ${count(method.alike.length)} with the same diff or the same source`;
      const list = element("details", "", element("summary", "", summary));
      method.alike.forEach(({ name, key }) => list.append(element("div", "code", link(name, { method: key }))));
      cell.append(list);
    }
    cell.append(...this.diff(method));
    return element("tr", "detail", cell);
  }

  diff(method) {
    if (method.group === null) return [element("p", "", "The code is the same on both sides.")];
    const stored = this.data.diffs[method.group];
    if (!stored) return [element("p", "", "This file had no room for the diff. Run again with -m for this method.")];
    const [source, rows] = stored;
    if (rows.length === 0) return [element("p", "", this.data.sameText)];
    const table = diffTable(rows, this.data.lines, byId("renames").checked);
    return source === method.name ? [table] : [element("p", "muted", "As it appears in ", element("span", "code", source)), table];
  }
}

if (byId("data")) new Explorer(JSON.parse(byId("data").textContent));

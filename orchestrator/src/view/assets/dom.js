// Builds elements. Strings become text nodes and nothing else: the page's policy forbids parsing them as HTML.

// Characters that turn text around or do not show.
const STEERING = /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const plain = (text) => String(text).replace(STEERING, "\ufffd");

/** `name` is a tag with classes, as `td.number`. A plain object among `parts` sets properties; false and null are left out. */
function el(name, ...parts) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  for (const part of parts.flat(Infinity)) {
    if (part == null || part === false) continue;
    if (part.constructor === Object) Object.assign(element, part);
    else element.append(part instanceof Node ? part : plain(part));
  }
  return element;
}

const address = (page, query = {}) =>
  `#/${page}?${new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== ""))}`;
const link = (page, query, ...parts) => el("a", { href: address(page, query) }, parts);
const go = (page, query) => void (location.hash = address(page, query));
const section = (title, ...parts) => el("section", el("h2", title), parts);
const note = (...parts) => el("p.soft", parts);
const words = (name) => name.replaceAll("_", " ");
const badge = (state) => el(`span.badge.${state}`, words(state));
const joined = (parts, between) => parts.filter(Boolean).flatMap((part, index) => (index ? [between, part] : [part]));
/** A verifier may name a metric `constructor`. */
const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);

/** A header that starts with `#` is of numbers. A cell may be a ready `td`. */
function table(headers, rows) {
  const isNumber = headers.map((header) => typeof header === "string" && header.startsWith("#"));
  const cell = (tag, content, column) =>
    content instanceof HTMLTableCellElement ? content : el(isNumber[column] ? `${tag}.number` : tag, content);
  const head = headers.map((header, column) => cell("th", isNumber[column] ? header.slice(1) : header, column));
  const body = rows.map((row) => el("tr", row.map((content, column) => cell("td", content, column))));
  return el("div.scrolls", el("table", el("thead", el("tr", head)), el("tbody", body)));
}

function choice(label, options, chosen, onChoose) {
  const items = options.map(([value, text]) => el("option", { value, selected: value === chosen }, text));
  return el("label", label, el("select", items, { onchange: (event) => onChoose(event.target.value) }));
}

/** Gives the items of the page that `query[key]` names, and links to the pages around it. */
function paged(items, size, page, query, key, noun) {
  const from = Math.max(0, Math.min(Number(query[key]) || 0, items.length - 1));
  const to = Math.min(from + size, items.length);
  const turn = (start, text) => link(page, { ...query, [key]: start }, text);
  const range = items.length > size ? `${count(from + 1)} to ${count(to)} of ` : "";
  const links = [from > 0 && turn(Math.max(0, from - size), "Previous"), to < items.length && turn(to, "Next")];
  return [items.slice(from, to), el("span.pager", `${range}${count(items.length)} ${noun}`, links)];
}

function excerpt({ text, left_out }, name = "pre") {
  return text && [el(name, text), left_out > 0 && note(`${bytes(left_out)} are left out.`)];
}

function diff(found) {
  if (!found?.text) return note("No file differs.");
  const kind = (line) => (/^(\+\+\+|---) /.test(line) ? "file" : { "+": "added", "-": "removed", "@": "soft" }[line[0]]);
  const lines = found.text.trimEnd().split("\n");
  const shown = lines.slice(0, 5000).map((line) => el(`div.${kind(line) ?? "same"}`, line || " "));
  return [el("pre.diff", shown), (found.left_out > 0 || lines.length > shown.length) && note("The rest is left out.")];
}

const count = (value) => Math.round(value).toLocaleString("en-US");
// A figure below this comes of rounding.
const NOISE = 1e-7;
/** With `usual` decimals, or two significant digits where those would hide it. spec/figure.rs has the same rule. */
function withDecimals(value, usual) {
  const size = Math.abs(value);
  if (size < NOISE) return (0).toFixed(usual);
  return value.toFixed(size < 1 / 10 ** usual ? 1 - Math.floor(Math.log10(size)) : usual);
}
const number = (value) => (value == null ? "" : Math.abs(value) < 100 ? withDecimals(value, 3) : count(value));
const signed = (value) => (value <= -NOISE ? "-" : "+") + number(Math.abs(value));
const dollars = (cost) => (cost == null ? "unknown" : `${withDecimals(cost, cost > 0 && cost < 1 ? 4 : 2)} USD`);
const seconds = (time) => (time < 60 ? `${time.toFixed(1)} s` : `${Math.floor(time / 60)} min ${Math.floor(time % 60)} s`);
const bytes = (size) => (size < 1e3 ? `${size} bytes` : size < 1e6 ? `${count(size / 1e3)} kB` : `${(size / 1e6).toFixed(1)} MB`);

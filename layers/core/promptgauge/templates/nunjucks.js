// What a compiled template calls. `variables`, `limit` and `longNumbers` are in scope.
// nunjucks.py reads the names of the two tables.
const none = null;
const isObject = v => v !== null && typeof v === "object" && !Array.isArray(v);
const text = v => (v == null ? "" : Array.isArray(v) ? v.map(text).join() : isObject(v) ? json(v) : String(v));
const list = v => (isObject(v) ? Object.entries(v).map(([key, value]) => ({ key, value })) : Array.from(v ?? []));
const member = (holder, key) => (holder != null && Object.hasOwn(holder, key) ? holder[key] : undefined);
const within = (key, holder) => (isObject(holder) ? Object.hasOwn(holder, key) : holder.includes(key));
const scope = outer => ({ outer, names: new Map() });
const holding = (s, name) => s && (s.names.has(name) ? s : holding(s.outer, name));
const pick = (v, path) => (path == null ? v : String(path).split(".").reduce(member, v));
const folded = (v, keepCase) => (typeof v === "string" && !keepCase ? v.toLowerCase() : v);
const order = (a, b) => (a < b ? -1 : a > b ? 1 : 0);
const ENTITIES = { "&": "&amp;", '"': "&quot;", "'": "&#39;", "<": "&lt;", ">": "&gt;", "`": "&#96;", "\\": "&#92;" };

for (const [path, digits] of longNumbers) path.slice(0, -1).reduce(member, variables)[path.at(-1)] = BigInt(digits);

function json(value, indent) {
  if (!longNumbers.length) return JSON.stringify(value, null, indent);
  const marked = JSON.stringify(value, (_, v) => (typeof v === "bigint" ? `\ue000${v}` : v), indent);
  return marked?.replace(/"\ue000(-?\d+)"/g, "$1");
}

function add(out, value) {
  out += text(value);
  if (out.length > limit) throw new RangeError("string too long");
  return out;
}

function find(s, name) {
  const holder = holding(s, name);
  return holder ? holder.names.get(name) : name === "range" && !(name in variables) ? range : member(variables, name);
}

function assign(s, names, value) {
  for (const name of names) (holding(s, name) ?? s).names.set(name, value);
}

function each(outer, names, values, body) {
  const items = !isObject(values) ? Array.from(values || []) : names.length > 1 ? Object.entries(values) : [];
  const s = scope(outer), length = items.length;
  items.forEach((item, i) => {
    names.forEach((name, n) => s.names.set(name, names.length > 1 ? member(item, n) : item));
    const counts = { index: i + 1, index0: i, revindex: length - i, revindex0: length - i - 1 };
    s.names.set("loop", { ...counts, first: i === 0, last: i === length - 1, length });
    body(s);
  });
  return length;
}

// A built-in function is only ever called, never held, so a template cannot reach `Function` and run code of its own.
function method(holder, key, args) {
  const found = holder != null && typeof holder !== "function" && typeof key === "string" && holder[key];
  if (typeof found !== "function" || key === "constructor" || key.startsWith("__")) {
    throw new TypeError(`there is no method ${text(key)} on ${holder === undefined ? "a missing value" : "this value"}`);
  }
  return found.apply(holder, args);
}

function invoke(callee, args, keywords) {
  if (typeof callee !== "function") throw new TypeError("only a macro or range can be called");
  return callee(args, keywords);
}

const macro = (outer, names, defaults, body) => (args, keywords) => {
  const s = scope(outer);
  const fallback = n => defaults[n - names.length + defaults.length];
  names.forEach((name, n) => s.names.set(name, n < args.length ? args[n] : (member(keywords, name) ?? fallback(n))));
  return body(s);
};

const range = ([start, stop, step]) => {
  if (stop === undefined) [start, stop] = [0, start];
  const numbers = [];
  for (let n = start; (step || 1) > 0 ? n < stop : n > stop; n += step || 1) numbers.push(n);
  return numbers;
};

const tests = {
  defined: v => v !== undefined,
  undefined: v => v === undefined,
  none: v => v === null,
  null: v => v === null,
  truthy: v => !!v,
  falsy: v => !v,
  string: v => typeof v === "string",
  number: v => typeof v === "number" || typeof v === "bigint",
  mapping: isObject,
  iterable: v => typeof v === "string" || Array.isArray(v),
  odd: v => v % 2 === 1,
  even: v => v % 2 === 0,
  divisibleby: (v, n) => v % n === 0,
  equalto: (v, other) => v === other,
  eq: (v, other) => v === other,
  sameas: (v, other) => v === other,
  ne: (v, other) => v !== other,
  greaterthan: (v, other) => v > other,
  gt: (v, other) => v > other,
  ge: (v, other) => v >= other,
  lessthan: (v, other) => v < other,
  lt: (v, other) => v < other,
  le: (v, other) => v <= other,
  lower: v => v === v.toLowerCase(),
  upper: v => v === v.toUpperCase(),
};

const filters = {
  abs: Math.abs,
  batch: (v, size, fill) =>
    range([0, v.length, size]).map(at => {
      const row = v.slice(at, at + size);
      while (fill && row.length < size) row.push(fill);
      return row;
    }),
  capitalize: v => text(v).charAt(0).toUpperCase() + text(v).slice(1).toLowerCase(),
  center: (v, width = 80) => text(v).padStart((width + text(v).length) / 2).padEnd(width),
  d: (...args) => filters.default(...args),
  default: (v, fallback, ifFalse) => (ifFalse ? v || fallback : v === undefined ? fallback : v),
  dictsort: (v, keepCase, by) =>
    Object.entries(v).sort((...pair) => order(...pair.map(entry => folded(entry[+(by === "value")], keepCase)))),
  dump: json,
  e: v => filters.escape(v),
  escape: v => text(v).replace(/[&"'<>`\\]/g, character => ENTITIES[character]),
  first: v => v[0],
  float: (v, fallback) => (isNaN(parseFloat(v)) ? fallback : parseFloat(v)),
  groupby: (v, path) => ({ ...Object.groupBy(v, item => pick(item, path)) }),
  indent: (v, width, first) =>
    text(v) && text(v).split("\n").map((line, n) => (n || first ? " ".repeat(width || 4) : "") + line).join("\n"),
  int: (v, fallback, base = 10) => (isNaN(parseInt(v, base)) ? fallback : parseInt(v, base)),
  join: (v, between, key) => v.map(item => text(pick(item, key))).join(between ?? ""),
  last: v => v[v.length - 1],
  length: v => (isObject(v) ? Object.keys(v).length : (v || "").length),
  list: list,
  load: v => JSON.parse(v),
  lower: v => text(v).toLowerCase(),
  nl2br: v => text(v).replace(/\r?\n/g, "<br />\n"),
  random: v => v[Math.floor(Math.random() * v.length)],
  reject: (v, test = "truthy", other) => list(v).filter(item => !member(tests, test)(item, other)),
  rejectattr: (v, key) => v.filter(item => !member(item, key)),
  replace: (v, old, by, most = -1) => {
    if (!tests.string(v) && !tests.number(v)) return v;
    let count = 0;
    return text(v).replaceAll(text(old), found => (most < 0 || count++ < most ? text(by) : found));
  },
  reverse: v => (typeof v === "string" ? list(v).reverse().join("") : list(v).reverse()),
  round: (v, digits = 0, how) => Math[how === "ceil" || how === "floor" ? how : "round"](v * 10 ** digits) / 10 ** digits,
  safe: v => v,
  select: (v, test = "truthy", other) => list(v).filter(item => member(tests, test)(item, other)),
  selectattr: (v, key) => v.filter(item => member(item, key)),
  sort: (v, reversed, keepCase, path) =>
    list(v).sort((...pair) => (reversed ? -1 : 1) * order(...pair.map(item => folded(pick(item, path), keepCase)))),
  string: text,
  sum: (v, key, start = 0) => v.reduce((total, item) => total + pick(item, key), start),
  title: v => text(v).split(" ").map(filters.capitalize).join(" "),
  trim: v => text(v).trim(),
  truncate: (v, length, midWord, ending) => {
    const whole = text(v), most = length || 255, space = midWord ? -1 : whole.lastIndexOf(" ", most);
    return whole.length <= most ? whole : whole.slice(0, space < 0 ? most : space) + (ending ?? "...");
  },
  upper: v => text(v).toUpperCase(),
  urlencode: v =>
    v !== null && typeof v === "object"
      ? (isObject(v) ? Object.entries(v) : v).map(pair => pair.map(encodeURIComponent).join("=")).join("&")
      : encodeURIComponent(text(v)),
  wordcount: v => text(v).match(/\w+/g)?.length,
};

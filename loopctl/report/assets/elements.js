// Building blocks. Strings only ever become text nodes, and the page's policy refuses any other way.

const OUTCOMES = ["done", "no_change", "waiting", "escalated", "stopped", "error"];
const TONES = {
  good: ["done", "pass", "published", "kept"],
  ask: ["waiting", "proposed", "running", "deferred"],
  warn: ["stopped", "escalated", "revise", "escalate", "unknown", "skipped", "killed"],
  bad: ["error", "failed"],
};

function fill(node, classes, children) {
  node.classList.add(...classes.filter(Boolean));
  for (const child of children.flat(Infinity)) {
    if (child instanceof Node || typeof child === "string") node.append(child);
    else if (child) for (const [name, value] of Object.entries(child)) node.setAttribute(name, value);
  }
  return node;
}

/** `h("p.dim", {title}, "text", node, [more])`. False, null and 0 are left out. */
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElement(tag), classes, children);
}

function svg(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, children);
}

function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

function on(event, node, action) {
  node.addEventListener(event, action);
  return node;
}

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
const whole = (number) => number.toLocaleString("en");
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const words = (name) => name.replaceAll("_", " ");
const toneOf = (state) => Object.keys(TONES).find((tone) => TONES[tone].includes(state)) ?? "quiet";
const itemName = (id) => (/^\d+$/.test(id) ? `#${id}` : id);

function money(usd) {
  const digits = usd > 0 && usd < 0.01 ? 4 : 2;
  return `$${usd.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits })}`;
}

function figure(number, digits = 6) {
  const size = Math.abs(number);
  if (size && (size < 1e-4 || size >= 1e15)) return Number(number.toPrecision(digits)).toExponential();
  return size >= 1e5 ? whole(Math.round(number)) : number.toLocaleString("en", { maximumSignificantDigits: digits });
}

function when(time) {
  const date = new Date(time);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
  return date.toLocaleString("en", { year, month: "short", day: "numeric", ...clock });
}

const badge = (state) => h(`span.badge.${toneOf(state)}`, words(state));
const tag = (text, title = "") => h("span.tag", { title }, text);
const scriptedTag = (text = "scripted") => tag(text, "The replies came from a file, not from a model.");
const observedTag = (text = "observed") => tag(text, "It only proposed, and changed nothing.");
const labels = (row) => [row.scripted && scriptedTag(), row.observed && observedTag()];
const toRun = (run) => ({ href: `#run/${run}` });
const section = (title, ...body) => h("section", h("h2", title), body);
const dotted = (...parts) => parts.filter(Boolean).flatMap((part, at) => (at ? [" · ", part] : [part]));

/** A sentence of loopctl's own, in which backticks mark code. */
const sentence = (text) => text.split(/`([^`]+)`/).map((piece, at) => (at % 2 ? h("code", piece) : piece));

/** An address is its own label, so that it cannot pose as another. */
const address = (url) => (/^https?:\/\//.test(url) ? h("a", { href: url, rel: "noreferrer" }, url) : url);

function command(text) {
  const code = h("code", text.split(/( )/).map((word) => (word.startsWith("-") ? h("span.option", word) : word)));
  const button = on("click", h("button", "Copy"), async () => {
    getSelection().selectAllChildren(code);
    await navigator.clipboard?.writeText(text);
    button.textContent = navigator.clipboard ? "Copied" : "Selected";
  });
  return h("div.command", code, button);
}

/** The body is built when it is first opened. */
function folded(summary, body, open = false) {
  const details = h("details", h("summary", summary));
  const build = () => details.children.length === 1 && fill(details, [], [body()]);
  details.open = open;
  if (open) build();
  return on("toggle", details, build);
}

function table(headings, rows) {
  const cells = (kind, row) => h("tr", row.map((cell) => h(kind, cell)));
  return h("div.scroll", h("table", cells("th", headings), rows.map((row) => cells("td", row))));
}

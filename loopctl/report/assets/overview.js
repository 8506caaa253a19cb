// The first screen: what needs a person, then the loops, the money and the runs.

const RUNS_IN_STRIP = 40;
const RUNS_AT_A_TIME = 25;
const NEEDS_AT_FIRST = 8;

const tile = (label, value, note) => h("div.tile", h("dt", label), h("dd", h("b", value), note && h("small", note)));
const perResult = (usd, results) => (results ? money(usd / results) : "–");

function overview(report) {
  const { loops, rows } = report;
  const needs = loops.flatMap((loop) => loop.needs.map((need) => needCard(report, loop, need)));
  const list = runList(report);
  const headline = needs.length
    ? `${count(needs.length, "thing")} ${needs.length === 1 ? "needs" : "need"} you`
    : rows.length ? "Nothing needs you" : "No run has ended here yet";
  const rest = needs.slice(NEEDS_AT_FIRST);
  return [
    h("header",
      h("p.dim", dotted(h("b.brand", "loopctl"), report.repository, `as of ${when(report.written * 1000)}`)),
      h("h1", headline),
      rows.length ? h("p.lead", lastDay(report)) : command("loopctl run SPEC")),
    h("div.needs", needs.slice(0, NEEDS_AT_FIRST), rest.length && folded(`${whole(rest.length)} more`, () => rest)),
    rows.length && totals(report),
    loops.length && section("Loops", h("div.loops", loops.map((loop) => loopCard(report, loop, list.only)))),
    rows.length && [section("Spend per day", spendChart(loops, report.today)), list.node],
  ];
}

function lastDay({ rows, written }) {
  const recent = rows.filter((row) => row.finished > written - 86400);
  if (!recent.length) return `No run in the last 24 hours. The latest ended ${when(rows[0].finished * 1000)}.`;
  const kinds = ["scripted", "observed"].map((kind) => [kind, recent.filter((row) => row[kind]).length]);
  const aside = kinds.filter(([, runs]) => runs).map(([kind, runs]) => `${whole(runs)} ${kind}`).join(", ");
  const verified = sum(recent.map((row) => (row.scripted ? 0 : row.verified)));
  return `In the last 24 hours: ${count(recent.length, "run")}${aside && ` (${aside})`}, ` +
    `${count(verified, "verified result")}, ${money(sum(recent.map((row) => row.cost)))}.`;
}

function needCard(report, loop, need) {
  const row = report.byRun.get(need.command.split(" ")[2]) ?? report.byRun.get(loop.run);
  return h("div.card.need",
    h("p.row", h("b", loop.loop), row && [labels(row), h("a.end", toRun(row.run), "See the run")]),
    h("p.clamp", sentence(need.what)),
    command(need.command));
}

function totals({ loops, rows }) {
  const [cost, verified, scripted] = ["cost_usd", "verified", "scripted_runs"].map((name) => sum(loops.map((loop) => loop[name])));
  return h("dl.tiles.card.totals",
    tile("Runs", whole(rows.length), `since ${when(rows.at(-1).finished * 1000)}`),
    tile("Verified results", whole(verified), scripted && "scripted ones do not count"),
    tile("Spent", money(cost), `${money(sum(loops.map((loop) => loop.spent_today_usd)))} today`),
    tile("Per verified result", perResult(cost, verified), "failed runs included"));
}

function loopCard(report, loop, showOnly) {
  const rows = report.byLoop.get(loop.loop) ?? [];
  const strip = rows.slice(0, RUNS_IN_STRIP).reverse().map((row) => {
    const title = [words(row.outcome), row.scripted && "scripted", row.observed && "observed", when(row.finished * 1000)];
    const tooltip = { title: `${title.filter(Boolean).join(", ")}\n${row.reason}`, tabindex: -1 };
    return h(`a.${toneOf(row.outcome)}.${row.scripted || row.observed ? "hollow" : ""}`, toRun(row.run), tooltip);
  });
  const outcomes = OUTCOMES.filter((outcome) => loop.outcomes[outcome]);
  const isDue = loop.next_run && Date.parse(loop.next_run) < report.written * 1000;
  const record = h("div.record",
    h("div.row", h("h3", loop.loop), badge(loop.state),
      !["manual", "armed"].includes(loop.trigger) && tag(loop.trigger),
      loop.scripted_runs && scriptedTag(`${whole(loop.scripted_runs)} scripted`),
      loop.observed_runs && observedTag(`${whole(loop.observed_runs)} observed`)),
    loop.goal && h("p.dim.clamp", loop.goal),
    rows.length && [
      h("div.strip", strip),
      h("p.keys", outcomes.map((outcome) => key(toneOf(outcome), `${whole(loop.outcomes[outcome])} ${words(outcome)}`))),
      h("dl.tiles",
        tile("Verified", whole(loop.verified), loop.scripted_runs && "without scripted runs"),
        tile("Spent", money(loop.cost_usd)),
        tile("Per result", perResult(loop.cost_usd, loop.verified))),
    ],
    h("p.row.foot",
      h("span.dim", dotted(
        loop.since && `${loop.state === "running" ? "since" : "last"} ${when(loop.since)}`,
        loop.next_run && `${isDue ? "due since" : "next"} ${when(loop.next_run)}`,
        loop.missed_runs && `${whole(loop.missed_runs)} missed`)),
      rows.length && on("click", h("button.end", count(rows.length, "run")), () => showOnly(loop.loop))));
  const card = h("article.card.loop", record);
  const climb = rows.find((row) => row.hasCurve);
  if (climb) {
    card.classList.add("climbs");
    report.inFull(climb).then(({ parts }) => {
      const curve = metricCurve(parts.find((part) => part.exploration).exploration);
      const source = h("p.row", h("a", toRun(climb.run), `The attempts of ${when(climb.finished * 1000)}`), labels(climb));
      card.append(fill(curve, [], [source]));
    });
  }
  return card;
}

function runList({ loops, rows }) {
  const menu = (label, names, shown) =>
    h("select", { "aria-label": label }, h("option", { value: "" }, label), names.map((value) => h("option", { value }, shown(value))));
  const search = h("input", { type: "search", placeholder: "Search reasons and ids", "aria-label": "Search" });
  const loop = menu("Every loop", loops.map((each) => each.loop), String);
  const outcome = menu("Every outcome", OUTCOMES, words);
  const [list, status, more] = [h("div.card.runs"), h("span.dim", { role: "status" }), h("button.end", "Show more")];
  let found = [];

  function extend() {
    const from = list.children.length;
    list.append(...found.slice(from, from + Math.max(from, RUNS_AT_A_TIME)).map(runRow));
    status.textContent = found.length ? `${whole(list.children.length)} of ${count(found.length, "run")}` : "No run matches.";
    more.hidden = list.children.length === found.length;
  }
  function filter() {
    const terms = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const text = (row) => [row.run, row.loop, row.reason, row.scripted ? "scripted" : "", row.observed ? "observed" : ""].join(" ").toLowerCase();
    found = rows.filter((row) =>
      ["", row.loop].includes(loop.value) && ["", row.outcome].includes(outcome.value) && terms.every((term) => text(row).includes(term)));
    list.replaceChildren();
    extend();
  }
  function only(name) {
    [loop.value, outcome.value, search.value] = [name, "", ""];
    filter();
    node.scrollIntoView();
  }
  const node = section("Runs",
    on("input", h("div.filters", search, loop, outcome), filter), list, h("p.row", status, on("click", more, extend)));
  filter();
  return { node, only };
}

function runRow(row) {
  return h("a.run", toRun(row.run),
    h("span", badge(row.outcome)), h("b", row.loop), h("span.reason", labels(row), sentence(row.reason)),
    h("span.cost", money(row.cost)), h("span.dim.time", when(row.finished * 1000)));
}

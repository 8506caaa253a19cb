// Charts are laid out in percentages, so that their text keeps its size on any screen.

const DAYS_IN_CHART = 30;
const SERIES = 6;
const percent = (share) => `${(100 * share).toFixed(3)}%`;
const key = (classes, text) => h("span.key", h(`i.${classes}`), text);

/** Round numbers that span `low` to `high`. */
function ticks(low, high) {
  const rough = (high - low || Math.abs(high) || 1) / 4;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((each) => each * unit >= rough);
  const first = Math.floor(low / step) - (low === high ? 1 : 0);
  const last = Math.max(Math.ceil(high / step), first + 2);
  return Array.from({ length: last - first + 1 }, (_, at) => (first + at) * step);
}

function plot(description, marks, label, shapes, ends) {
  const heights = marks.map((_, at) => percent(1 - at / (marks.length - 1)));
  const grid = heights.map((y) => svg("line.grid", { x1: 0, x2: "100%", y1: y, y2: y }));
  return h("div.plot",
    h("div.y", marks.map((mark) => h("span", label(mark)))),
    svg("svg", { role: "img", "aria-label": description }, grid, shapes),
    h("div.x", ends.map((end) => h("span", end))));
}

function spendChart(loops, today) {
  const dayBefore = (back) => new Date(Date.parse(today) - back * 864e5).toISOString().slice(0, 10);
  const days = Array.from({ length: DAYS_IN_CHART }, (_, at) => dayBefore(DAYS_IN_CHART - 1 - at));
  const spent = (some, day) => sum(some.map((loop) => loop.cost_by_day[day] ?? 0));
  const lately = (some) => sum(days.map((day) => spent(some, day)));
  const payers = loops.filter((loop) => lately([loop])).sort((a, b) => lately([b]) - lately([a]));
  const series = payers.map((loop) => [loop.loop, [loop]]);
  if (series.length > SERIES) series.splice(SERIES - 1, Infinity, ["the rest", payers.slice(SERIES - 1)]);

  const marks = ticks(0, Math.max(...days.map((day) => spent(loops, day))));
  const bars = days.map((day, at) => {
    let top = 1;
    const place = { x: percent((at + 0.14) / days.length), width: percent(0.72 / days.length) };
    const shares = series.map(([name, some]) => `${name}: ${money(spent(some, day))}`);
    const pieces = series.map(([, some], index) => {
      const height = spent(some, day) / marks.at(-1);
      return svg(`rect.series${index}`, place, { y: percent((top -= height)), height: percent(height) });
    });
    return svg("g.bar", svg("title", [`${day}: ${money(spent(loops, day))}`, ...shares].join("\n")), pieces);
  });
  const everyDay = [...new Set(loops.flatMap((loop) => Object.keys(loop.cost_by_day)))].sort().reverse();
  const dayRow = (day) => {
    const shares = loops.filter((loop) => loop.cost_by_day[day]);
    return [day, money(spent(loops, day)), dotted(...shares.map((loop) => `${loop.loop} ${money(loop.cost_by_day[day])}`))];
  };
  const paidDays = everyDay.filter((day) => spent(loops, day));
  const summary = `${money(lately(loops))} in the last ${DAYS_IN_CHART} days`;
  return h("div.card.spend",
    h("p", h("b", summary)),
    payers.length && plot(summary, marks, money, bars, [days[0], today]),
    h("p.keys", series.map(([name, some], index) => key(`series${index}`, `${name} ${money(lately(some))}`))),
    paidDays.length && folded("Every day", () => table(["day", "spent", "by loop"], paidDays.map(dayRow))));
}

function metricCurve({ metric, better, baseline, experiments, result }) {
  const values = [baseline.value, ...experiments.map((each) => each.value).filter((value) => value !== null)];
  const marks = ticks(Math.min(...values), Math.max(...values));
  const lastTurn = experiments.at(-1)?.turn ?? 1;
  const x = (turn) => percent(0.02 + (0.96 * turn) / lastTurn);
  const y = (value) => percent(1 - (value - marks[0]) / (marks.at(-1) - marks[0]));
  const line = (turn1, value1, turn2, value2) =>
    svg("line.best", { x1: x(turn1), y1: y(value1), x2: x(turn2), y2: y(value2) });

  let best = { turn: 0, value: baseline.value };
  const steps = [];
  for (const win of experiments.filter((each) => each.kept && each.value !== null)) {
    steps.push(line(best.turn, best.value, win.turn, best.value), line(win.turn, best.value, win.turn, win.value));
    best = win;
  }
  steps.push(line(best.turn, best.value, lastTurn, best.value));
  const r = experiments.length > 60 ? 3 : 5;
  const dots = experiments.map(({ turn, value, kept, idea, reason }) => {
    const title = svg("title", `Turn ${turn}: ${idea}\n${reason}`);
    if (value === null) return svg("text.unmeasured", { x: x(turn), y: 0, dy: -6 }, "×", title);
    return svg(`circle.${kept ? "kept" : "discarded"}`, { cx: x(turn), cy: y(value), r }, title);
  });
  const start = svg("circle.start", { cx: x(0), cy: y(baseline.value), r }, svg("title", "Baseline"));
  const claim = result ? `${figure(baseline.value)} → ${figure(result.value)}` : `${figure(baseline.value)}; no gain is claimed`;
  const margin = result?.pairs && `gain ${figure(result.gain ?? 0, 3)} ± ${figure(result.margin ?? 0, 3)} at 95%`;
  return h("figure.curve",
    h("figcaption", h("b", claim), " ", h("span.dim", dotted(h("code", metric), `${better} is better`, margin))),
    plot(claim, marks, (mark) => figure(mark, 10), [steps, start, dots], ["baseline", `turn ${lastTurn}`]),
    h("p.keys", key("kept", "kept"), key("discarded", "discarded"),
      values.length <= experiments.length && h("span.key", "× discarded with no number")));
}

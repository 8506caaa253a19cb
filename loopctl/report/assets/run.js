// One run: its verdicts and their evidence, its turns, its diff and its effects.

const OPEN_DIFF_LINES = 400;
const MARKS = { pass: "✓", revise: "✗", escalate: "!", error: "!", measured: "·" };

const back = () => h("p", h("a", { href: "#" }, "← All loops"));
const block = (title, body) => (body && body.length !== 0 ? h("div.block", h("h3", title), body) : null);
const bullets = (lines) => lines?.length && h("ul", lines.map((line) => h("li", sentence(line))));
const facts = (pairs) => h("dl.facts", pairs.map(([name, value]) => value && [h("dt", name), h("dd", value)]));

function runPage(report, row, run) {
  const diffCommand = `loopctl show ${row.run} --diff${report.remote}`;
  const spending = run.spending.map(({ role, model, scripted, calls, unconfirmed_calls, cost_usd, tokens, caveat }) => [
    role,
    dotted(model, count(calls, "call"),
      scripted ? "scripted replies, not a model" : `${whole(tokens.input ?? 0)} tokens in, ${whole(tokens.output ?? 0)} out`,
      !scripted && money(cost_usd), unconfirmed_calls && `${whole(unconfirmed_calls)} charged at their worst case`, caveat),
  ]);
  return [
    h("header", back(),
      h("div.row", h("h1", row.loop), badge(row.outcome), run.breaker && tag(run.breaker), labels(row)),
      h("p.lead", row.observed && "Observed, so nothing was changed. The result would have been: ", sentence(run.reason))),
    h("div.card",
      facts([
        ["goal", run.goal],
        ["run", dotted(h("code", row.run), run.totals)],
        ["ended", when(row.finished * 1000)],
        ["started by", dotted(run.started_by, h("code", run.spec))],
        ["approved by", run.approved_by?.join(", ")],
        ...spending,
        ["sandbox", run.sandbox && dotted(run.sandbox.name, ...run.sandbox.gaps)],
        ["branch", run.branch && h("code", run.branch)],
        ["still to do", run.remaining.map(itemName).join(", ")],
      ]),
      run.next.map(command)),
    run.parts.map((part) => ("id" in part ? item(part, diffCommand, run.parts.length <= 5) : work(part, diffCommand))),
  ];
}

function item(part, diffCommand, open) {
  const state = part.deferred && ["done", "no_change"].includes(part.outcome) ? "deferred" : part.outcome;
  const body = () => [
    facts([
      ["result", sentence(part.reason)],
      ["address", part.url && address(part.url)],
      ["again, since", part.because],
      ["waits for", part.deferred !== part.reason && part.deferred],
      ["branch", part.branch && h("code", part.branch)],
    ]),
    work(part, diffCommand),
  ];
  return h("div.card.item", folded([badge(state), " ", h("b", itemName(part.id)), " ", part.title], body, open));
}

function work(part, diffCommand) {
  const { triage, exploration, checks = [] } = part;
  const edits = [...new Set(checks.flatMap((check) => check.verifier_edits ?? []))];
  return [
    block("It asks you", part.question && h("p.card.need", part.question.text)),
    block("Triage", triage && h("p", `${triage.category}, so ${triage.route}. ${triage.reason}`)),
    block("The maker's answer", part.answer && h("blockquote", part.answer)),
    block("Attempts", exploration && h("div.card", metricCurve(exploration), attempts(exploration))),
    block("Verdicts and evidence", checks.length && h("div.card", checks.map(verdict))),
    block("Caught", bullets(part.shortcuts)),
    block("Edits to the verifier", bullets(edits)),
    block("Effects", part.effects.map(effect)),
    block("Diff", part.changes && changes(part, diffCommand)),
    block("Turns", turns(part)),
    block("Discussion", part.discussion?.map(remark)),
    block("Learned", bullets(part.learned)),
  ];
}

function verdict({ name, kind, verdict: outcome, reason, evidence, failing, feedback, by, seconds }) {
  return h("div.verdict",
    h(`span.mark.${toneOf(outcome)}`, { "aria-hidden": true }, MARKS[outcome]),
    h("div",
      h("p", h(kind === "run" || kind === "metric" ? "code" : "b", name), " ",
        h("span.dim", dotted(outcome, by && `by ${by}`, seconds >= 0.1 && `${seconds.toFixed(1)}s`))),
      h("p.prose", sentence(reason)),
      evidence && h("p.dim", `Evidence: ${evidence}`),
      failing && folded(count(failing.length, "failing test"), () => h("pre", failing.join("\n"))),
      feedback && folded("What the maker was shown", () => h("pre", feedback))));
}

function turns({ baseline, history = [] }) {
  const turn = (title, note, checks, open) => {
    const marks = checks.map((check) => h(`span.mark.${toneOf(check.verdict)}`, MARKS[check.verdict]));
    return folded([h("b", title), " ", marks, " ", h("span.dim", note)], () => checks.map(verdict), open);
  };
  // A metric's baseline is where it starts, and no failure.
  const start = baseline?.map((check) => (check.score ? { ...check, verdict: "measured" } : check));
  const all = [
    start && turn("Baseline", "before any work", start, false),
    ...history.map(({ number, changed, checks }, at) =>
      turn(`Turn ${number}`, `${count(changed, "file")} changed`, checks, history.length <= 4 && at < history.length - 1)),
  ].filter(Boolean);
  return all.length && h("div.card.turns", all);
}

function attempts({ experiments }) {
  const row = ({ turn, value, kept, idea, reason }) => [
    String(turn),
    [h("p", value === null ? "–" : figure(value)), badge(kept ? "kept" : "discarded")],
    [h("p", idea), h("p.dim", sentence(reason))],
  ];
  return experiments.length && table(["turn", "number", "idea"], experiments.map(row));
}

function effect({ status, summary, url, detail, title, body }) {
  return h("div.card.effect",
    h("p", badge(status), " ", sentence(summary), " ", h("span.dim", dotted(url && address(url), detail))),
    body && h("blockquote", title && h("b", `${title}\n\n`), body));
}

function remark({ speaker, score, text }) {
  return [h("p", h("b", speaker), score !== undefined && `, scored ${score} of 10`), h("blockquote", text)];
}

function changes({ changes: files, diff, diff_note: note, ref, outcome }, diffCommand) {
  const patches = diff ? diff.split(/(?<=\n)(?=diff --git )/).map((patch) => patch.replace(/\n$/, "").split("\n")) : [];
  const open = sum(patches.map((lines) => lines.length)) <= OPEN_DIFF_LINES;
  const isVerified = ["done", "waiting"].includes(outcome);
  return [
    ref && h("p.dim", isVerified ? "Kept on " : "Unverified, and kept on ", h("code", ref)),
    patches.map((lines) => patch(lines, open)),
    note && [
      folded(count(files.length, "changed file"), () => h("pre", files.map((file) => `${file.status} ${file.path}`).join("\n"))),
      h("p.dim", note),
      command(diffCommand),
    ],
  ];
}

function patch([heading, ...lines], open) {
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  const hunks = firstHunk < 0 ? [] : lines.slice(firstHunk);
  const notes = lines.slice(0, lines.length - hunks.length).filter((line) => !/^(index|---|\+\+\+) /.test(line));
  const names = heading.slice("diff --git ".length);
  const signed = (sign) => whole(hunks.filter((line) => line[0] === sign).length);
  const kind = (line) => ({ "+": "added", "-": "removed", "@": "hunk" })[line[0]] ?? "";
  const summary = [h("code", names.match(/^a\/(.*) b\/\1$/)?.[1] ?? names), " ", h("span.good", `+${signed("+")}`), " ", h("span.bad", `−${signed("-")}`)];
  const body = () => h("pre.diff", h("div", notes.map((line) => h("span.hunk", line)), hunks.map((line) => h(`span.${kind(line)}`, line))));
  return h("div.card.patch", folded(summary, body, open));
}

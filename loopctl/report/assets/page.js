// Reading the page's data, and showing the view that the address names.

function readReport() {
  const data = JSON.parse(document.getElementById("data").textContent);
  const packs = document.querySelectorAll('script[type="application/gzip"]');
  const rows = data.rows.map(([run, loop, outcome, reason, finished, cost, verified, scripted, observed, hasCurve, pack]) =>
    ({ run, loop, outcome, reason, finished, cost, verified, scripted, observed, hasCurve, pack }));
  rows.sort((a, b) => b.finished - a.finished);

  async function inFull({ pack, run }) {
    const bytes = Uint8Array.from(atob(packs[pack].textContent), (character) => character.charCodeAt(0));
    const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    return (await new Response(unpacked).json())[run];
  }
  const byRun = new Map(rows.map((row) => [row.run, row]));
  return { ...data, rows, inFull, byRun, byLoop: Map.groupBy(rows, (row) => row.loop) };
}

const report = readReport();
const [overviewView, runView] = document.querySelectorAll("main");
let overviewScroll = 0;

/** The overview is only hidden, so its filters and its place are there to come back to. */
async function route() {
  const hash = location.hash;
  const name = hash.match(/^#run\/(.+)/)?.[1];
  const row = report.byRun.get(name);
  const run = row && (await report.inFull(row));
  if (hash !== location.hash) return;
  if (!overviewView.hidden) overviewScroll = name ? scrollY : 0;
  runView.replaceChildren();
  if (name) fill(runView, [], run ? runPage(report, row, run) : [h("header", back(), h("h1", "That run is not in this report"))]);
  [overviewView.hidden, runView.hidden] = [Boolean(name), !name];
  document.title = `${row ? `${row.loop} ${row.run}` : report.repository} · loopctl`;
  scrollTo(0, name ? 0 : overviewScroll);
}

history.scrollRestoration = "manual";
fill(overviewView, [], overview(report));
addEventListener("hashchange", route);
route();

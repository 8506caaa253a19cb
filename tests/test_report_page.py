"""`loopctl report`: the file that it writes, and the page in a real browser."""

import base64
import gzip
import json
import random
import re
from datetime import datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, chromium, watched_page
from tests.support.github import asks, plans
from tests.support.github import script as script_items
from tests.support.hostile import HTML, PIECES, hostile_runs
from tests.support.model_server import KEY, ModelServer, call
from tests.support.needs import need
from tests.support.project import BUGGY, FIX, QUICK_CHECK, Project, bash, write
from tests.support.shapes import script
from tests.support.ticks import REMOTE, Origin

USUAL = ".loopctl/report/index.html"
BY_COMMAND = {"maker": {"run": "sed -i 's/a - b/a + b/' calc.py"}, "tools": None, "verification": QUICK_CHECK}
PRICED = {"price": {"input": 1000, "output": 1000}, "max_output_tokens": 100}
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    need("chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    visits = []

    def visit(url, run=None, **options):
        visits.append(watched_page(browser, **options))
        page = visits[-1][0]
        page.goto(f"{url}#run/{run['run']}" if run else url)
        page.wait_for_selector("#run h1" if run else "h1")
        return page

    yield visit
    for page, faults in visits:
        page.close()
        assert faults == []


def report(project, *args, **options):
    done = project.loopctl("report", *args, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def everything_in(html):
    packs = re.findall(r'(?m)^<script type="application/gzip">(.*?)</script>', html)
    return html + "".join(gzip.decompress(base64.b64decode(pack)).decode() for pack in packs)


def unfold(page):
    while closed := page.query_selector_all("#run details:not([open])"):
        for each in closed:
            each.evaluate(
                "it => new Promise(done => { it.addEventListener('toggle', done); it.open = true })"
            )


def is_as_wide_as_the_phone(page):
    return page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """A loop that failed two days ago and has since succeeded, one that waits, and a metric loop."""
    project, server = Project(tmp_path_factory.mktemp("night")), ModelServer()
    project.env["OPENAI_API_KEY"] = KEY
    project.commit({"calc.py": BUGGY, "cost": "100\n"})
    steps = [call("bash", command="touch x"), "Not yet.", call("bash", command=BY_COMMAND["maker"]["run"])]
    server.answers(maker=lambda request: [*steps, "It adds now."][request.step])
    paid = {"model": server.spec(**PRICED), "budget": {"max_cost_usd": 99}, "publish": {"run": "true"}}
    project.spec(verification=QUICK_CHECK, **paid)
    project.now = datetime.now().astimezone() - timedelta(days=2)
    runs = {"failed": project.run("--max-turns", "1")}
    project.now = None
    runs["observed"] = project.run("--observe")
    runs["scripted"] = project.run("--model", project.script([FIX, "Fixed."]))
    runs["done"] = project.run()
    server.close()
    gated = BY_COMMAND | {"verification": [*QUICK_CHECK, {"human": "Ship it?"}]}
    runs["waiting"] = project.run(spec=project.spec("gated.yaml", **gated))
    tries = [each for cost in (90, 95, "nan", 80) for each in (write("cost", f"{cost}\n"), f"Try {cost}.")]
    climb = {"verification": [{"metric": "cat cost", "better": "lower"}], "budget": {"max_turns": 4}}
    runs["climb"] = project.run(spec=project.spec("speed.yaml", model=script(project, maker=tries), **climb))
    return report(project), runs


def test_what_needs_a_person_comes_first_and_leads_to_the_work(night, visit):
    url, runs = night
    page = visit(url, permissions=["clipboard-read", "clipboard-write"])
    expect(page.locator("h1")).to_have_text("1 thing needs you")
    page.get_by_role("button", name="Copy").click()
    expect(page.locator(".need button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == f"loopctl approve {runs['waiting']['run']}"
    page.get_by_text("See the run").click()
    expect(page.locator("#run .need")).to_have_text("Ship it?")
    expect(page.locator(".added")).to_have_text("+    return a + b")


def test_a_result_costs_all_that_was_spent_and_scripts_and_proposals_are_not_results(night, visit):
    url, runs = night
    page, spent = visit(url), sum(run["cost_usd"] for run in runs.values())
    card = page.locator(".loop", has=page.get_by_role("heading", name="fix"))
    expect(card.locator(".tile b")).to_have_text(["1", f"${spent:.2f}", f"${spent:.2f}"])
    expect(card.locator(".tag")).to_have_text(["1 scripted", "1 observed"])
    expect(card.locator(".key")).to_have_text(["3 done", "1 stopped"])
    expect(page.locator("#overview .lead")).to_contain_text(
        "5 runs (2 scripted, 1 observed), 1 verified result"
    )
    for name, labels in {"scripted": ["scripted"], "observed": ["observed"], "done": []}.items():
        expect(page.locator(f".run[href$='{runs[name]['run']}'] .tag")).to_have_text(labels)

    [(day, early)] = runs["failed"]["cost_by_day"].items()
    page.get_by_text("Every day").click()
    expect(page.locator(".spend td:nth-child(2)")).to_have_text([f"${spent - early:.2f}", f"${early:.2f}"])
    bars = [page.locator(".bar", has_text=day), page.locator(".bar").last]
    then, now = (bar.locator("rect").bounding_box()["height"] for bar in bars)
    assert then / now == pytest.approx(early / (spent - early), rel=0.02)


def test_the_curve_tells_kept_from_discarded(night, visit):
    url, runs = night
    for page, view in ((visit(url), "#overview"), (visit(url, runs["climb"]), "#run")):
        curve = page.locator(f"{view} .curve")
        expect(curve.locator("circle.kept")).to_contain_text(["Try 90.", "Try 80."])
        expect(curve.locator("circle.discarded")).to_contain_text(["Try 95."])
        expect(curve.locator(".unmeasured")).to_contain_text(["Try nan."])
        start, first, worse, best = (dot.bounding_box()["y"] for dot in curve.locator("circle").all())
        assert start < worse < first < best


def test_a_run_shows_its_turns_evidence_diff_and_effects_and_going_back_keeps_the_list(night, visit):
    url, runs = night
    page = visit(url, **PHONE)
    page.get_by_label("Every loop").select_option("fix")
    page.get_by_label("Every outcome").select_option("done")
    expect(page.get_by_role("status")).to_have_text("3 of 3 runs")
    page.get_by_label("Search").fill(runs["done"]["run"][:7].upper())
    page.locator(".run").scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    page.locator(".run").click()

    expect(page.locator(".turns summary")).to_contain_text(["Baseline ✗", "Turn 1 ✗", "Turn 2 ✓"])
    expect(page.locator(".verdict").first).to_contain_text("Evidence: exit code only")
    expect(page.locator(".patch summary")).to_have_text(
        ["calc.py +1 \N{MINUS SIGN}1", "x +0 \N{MINUS SIGN}0"]
    )
    expect(page.locator(".effect")).to_contain_text("published run true")
    page.get_by_text("All loops").click()
    expect(page.locator(".run")).to_be_in_viewport()
    assert page.evaluate("scrollY") == place > 0
    expect(visit(url, {"run": "nothing"}).locator("#run h1")).to_have_text("That run is not in this report")


def test_it_follows_the_colour_scheme_and_fits_a_phone(night, visit):
    url, runs = night
    for scheme, run in (("light", None), ("dark", runs["climb"])):
        page = visit(url, run, color_scheme=scheme, **PHONE)
        colours = page.evaluate("['backgroundColor', 'color'].map(it => getComputedStyle(document.body)[it])")
        paper, ink = (int(re.search(r"\d+", colour)[0]) for colour in colours)
        assert (paper - ink if scheme == "light" else ink - paper) > 180
        assert is_as_wide_as_the_phone(page)


def test_hostile_text_stays_text(project, visit):
    chance = random.Random(0)
    receipts = hostile_runs(
        project, lambda: HTML[0] + "".join(chance.sample(PIECES, len(PIECES))) + "w" * 200
    )
    url = report(project)
    for receipt in (None, *receipts):
        page = visit(url, receipt, **PHONE)
        unfold(page)
        shown = page.locator("main:visible").inner_text()
        assert HTML[0] in shown
        assert not re.search("[\x1b\x07\u202e]", shown)
        assert not page.query_selector("main :is(script, img, style, iframe, a:not([href^='#']))")
        assert is_as_wide_as_the_phone(page)


def test_the_policy_would_stop_what_the_script_let_through(night, browser):
    page, faults = watched_page(browser)
    page.goto(night[0])
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("document.body.innerHTML = '<b>'")
    refusal = """new Promise(done => {
        onsecuritypolicyviolation = it => it.blockedURI == 'data' && done(it.effectiveDirective);
        new Image().src = 'data:,' })"""
    assert page.evaluate(refusal) == "img-src"
    assert faults, "a test that expects no faults would have seen these"
    page.close()


def test_items_show_what_was_said_on_github_and_a_question_is_not_a_result(project, hub, visit):
    script_items(project, {hub.open(): plans(1), hub.open("Broken"): asks(2)})
    hub.spec()
    receipt = project.run()
    page = visit(report(project), receipt)
    expect(page.locator(".item > details > summary")).to_have_text(
        ["done #1 Totals are wrong", "deferred #2 Broken"]
    )
    expect(page.locator(".effect blockquote")).to_have_text(["Plan: fix calc.py:2.", "Which version?"])
    [row] = json.loads(page.locator("#data").text_content())["rows"]
    assert row[6] == 1


def test_with_no_runs_and_with_a_killed_one(broken, visit):
    expect(visit(report(broken)).locator("h1")).to_have_text("No run has ended here yet")
    assert broken.crash("run", broken.spec(**BY_COMMAND), die_at=6) is None
    expect(visit(report(broken)).locator(".need")).to_contain_text("was killed before it ended")


def test_no_secret_and_no_uncommitted_work_gets_in(broken):
    later, named, token = "not-a-secret-yet-1", "named-by-the-loop-2", "ghp_" + "a1" * 18
    broken.commit({"calc.py": f"# {named} {token}\n{BUGGY}"})
    broken.write({"private-plans.txt": "Sell the company.\n"})
    model = broken.script([FIX, write("notes", later), f"Fixed, with {later}."])
    broken.spec(
        model=model, verification=QUICK_CHECK, inputs={"word": "unused-input"}, handoff={"notify": "HOOK"}
    )
    broken.run(env={"HOOK": "json://127.0.0.1:0"})
    broken.write({".env": f"API_KEY={later}\n"})
    contents = everything_in(report(broken, "-o", "-", env={"HOOK": named}))
    for shown in ("+    return a + b", "[redacted:HOOK] [redacted:key]", "Fixed, with [redacted:API_KEY]."):
        assert shown in contents
    assert "Secrets are masked" in contents
    for private in (later, named, token, "private-plans", "Sell the company", "unused-input"):
        assert private not in contents


def test_a_long_diff_is_cut_and_says_so(broken):
    broken.spec(
        model=broken.script([FIX, bash("seq 100000 > long; seq 300000 > huge"), "Fixed."]),
        verification=QUICK_CHECK,
    )
    broken.run()
    contents = everything_in(report(broken, "-o", "-"))
    assert "b/huge differ" in contents
    assert "These are the first 100,000 of" in contents
    assert ("+9999\\n" in contents, "+99999\\n" in contents) == (True, False)


def test_it_overwrites_only_an_earlier_report_or_what_it_is_told_to(broken):
    before, usual = broken.checkout_state(), broken.root / USUAL
    assert report(broken) == report(broken) == usual.as_uri()
    assert (broken.checkout_state(), broken.git("status", "--porcelain")) == (before, "")

    usual.write_text("Mine.")
    refused = broken.loopctl("report")
    assert (refused.returncode, "not an earlier report" in refused.stderr, usual.read_text()) == (
        1,
        True,
        "Mine.",
    )
    report(broken, "-o", USUAL)
    assert "Content-Security-Policy" in usual.read_text()

    usual.unlink()
    usual.symlink_to(broken.home / "elsewhere")
    assert "link" in broken.loopctl("report").stderr
    assert not (broken.home / "elsewhere").exists()
    assert "Cannot write" in broken.loopctl("report", "-o", "no/such/folder.html").stderr


def test_a_fresh_clone_reports_on_a_shared_record(broken):
    broken.spec(**BY_COMMAND | {"verification": [*QUICK_CHECK, {"human": "Ship it?"}]})
    origin = Origin(broken)
    waiting = broken.run(*REMOTE)
    contents = everything_in(report(origin.clone(), "-o", "-", *REMOTE))
    assert f'"command":"loopctl approve {waiting["run"]} --remote origin"' in contents
    assert "+    return a + b" in contents


def test_a_run_whose_work_and_loop_file_are_gone_is_still_there(broken, visit):
    receipt = broken.run(spec=broken.spec(**BY_COMMAND))
    (broken.root / "fix.yaml").unlink()
    broken.git("branch", "-D", receipt["branch"])
    broken.git("gc", "-q", "--prune=now")
    page = visit(report(broken), receipt)
    expect(page.locator("#run")).to_contain_text(f"This clone lacks the work. Fetch {receipt['branch']}.")

"""`items: feeds`, through the loop that ships with it."""

import json
import re
from types import SimpleNamespace

import pytest

from tests.scenes_plugs import RELEVANT, atom, days_ago, newsroom, proposes_every_entry
from tests.support.model_server import Failure, call, verdict
from tests.support.project import ROOT


@pytest.fixture
def night(project, server, request):
    site, arguments = newsroom(project, request)
    project.env["TEST_PRELOAD"] = "feedparser"
    shipped = (ROOT / "loops/research-digest.yaml").read_text()
    project.write({"digest.yaml": shipped.replace("[arxiv.org,", f'["{site.host}",')})

    def run(*more):
        return project.run(*arguments, *more, spec="digest.yaml")

    def proposed(receipt):
        (item,) = receipt["items"]
        text = project.git("show", f"{item['branch']}:research/{item['id']}.md")
        return sorted(re.findall(f"Source: {site.url}(.*)", text))

    return SimpleNamespace(site=site, run=run, proposed=proposed, arguments=arguments)


def test_three_nights_propose_nothing_twice(night, server):
    paper = f"{night.site.url}/abs/2701.00001v1"
    server.answers(checker=lambda request: verdict() if request.step else call("web_fetch", url=paper))
    assert night.run("--observe")["outcome"] == "done"
    assert night.site.posts == []

    first = night.run()
    assert night.proposed(first) == ["/abs/2701.00001v1", "/acme/agents"]
    assert f"created:%3E={days_ago(7)[:10]}" in "".join(night.site.visits)
    assert RELEVANT in server.heard_by("checker")[-1].last
    assert "sourdough" not in server.heard_by("maker")[-1].text
    ranker = next(each for each in first["spending"] if each["role"] == "ranker")
    assert ranker["cost_usd"] == pytest.approx(ranker["tokens"]["input"] * 0.02 / 1e6) != 0

    asked = len(server.requests)
    assert night.run()["outcome"] == "no_change"
    assert len(server.requests) == asked

    atom(night.site, [("2701.00001v2", RELEVANT, 1), ("2701.00004v1", RELEVANT, 0)])
    assert night.proposed(night.run()) == ["/abs/2701.00004v1"]
    assert [paper in json.loads(post)["message"] for post in night.site.posts] == [True, False]


def test_a_source_that_was_not_offered_is_refused(night, server):
    def invents_a_source(request):
        file = re.search(r"research/[\w-]+\.md", request.text)[0]
        text = "## Try this\n\nSource: https://example.com/invented\n"
        return "Done." if request.step else call("write_file", path=file, content=text)

    server.answers(maker=invents_a_source)
    receipt = night.run("--max-turns", "1")
    assert (receipt["breaker"], night.site.posts, server.heard_by("checker")) == ("max_turns", [], [])


def test_a_failed_night_loses_no_entry_and_resuming_it_later_repeats_none(night, project, server):
    server.answers(maker=[Failure(400)])
    failed = night.run()
    server.answers(maker=proposes_every_entry)
    atom(night.site, [("2701.00001v1", RELEVANT, 2), ("2701.00004v1", RELEVANT, 0)])
    assert len(night.proposed(night.run())) == 3
    embedded = len(server.embedded)
    assert project.receipt("resume", failed["run"])["outcome"] == "no_change"
    assert (len(night.site.posts), len(server.embedded)) == (1, embedded)


def test_embeddings_are_not_bought_beyond_the_budget(night, server):
    atom(night.site, [(str(number), "word " * 300, 1) for number in range(200)])
    receipt = night.run("--max-cost-usd", "0.003")
    assert (receipt["breaker"], server.requests) == ("max_cost_usd", [])
    assert (len(server.embedded), receipt["cost_usd"] <= 0.003) == (2, True)


@pytest.mark.parametrize(("status", "said"), [(503, "answered HTTP 503"), (200, "is not RSS, Atom")])
def test_a_broken_feed_is_never_nothing_new(night, status, said):
    night.site.serve("/papers", "<html>Down for now.</html>", status=status)
    receipt = night.run()
    assert (receipt["outcome"], said in receipt["reason"]) == ("error", True)


def test_rss_in_another_encoding(night):
    item = f"<item><title>{RELEVANT} à fond</title><link>{night.site.url}/post</link></item>"
    feed = f'<?xml version="1.0" encoding="iso-8859-1"?><rss version="2.0"><channel>{item}</channel></rss>'
    night.site.serve("/papers", feed.encode("latin-1"), "text/xml")
    assert night.proposed(night.run()) == ["/acme/agents", "/post"]

"""The scene for loops/research-digest.yaml: feeds, a chat and a scripted model, all on loopback."""

import json
import re
from datetime import UTC, datetime, timedelta

from tests.support import site as sites
from tests.support.model_server import call, verdict

RELEVANT = "Verifying autonomous coding agents and keeping their cost down"


def days_ago(days):
    return f"{datetime.now(UTC) - timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}"


def atom(site, papers):
    entries = (
        f'<entry><title>{title}</title><link href="{site.serve(f"/abs/{name}", title)}"/>'
        f"<published>{days_ago(age)}</published><summary>{title}.</summary></entry>"
        for name, title, age in papers
    )
    feed = f'<feed xmlns="http://www.w3.org/2005/Atom">{"".join(entries)}</feed>'
    return site.serve("/papers", feed, "application/atom+xml")


def proposes_every_entry(request):
    file = re.search(r"research/[\w-]+\.md", request.text)[0]
    links = re.findall(r'"link": "(.*?)"', request.text)
    proposals = "".join(f"## Try this\n\nIt would help.\n\nSource: {link}\n\n" for link in links)
    return "\n".join(links) if request.step else call("write_file", path=file, content=proposals)


def newsroom(project, request):
    """Returns the site, and the arguments that point the loop at it."""
    site, server = sites.opened(request), request.getfixturevalue("server")
    project.commit({"README.md": "A tool.\n"})
    papers = [
        ("2701.00001v1", RELEVANT, 2),
        ("2701.00002v1", "Baking sourdough", 2),
        ("2601.00003v1", RELEVANT, 9),
    ]
    repository = {
        "html_url": site.serve("/acme/agents", "Agents."),
        "full_name": "acme/agents",
        "description": "Autonomous coding agents that keep verifying their work",
        "stargazers_count": 900,
        "created_at": days_ago(3),
    }
    search = site.serve("/search", json.dumps({"items": [repository]}), "application/json")
    project.env |= {"OPENAI_API_BASE": f"{server.url}/v1", "TELEGRAM_URL": f"json://{site.host}/chat"}
    server.answers(maker=proposes_every_entry, checker=[verdict()])
    inputs = [f"papers={atom(site, papers)}", f"repositories={search}?q=created:>={{since}}"]
    return site, ["--model", "openai/gpt-4o", *(word for each in inputs for word in ("--input", each))]


def research_digest(project, request):
    return newsroom(project, request)[1]

"""`web_fetch`, between two sites on loopback of which one is listed."""

import gzip
import html

import pytest
from hypothesis import given
from hypothesis import strategies as st

from loopctl.adapters.hosts import is_listed
from loopctl.adapters.markup import text_of
from tests.support import site as sites
from tests.support.model_server import KEY, Reply, call
from tests.support.project import QUICK_CHECK

PAGE = """<title>News</title><style>p {}</style><script>alert(1)</script>
<h2>Caf\xe9 &amp; more</h2><p>See   <a href="/next">the next\npage</a>.\x1b[2J</p><ul><li>One<li>Two</ul>"""


def test_it_reads_listed_hosts_as_capped_text_and_no_others(broken, server, request):
    listed, other = sites.opened(request), sites.opened(request)
    page = listed.serve("/page", PAGE.encode("latin-1"), "text/html; charset=iso-8859-1")
    secret = other.serve("/secret", "Not for the maker.")
    long = listed.serve(
        "/long", gzip.compress(b"a" * 9_000_000), "text/plain", **{"Content-Encoding": "gzip"}
    )
    expected = [
        ({"url": page}, f"News\n## Café & more\nSee the next page <{listed.url}/next>.\n- One\n- Two"),
        ({"url": listed.serve("/moved", "", status=302, Location="/page")}, f"[Redirected to {page}]\nNews"),
        ({"url": secret}, "is not on a host that may be read"),
        (
            {"url": listed.serve("/away", "", status=302, Location=secret)},
            f"redirects to {secret}, which is not",
        ),
        ({"url": f"http://{listed.host}@{other.host}/secret"}, "is not on a host"),
        ({"url": listed.serve("/loop", "", status=302, Location="/loop")}, "redirects"),
        ({"url": f"file://{broken.root}/calc.py"}, "does not start with https://"),
        ({"url": f"{page}?key={KEY}"}, "The URL holds a secret"),
        ({"url": f"{listed.url}/nowhere"}, "answered HTTP 404"),
        ({"url": listed.serve("/paper", b"%PDF", "application/pdf")}, "application/pdf, not text"),
        ({"url": long}, "more characters: pass start=20000."),
        ({"url": long, "start": 1_999_999}, "a\n[Only the first 2 MB were read.]"),
    ]
    server.answers(maker=[*(call("web_fetch", **arguments) for arguments, _ in expected), Reply("Read.")])
    tools = [{"web_fetch": [listed.host]}]
    broken.spec(model=server.spec(), tools=tools, verification=QUICK_CHECK, budget={"max_turns": 1})
    broken.run()
    for heard, (_, said) in zip(server.requests[1:], expected, strict=True):
        assert said in heard.last
        assert len(heard.last) < 21_000
    assert other.visits == []
    assert not any(KEY in visit for visit in listed.visits)


@pytest.mark.parametrize(
    ("host", "port", "expected"),
    [
        ("Example.COM", None, True),
        ("example.com", 80, True),
        ("example.com", 22, False),
        ("www.example.com", None, False),
        ("example.com.test", None, False),
        ("a.b.example.org", 443, True),
        ("badexample.org", None, False),
        ("::1", 8080, True),
        ("::1", None, False),
    ],
)
def test_what_a_list_of_hosts_means(host, port, expected):
    assert is_listed(host, port, ["example.com", "*.example.org", "[::1]:8080"]) == expected


@given(
    st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1),
    st.lists(st.sampled_from(["<p>", "</p>", "<pre>", "</a>", "<a>", "<br/>", "</script>", "<td>", "<!x>"])),
)
def test_text_survives_any_tags_around_it(word, tags):
    assert word in text_of("".join([*tags, html.escape(word), *tags]))

"""`items: {feeds: …}`: what is new and relevant in some feeds, as one item.

An item's mark lists its entries, which is how the record keeps any of them from being offered again.
"""

import io
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from loopctl.adapters import markup, web
from loopctl.clock import Clock
from loopctl.errors import LoopctlError
from loopctl.items.source import View
from loopctl.model import Data, Effect, Item, Mark
from loopctl.record.journal import Journal
from loopctl.record.state import Handled
from loopctl.spec.plugs import Feeds
from loopctl.text import count, digest, one_line

MAX_FEED_BYTES = 20_000_000
MAX_ENTRIES = 5_000
_SUMMARY_CHARACTERS = 1_500


class Entry(Data):
    link: str
    title: str
    summary: str
    published: datetime | None

    @property
    def key(self) -> str:
        """The same under another scheme, with tracking parameters, and for a paper's next version."""
        plain = re.sub(r"^https?://(www\.)?|[?&]utm_\w+=[^&#]*", "", self.link).rstrip("/")
        return digest(re.sub(r"(/abs/\d{4}\.\d{4,5})v\d+$", r"\1", plain))[:16]


class _Gathered(Data):
    entries: list[Entry]


class FeedSource:
    def __init__(
        self,
        feeds: Feeds,
        now: datetime,
        handled: Mapping[str, Handled],
        similarities: Callable[[str, Sequence[str]], list[float]],
        journal: Journal,
        clock: Clock,
    ) -> None:
        self._feeds = feeds
        self._now = now
        self._handled = handled
        self._similarities = similarities
        self._journal = journal
        self._clock = clock

    def listing(self) -> list[Item]:
        entries = self._journal.step("gathered", _Gathered, self._gather).entries
        scores = self._similarities(self._feeds.about, [f"{each.title}\n{each.summary}" for each in entries])
        ranked = sorted(zip(scores, entries, strict=True), key=lambda pair: -pair[0])
        kept = [pair for pair in ranked[: self._feeds.top] if pair[0] >= self._feeds.min_similarity]
        waiting = {name: Item(id=name) for name, each in self._handled.items() if each.outcome == "waiting"}
        return list((waiting | {item.id: item for item in ([self._item(kept)] if kept else [])}).values())

    def view(self, item: Item) -> View:
        keys = str(item.fields["keys"]).split()
        # Only when an old run is resumed or approved.
        is_overtaken = self._offered(besides=item.id).intersection(keys)
        return View(
            item=item,
            text=json.dumps(item.fields["entries"], indent=1, ensure_ascii=False),
            mark=Mark(markers=keys),
            gone="a later run has dealt with some of its entries" if is_overtaken else None,
        )

    def reopened(self, item: Item, mark: Mark, *, awaits_reply: bool) -> str | Mark:
        return mark

    def mark_after(self, view: View, earlier: Mark, effects: list[Effect]) -> Mark:
        return view.mark

    def _offered(self, besides: str = "") -> set[str]:
        settled = (each for name, each in self._handled.items() if each.is_settled and name != besides)
        return {key for each in settled for key in each.mark.markers}

    def _gather(self) -> _Gathered:
        since = self._now - timedelta(seconds=self._feeds.since)
        offered, fresh = self._offered(), dict[str, Entry]()
        for url in self._feeds.urls:
            for entry in _read(url.replace("{since}", since.date().isoformat()), self._clock):
                if entry.key not in offered and (entry.published or since) >= since:
                    fresh.setdefault(entry.key, entry)
        if len(fresh) > MAX_ENTRIES:
            raise LoopctlError(
                f"The feeds have {len(fresh):,} new entries, and at most {MAX_ENTRIES:,} are compared. "
                "Narrow them, or shorten `since`."
            )
        return _Gathered(entries=list(fresh.values()))

    def _item(self, kept: Sequence[tuple[float, Entry]]) -> Item:
        keys = " ".join(entry.key for _, entry in kept)
        return Item(
            id=f"{self._now.date()}-{digest(keys)[:6]}",
            title=f"{count(len(kept), 'find')} on {self._now.date()}",
            fields={
                "entries": [e.model_dump(mode="json") | {"similarity": round(score, 3)} for score, e in kept],
                "links": "\n".join(entry.link for _, entry in kept),
                "keys": keys,
            },
        )


def _read(url: str, clock: Clock) -> list[Entry]:
    page = web.fetch(url, None, MAX_FEED_BYTES, clock)
    if not page.is_whole:
        raise LoopctlError(f"The feed {one_line(url)} is over {MAX_FEED_BYTES // 1_000_000} MB.")
    try:
        entries = list(_repositories(page) if page.text.lstrip().startswith("{") else _posts(page))
    except (ValueError, LookupError, TypeError):
        raise LoopctlError(f"{one_line(url)} is not RSS, Atom or a GitHub repository search.") from None
    return [entry for entry in entries if entry.link.startswith(("http://", "https://"))]


def _repositories(page: web.Page) -> Iterable[Entry]:
    for found in json.loads(page.text)["items"]:
        about = f"{found['description'] or ''} ({found['stargazers_count']} stars)"
        created = datetime.fromisoformat(found["created_at"]).astimezone(UTC)
        yield _entry(found["html_url"], found["full_name"], about, created)


def _posts(page: web.Page) -> Iterable[Entry]:
    import feedparser

    # As a stream: given text, it would take it for a URL or a file name to open.
    headers = {"content-location": page.url, "content-type": f"application/xml; charset={page.charset or ''}"}
    feed = feedparser.parse(io.BytesIO(page.content), response_headers=headers)
    if not feed.get("version"):
        raise ValueError
    for post in feed.entries:
        when = post.get("published_parsed") or (post["updated_parsed"] if "updated" in post else None)
        published = datetime(*when[:6]).replace(tzinfo=UTC) if when else None
        summary = markup.text_of(post.get("summary", ""))
        yield _entry(post.get("link", ""), post.get("title", ""), summary, published)


def _entry(link: str, title: str, summary: str, published: datetime | None) -> Entry:
    return Entry(
        link=one_line(link, 2000).replace(" ", "%20"),
        title=one_line(title, 300),
        summary=one_line(summary, _SUMMARY_CHARACTERS),
        published=published,
    )

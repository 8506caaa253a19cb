"""Headless Chromium, for pages on disk."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

NO_NETWORK = "--host-resolver-rules=MAP * ~NOTFOUND"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True}


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[NO_NETWORK])


def watched_page(browser, **options):
    """A new page, and a list of what it should never do: raise, log, open a dialog or load anything more."""
    page, faults = browser.new_page(offline=True, **options), []
    page.set_default_timeout(20_000)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", lambda message: faults.append(message.text))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
    return page, faults

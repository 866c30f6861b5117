"""A real browser for the tests."""

import contextlib
import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]


@contextlib.contextmanager
def chromium():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        pytest.skip("chromium is absent; install it, or name it with CHROMIUM=")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield browser
        browser.close()


class Report:
    """A report, opened with the network off. Leaving it checks that it needed nothing and that nothing went wrong."""

    def __init__(self, browser, path, width=1280):
        self.page = browser.new_context(offline=True, viewport={"width": width, "height": 900}).new_page()
        self.page.set_default_timeout(120_000)
        self.faults = []
        self.page.on("request", lambda of: of.url.startswith((path.as_uri(), "data:")) or self.faults.append(of.url))
        self.page.on("console", lambda message: self.faults.append(message.text))
        self.page.on("pageerror", self.faults.append)
        self.page.on("dialog", lambda dialog: (self.faults.append("a dialog opened"), dialog.dismiss()))
        self.page.goto(path.as_uri())

    def __enter__(self):
        return self

    def __exit__(self, error, *_):
        if not error:
            assert self.page.evaluate("[...document.images].filter(image => !image.naturalWidth).length") == 0
            assert self.page.evaluate("document.documentElement.scrollWidth <= innerWidth")
            assert self.faults == []
        self.page.context.close()

    @property
    def sections(self):
        return self.page.eval_on_selector_all("section", "all => all.map(one => one.id)")

    def text(self, selector="main"):
        return " ".join(self.page.inner_text(selector).split())

    def texts(self, selector):
        return self.page.locator(selector).all_text_contents()

    def facts(self, within):
        return dict(zip(self.texts(f"{within} dt"), self.texts(f"{within} dd"), strict=True))

    def rows(self, within):
        """Of the first table there, each as a dict by heading."""
        cells = self.page.locator(f"{within} table").first.evaluate(
            "table => [...table.rows].map(row => [...row.cells].map(cell => cell.textContent))"
        )
        return [dict(zip(cells[0], row, strict=True)) for row in cells[1:]]

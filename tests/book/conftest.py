"""The built book in a real browser, served from a folder of a plain static host."""

import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from pages import SITE, SMALL_PHONE
from playwright.sync_api import sync_playwright

BROWSERS = ["chromium", "chromium-browser", "google-chrome"]
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)


@pytest.fixture(scope="session")
def site():
    if not SITE.exists():
        pytest.skip("the site is not built: run `make book` first")
    return SITE


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def end_headers(self):
        """Let a tab keep the theme's scripts, compiled, from page to page."""
        self.send_header("Cache-Control", "max-age=3600")
        super().end_headers()


@pytest.fixture(scope="module")
def home(site):
    """Serve the site under a sub-path, so that an absolute link would break."""
    handler = partial(QuietHandler, directory=site.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/{site.name}/"
        server.shutdown()


@pytest.fixture(scope="module")
def browser():
    if not CHROMIUM:
        pytest.skip(f"no browser on PATH: install one of {BROWSERS}")
    no_names = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
    with sync_playwright() as playwright:
        options = {"executable_path": CHROMIUM, "args": [no_names, "--disable-gpu"]}
        with playwright.chromium.launch(**options) as chromium:
            yield chromium


def watch(page, home):
    """Return a list that gathers script errors, missing files and stray requests.

    It only listens, since intercepting requests would turn off the browser's cache.
    """
    faults = []

    def check_request(request):
        if not request.url.startswith((home, "data:")):
            faults.append(f"fetches {request.url}")

    def check_response(response):
        if response.url.startswith(home) and response.status >= 400:
            faults.append(f"misses {response.url}")

    page.on("request", check_request)
    page.on("response", check_response)
    page.on("pageerror", lambda error: faults.append(f"throws {error}"))
    return faults


@pytest.fixture(scope="module")
def phone(browser, home):
    """One tab for all the pages, since a new one costs more than a page does."""
    page = browser.new_page(viewport=SMALL_PHONE, has_touch=True)
    return page, watch(page, home)


@pytest.fixture
def page(phone):
    page, faults = phone
    faults.clear()
    page.set_viewport_size(SMALL_PHONE)
    yield page
    assert not faults


@pytest.fixture
def page_without_scripts(browser, home):
    page = browser.new_page(viewport=SMALL_PHONE, java_script_enabled=False)
    faults = watch(page, home)
    yield page
    page.close()
    assert not faults

import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from playwright.sync_api import Error, expect, sync_playwright

from tests.stack.installation import Installation


@pytest.fixture(scope="session")
def running(tmp_path_factory):
    with Installation(tmp_path_factory.mktemp("home") / "with a space") as installation:
        yield installation.up("--demo")


@pytest.fixture(scope="session")
def api(running):
    with running.api() as client:
        yield client


@pytest.fixture(scope="module")
def browser():
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        # Playwright runs an event loop in this thread, which Django takes for async code.
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "1")
        on_path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
        try:
            launched = playwright.chromium.launch(executable_path=on_path)
        except Error:
            if os.environ.get("CI"):
                raise
            pytest.skip("No browser. Put Chromium on PATH, or run `.venv/bin/playwright install chromium`.")
        expect.set_options(timeout=30_000)
        yield launched
        launched.close()


@pytest.fixture
def page(browser, running):
    """Signed in, at the demo's overview. Any error in the console, or request to another origin, fails the test."""
    faults = []
    with browser.new_context(base_url=running.url) as context:
        page = context.new_page()
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: request.url.startswith(running.url) or faults.append(request.url))
        page.goto(running.run("login").stdout.strip())
        page.goto("/s/demo/")
        yield page
    assert [fault for fault in faults if not re.search("(status of|Code) 401", fault)] == []


@pytest.fixture
def open_folder():
    """Unlike pytest's own folders, one that `nobody` can reach when the tests run as root."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        yield folder

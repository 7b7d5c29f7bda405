"""Chromium is found on PATH, or in GAPS_CHROMIUM. `make test-web` runs the tests that need it."""

import pytest
from browsing import PATIENCE_MS, find_browser, serving, visit
from playwright.sync_api import expect, sync_playwright


@pytest.fixture(scope="session")
def address():
    with serving("--port 0 --ranks 5 --redeals 1 --deal 0 --agent ppo") as address:
        yield address


@pytest.fixture(scope="session")
def browser():
    path = find_browser("GAPS_CHROMIUM", "chromium")
    flags = ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture
def context(browser, request):
    errors, options = [], getattr(request, "param", {})
    with browser.new_context(reduced_motion="reduce", **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("weberror", lambda error: errors.append(error.error))
        yield context
    assert not errors


@pytest.fixture
def page(context, address):
    return visit(context, address)

import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.support.programs import search_path, unavailable


@pytest.fixture(scope="module")
def browser():
    # Of a module alone: while Playwright is open, its event loop keeps asyncio tests from running.
    chromium = shutil.which("chromium", path=search_path())
    if chromium is None:
        unavailable("chromium is not installed; docs/development.md says how to get it")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)

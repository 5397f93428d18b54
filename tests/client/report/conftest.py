from pathlib import Path

import pytest

LAYOUT_PROBLEMS = Path(__file__).with_name("layout.js").read_text()


@pytest.fixture
def inspect(browser):
    """Opens a folder's report. Gives the page, and all that is wrong at 1,280 and at 800 px."""
    context = browser.new_context(offline=True)

    def open_report(folder):
        page, address, problems = context.new_page(), (folder / "report.html").as_uri(), []

        def on_request(request):
            if request.url != address and not request.url.startswith("data:"):
                problems.append(f"request: {request.url}")

        page.on("request", on_request)
        page.on("console", lambda message: problems.append(f"console: {message.text}"))
        page.on("pageerror", lambda error: problems.append(f"error: {error}"))
        page.goto(address)
        for width in 1280, 800:
            page.set_viewport_size({"width": width, "height": 900})
            problems += [f"{width} px: {problem}" for problem in page.evaluate(LAYOUT_PROBLEMS)]
        return page, problems

    yield open_report
    context.close()


@pytest.fixture
def read(inspect):
    """Opens a folder's report, which must have nothing wrong."""

    def open_sound_report(folder):
        page, problems = inspect(folder)
        assert problems == []
        return page

    return open_sound_report

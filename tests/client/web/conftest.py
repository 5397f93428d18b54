import pytest

from tests.support.platform import GATED_PLUGIN, Platform
from tests.support.web import Web


@pytest.fixture(scope="module")
def platform():
    """It has no tokens, and takes files of up to 1 MiB."""
    with Platform(
        schedulers=[{"plugin": GATED_PLUGIN, "all_policies": True}], gateway={"max_upload_mib": 1}
    ) as platform:
        yield platform


@pytest.fixture(scope="module")
def web(platform):
    with Web(platform.gateway.address) as web:
        yield web
        assert "Traceback" not in web.log()


@pytest.fixture
def page(browser):
    """Its `problems` are the console's messages, scripts' errors, dialogs and foreign requests."""
    context = browser.new_context(viewport={"width": 1280, "height": 900})
    context.set_default_timeout(240_000)
    page = context.new_page()
    page.problems = problems = []

    def on_request(request):
        if not request.url.startswith(("http://127.0.0.1:", "data:")):
            problems.append(f"request: {request.url}")

    def on_dialog(dialog):
        problems.append(f"dialog: {dialog.type}")
        dialog.accept()

    page.on("request", on_request)
    page.on("dialog", on_dialog)
    page.on("console", lambda message: problems.append(f"console: {message.text}"))
    page.on("pageerror", lambda error: problems.append(f"error: {error}"))
    yield page
    context.close()

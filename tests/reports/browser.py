"""Headless Chromium. A test also fails on a console error, a dialog, or a request to anywhere but its own page."""

import shutil
from pathlib import Path
from threading import Thread

import pytest
import uvicorn
from playwright.sync_api import expect, sync_playwright

from scoregate.commands.view import listening
from scoregate.commands.view.routes import application
from scoregate.commands.view.runs import OpenRuns
from scoregate.core.store.store import Store


# For the module and no longer: Playwright keeps an event loop running in this thread.
@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield chromium
        chromium.close()


@pytest.fixture
def browse(browser):
    """Opens an address. The page may ask only for addresses that start with `within`."""
    pages, trouble = [], []

    def opened(address, within, **options):
        pages.append(page := browser.new_page(**options))
        page.on("console", lambda message: message.type in ("error", "warning") and trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda request: request.url.startswith(within) or trouble.append(request.url))
        page.goto(address)
        return page

    yield opened
    for page in pages:
        page.close()
    assert trouble == []


@pytest.fixture
def visit(browse, tmp_path):
    """Opens a run's page, or some HTML, from a file."""

    def opened(source, **options):
        file = tmp_path / "page.html" if isinstance(source, str) else Path(source.location, "report.html")
        if isinstance(source, str):
            file.write_text(source, "utf-8")
        return browse(file.as_uri(), file.as_uri(), offline=True, **options)

    return opened


@pytest.fixture
def serve():
    """Starts the viewer on a run's store, and returns its address and the path of the run's page."""
    servers = []

    def started(run):
        runs, listener = OpenRuns(Store.of_run(run.location, None)), listening(0)
        servers.append(server := uvicorn.Server(uvicorn.Config(application(runs), log_level="error", ws="none")))
        Thread(target=server.run, args=([listener],), daemon=True).start()
        return f"http://127.0.0.1:{listener.getsockname()[1]}", runs.add(run.location)

    yield started
    for server in servers:
        server.should_exit = True


@pytest.fixture
def view(serve, browse):
    """Opens a run's page in the viewer, or another `path` of it."""

    def opened(run, path=None, **options):
        origin, of_the_run = serve(run)
        return browse(origin + (path or of_the_run), f"{origin}/", **options)

    return opened


@pytest.fixture(params=["visit", "view"], ids=["page", "viewer"])
def explore(request):
    return request.getfixturevalue(request.param)


def listed(page):
    """The ids of the cases, once the list has followed the controls and the address."""
    page.evaluate("new Promise(requestAnimationFrame)")
    expect(page.locator("#list")).to_have_attribute("aria-busy", "false")
    return page.locator(".case > summary code").all_text_contents()


def opened_case(page, index=0):
    listed(page)
    page.locator(".case > summary").nth(index).click()
    page.locator(".case[open] .dossier").wait_for()
    return page.locator(".case[open] .dossier")

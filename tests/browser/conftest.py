import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.browser.visitor import Visitor
from tests.support import launch_chromium, serving


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture(scope="package")
def clinic(dataset, tmp_path_factory):
    """A server on the labelled phantoms, plus one broken file."""
    root = tmp_path_factory.mktemp("clinic")
    data = shutil.copytree(dataset, root / "clinic")
    (data / "zz-broken.jpg").write_bytes(b"")
    with serving(root / "home", "--data", data) as server:
        server.data, server.datasets = data, [data, dataset]
        yield server


@pytest.fixture
def visit(browser):
    """Opens addresses, each in a browser of its own. None may crash or call another machine."""
    visitors = []

    def open_address(address, **options):
        visitors.append(Visitor(browser, address, **options))
        return visitors[-1]

    yield open_address
    for visitor in visitors:
        crashes = visitor.page.get_by_test_id("stException").count()
        visitor.page.context.close()
        assert (crashes, visitor.errors, visitor.outside_requests) == (0, [], [])

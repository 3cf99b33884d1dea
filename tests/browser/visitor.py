"""A person at a browser."""

import re
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from playwright.sync_api import expect

expect.set_options(timeout=60_000)


class Visitor:
    def __init__(self, browser, address, context=None, **options):
        if not context:
            context = browser.new_context(**{"viewport": {"width": 1400, "height": 1300}} | options)
            context.add_init_script(path=Path(__file__).with_name("connection.js"))
        self.page = page = context.new_page()
        self.errors, self.outside_requests, self.sent = [], [], []
        own = re.compile(rf"data:|blob:|file:|\w+://{re.escape(urlsplit(address).netloc)}/")
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda r: own.match(r.url) or self.outside_requests.append(r.url))
        page.on("console", lambda m: "Security Policy" in m.text and self.errors.append(m.text))
        page.on("websocket", lambda socket: socket.on("framesent", lambda f: self.sent.append(f)))
        page.goto(address)

    def tab(self, address):
        """Another tab of the same browser."""
        return Visitor(None, address, self.page.context)

    @property
    def settings(self):
        return dict(parse_qsl(urlsplit(self.page.url).query))

    def settle(self):
        """Wait until the page has stopped changing."""
        self.page.wait_for_function(
            """() => {
              const busy = window.underWay || window.unanswered
                || !document.querySelector('[data-test-script-state=notRunning] .brand');
              window.busyAt = busy || !window.busyAt ? Date.now() : window.busyAt;
              return Date.now() - window.busyAt > 300 && !(window.busyAt = 0);
            }""",
            polling=30,
        )
        return self

    def sees(self, text):
        expect(self.page.get_by_text(text).locator("visible=true").first).to_be_visible()

    def text(self):
        return self.settle().page.get_by_test_id("stMain").inner_text()

    def click(self, text):
        self.page.get_by_text(text, exact=True).locator("visible=true").first.click()
        self.settle()

    def go(self, page):
        self.page.get_by_role("link", name=page).click()
        self.settle()

    def choose(self, label, option):
        box = self.settle().page.get_by_role("combobox", name=re.compile(f"{label}$"))
        box.scroll_into_view_if_needed()  # scrolling would close an open list
        self.settle()
        box.click()
        self.page.get_by_role("option", name=option, exact=True).click()
        self.settle()

    def type(self, label, text):
        field = self.page.get_by_label(label, exact=True)
        field.fill(text)
        field.press("Enter")
        self.settle()

    def pictures(self):
        """The viewer's canvases, once every map is final."""
        expect(self.page.locator(".viewer[data-pending=false]")).to_be_visible()
        return self.settle().page.locator("canvas.picture")

    def drag(self, target, *points):
        """Through points given as shares of an element's width and height."""
        target.scroll_into_view_if_needed()
        box, mouse = target.bounding_box(), self.page.mouse
        for i, (x, y) in enumerate(points):
            mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=4)
            if i == 0:
                mouse.down()
        mouse.up()

    def dab(self, points):
        """Click on the first picture, without waiting for the server."""
        picture = self.pictures().first
        picture.scroll_into_view_if_needed()
        box = picture.bounding_box()
        for x, y in points:
            # Clear of the picture's Save button.
            self.page.mouse.click(
                box["x"] + x * box["width"], box["y"] + (0.2 + 0.7 * y) * box["height"]
            )
            self.page.wait_for_timeout(150)

    def probabilities(self, model="ect-bofm"):
        bars = self.settle().page.locator(f".answer[data-model={model}] .bar i")
        return [
            width / 100 for width in bars.evaluate_all("b => b.map(i => parseFloat(i.style.width))")
        ]

    def download(self, button):
        with self.page.expect_download() as started:
            button.click()
        return started.value.path()

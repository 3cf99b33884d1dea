"""A seeded random walk over every page and control, which knows what must not be lost.

For a long one: WALK_SEED=7 WALK_STEPS=400 pytest -s tests/browser/test_walk.py
"""

import random
import re
from pathlib import Path
from urllib.parse import urlsplit

from playwright.sync_api import expect

from engine.review import Sketch
from engine.store.notes import Notes

PAGES = ("Browse", "Compare", "Masking", "Fidelity", "Results", "Notes", "Present", "Data")
NAMES = ("Ann", "ann", "Ben Ó", "BEN ó")
# These leave the machine or the page, take minutes, or lose things on purpose.
LEFT_ALONE = re.compile(
    "Accept and download|Full screen|Fullscreen|Upload|CSV|LaTeX|Export|Download|Forget|^Save$|Help"
    "|Occlusion|Integrated|SmoothGrad|Select all|^Open$"
)
CONTROL = ":is(button, [role=combobox], [type=range], [data-testid=stCheckbox] label)"
IN_TOP_BAR = f".st-key-masthead {CONTROL}"
IN_PAGE = f"[data-testid=stMain] {CONTROL}:not(.st-key-masthead *)"
ELSEWHERE = "form, .modebar, [data-testid=stElementToolbar], [data-testid=stSelectbox] button"
DESCRIBE = """(controls, elsewhere) => controls.map(c =>
  c.closest(elsewhere) || c.disabled || !c.checkVisibility() ? '' : c.ariaLabel || c.innerText)"""
PRESS = """targets => targets.slice(0, 1).forEach(target => {
  target.dispatchEvent(new PointerEvent('pointerdown', { bubbles: true, composed: true }));
  target.click();
})"""


class Walk:
    def __init__(self, visitor, server, seed):
        self.tabs, self.me, self.server = [visitor.settle()], visitor, server
        self.random, self.count, self.name = random.Random(seed), 0, ""
        self.saved, self.drafts = {}, {}  # comments, by reviewer and topic, and by topic

    def run(self, steps):
        # So that even a short walk meets every page, with work that it could lose.
        self.step(self.rename)
        for page in self.random.sample(PAGES, len(PAGES)):
            self.step(lambda page=page: self.turn_to(page))
            if self.write in self.moves():
                self.step(self.write)
        for _ in range(steps):
            moves = self.moves()
            self.step(self.random.choices(list(moves), list(moves.values()))[0])

    def moves(self):
        page = self.me.page
        weights = {
            self.use_a_control: 14 * bool(self.controls(IN_PAGE)),
            self.use_the_top_bar: 1.5,
            self.turn_to: 5,
            self.hurry: 3,
            self.reload: 1,
            self.other_tab: 1,
            self.set_lag: 1,
            self.rename: 1 if self.name else 6,
            self.write: 8 * page.get_by_label("Comment").count(),
            self.paint: 8 * ("/masking" in page.url),
            self.click_a_chart: 5 * bool(page.locator(".js-plotly-plot .point").count()),
            self.bring_images: 10 * page.get_by_label("Folder or zip").count(),
        }
        return {move: weight for move, weight in weights.items() if weight}

    def step(self, move):
        self.count += 1
        me, before = self.me, self.view()
        entries = me.page.evaluate("navigation.currentEntry.index")
        print(self.count, move.__name__, me.page.url[:200], flush=True)
        move()
        self.check()
        if me is self.me and before[0] != self.view()[0]:
            added = me.page.evaluate("navigation.currentEntry.index") - entries
            # The browser keeps fifty entries. Some moves are several actions.
            several = move in (self.paint, self.hurry)
            assert added == 1 or entries >= 49 or several, f"{added} entries for a step"
            if (
                added == 1
                and not several
                and move not in (self.write, self.rename)
                and self.chance(0.3)
            ):
                self.back_and_forth(before)

    def chance(self, share):
        return self.random.random() < share

    def view(self):
        """The address, and what the page shows of it."""
        page = self.me.settle().page
        address = (
            urlsplit(page.url).path,
            {k: v for k, v in self.me.settings.items() if k != "view"},
        )
        shown = page.locator(".case-title h2, .st-key-cases .tile b, figcaption").all_inner_texts()
        lists = page.locator("[data-testid=stMain] [data-testid=stSelectbox] input")
        return address, shown, lists.evaluate_all("boxes => boxes.map(box => box.value)")

    def back_and_forth(self, before):
        print("  back and forth")
        after = self.view()
        for move, expected in ((self.me.page.go_back, before), (self.me.page.go_forward, after)):
            move()
            self.check()
            self.expect_view(expected)

    def expect_view(self, expected):
        # On a busy machine a picture can follow its page by a moment.
        for _ in range(10):
            if (found := self.view()) == expected:
                return
        raise AssertionError(f"expected {expected}\nbut found {found}")

    def check(self):
        page = self.me.settle().page
        errors = page.locator("[data-testid=stException], [data-testid=stAlertContentError]")
        assert (errors.all_inner_texts(), self.me.errors) == ([], [])
        expect(page.get_by_label("Reviewer", exact=True)).to_have_value(self.name)
        if page.get_by_label("Comment").count():
            topic = self.topic()
            expected = self.drafts.get(topic, self.saved.get((self.name.lower(), topic), ""))
            expect(page.get_by_label("Comment")).to_have_value(expected)
        notes = Notes(self.server.home / "notes.sqlite").latest()
        stored = {(note.reviewer.lower(), (False, *note.topic)): note.text for note in notes}
        for (reviewer, topic), text in self.saved.items():
            assert topic[0] or stored[reviewer, topic] == text

    def topic(self):
        about = self.me.page.get_by_label("Comment").evaluate("box => box.form.about")
        return about["private"], *about["topic"]

    def turn_to(self, page=None):
        self.me.go(page or self.random.choice([*PAGES, "Compare", "Compare", "Masking", "Browse"]))

    def hurry(self):
        """Several clicks on a slow connection, none of which waits for its answer."""
        page = self.me.page
        page.evaluate("window.lag = 300")
        for _ in range(3):
            name = self.random.choice(PAGES)
            targets = [page.get_by_role("link", name=name), page.get_by_label("Next case")]
            targets += [page.locator(".tile").first, page.get_by_text("Draw a region")]
            # Pressed in the page itself, since the target may be gone a moment later.
            present = [target for target in targets if target.count()]
            target = self.random.choice(present)
            print("  ", name if target is targets[0] else "within the page")
            target.evaluate_all(PRESS)
            page.wait_for_timeout(self.random.choice([30, 200, 500]))
        if self.chance(0.3) and page.evaluate("navigation.currentEntry.index") > 1:
            print("   Back")
            page.evaluate("history.back()")
        self.me.settle().page.evaluate("window.lag = 0")

    def controls(self, selector):
        """Those that can be used, with their labels."""
        found = self.me.page.locator(selector)
        labels = found.evaluate_all(DESCRIBE, ELSEWHERE)
        usable = [i for i, label in enumerate(labels) if label and not LEFT_ALONE.search(label)]
        tiles = [i for i in usable if "\n" in labels[i]]  # all of them would crowd out the rest
        return [(found.nth(i), labels[i]) for i in usable if i not in tiles[4:]]

    def use_the_top_bar(self):
        self.use_a_control(IN_TOP_BAR)

    def use_a_control(self, among=IN_PAGE):
        control, label = self.random.choice(self.controls(among))
        print("  ", label[:60].replace("\n", " "))
        if control.get_attribute("type") == "range":
            control.press(self.random.choice(["ArrowLeft", "ArrowRight", "PageUp", "PageDown"]))
        elif control.get_attribute("role") == "combobox":
            self.pick(control, label)
        else:
            control.click()
        if self.me.settle().page.get_by_test_id("stPopoverBody").is_visible():
            self.use_the_popover()

    def use_the_popover(self):
        page = self.me.page
        boxes = page.get_by_test_id("stPopoverBody").get_by_role("combobox").all()
        if boxes:
            self.pick(self.random.choice(boxes), "")
        self.me.settle().page.locator(".brand").click()
        expect(page.get_by_test_id("stPopoverBody")).to_be_hidden()

    def pick(self, box, label):
        page = self.me.page
        box.scroll_into_view_if_needed()  # scrolling would close an open list
        self.me.settle()
        box.click()
        if "Pinned to" in label:
            page.keyboard.type(self.random.choice(["Friday", "Hard cases"]))
        expect(page.get_by_role("listbox")).to_be_visible()
        options = page.get_by_role("option").filter(has_not_text=LEFT_ALONE).all()
        if options:
            option = self.random.choice(options)
            print("   →", option.inner_text())
            option.click()
        if self.me.settle().page.get_by_role("listbox").is_visible():
            page.keyboard.press("Escape")

    def click_a_chart(self):
        if (area := self.me.page.locator(".st-key-map .nsewdrag")).count():
            self.me.drag(area, *((self.random.random(), self.random.random()) for _ in range(4)))
            return
        matrix = self.me.page.locator(".js-plotly-plot:has(.heatmaplayer)")
        if cells := matrix.locator(".textpoint").all():
            cell = self.random.choice(cells)
            count = int(cell.text_content())
            opens = "Click a cell" in self.me.text()
            cell.scroll_into_view_if_needed()
            cell.click(force=True)
            if opens:
                self.me.sees(re.compile(f"^{count:,} cases?$"))

    def reload(self):
        before = self.view()
        self.me.page.reload()
        self.expect_view(before)

    def other_tab(self):
        if len(self.tabs) == 1:
            self.tabs.append(self.me.tab(self.me.page.url))
        self.me = self.tabs[self.tabs[0] is self.me]
        address = self.view()[0]
        # A tab learns of the other's work when it is next drawn, and must stay where it was.
        self.me.page.locator(".brand").click()
        self.me.page.keyboard.press("r")
        assert self.view()[0][1].get("source") == address[1].get("source")

    def set_lag(self):
        self.me.page.evaluate("lag => window.lag = lag", self.random.choice([0, 150, 400]))

    def rename(self):
        self.name = self.random.choice(NAMES)
        self.me.type("Reviewer", self.name)

    def write(self):
        page, topic, text = self.me.page, self.topic(), f"comment {self.count}"
        own = self.name.lower(), topic
        page.get_by_label("Comment").fill(text)
        self.drafts[topic] = text
        page.get_by_label(self.random.choice(["agree", "plausible", "ink"]), exact=True).click()
        ending = self.random.choice(["Save note"] * 3 + ["Discard changes", "Withdraw note", ""])
        print("  ", ending)
        if ending == "Save note":
            page.get_by_role("button", name=ending).click()
            if self.name:
                self.saved[own] = self.drafts.pop(topic)
        elif ending == "Discard changes":
            page.get_by_role("button", name=ending).click()
            del self.drafts[topic]
        elif ending and own in self.saved:
            page.get_by_role("button", name=ending).click()
            del self.saved[own]
        # Half the time, move on without waiting for the server.
        if self.chance(0.5) and page.get_by_label("Next case").is_enabled():
            page.get_by_label("Next case").click()

    def paint(self):
        self.me.click("Mask by hand")
        if not self.me.page.get_by_role("button", name="Undo").count():
            return  # no case, or none that may be shown
        before = Sketch(self.me.settings.get("mask", "")).shapes
        self.me.dab([(self.random.random(), self.random.random()) for _ in range(3)])
        after = Sketch(self.me.settle().settings["mask"]).shapes
        assert after[:-3] == before

    def bring_images(self):
        if self.chance(0.4):
            self.me.type("Folder or zip", str(self.random.choice(self.server.datasets)))
            return
        folder = Path(self.random.choice(self.server.datasets))
        photo = self.random.choice(
            [path for path in sorted(folder.glob("*.jpg")) if path.stat().st_size]
        )
        self.me.page.keyboard.press("Shift")  # a person would have clicked to choose the file
        self.me.page.locator("input[type=file]").set_input_files(photo)
        self.me.page.wait_for_url(re.compile("/compare.*source=uploads"))

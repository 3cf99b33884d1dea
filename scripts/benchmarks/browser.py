"""The dashboard in Chromium, on ISIC 2018 beside the checkout."""

import os
import re
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pandas as pd
import psutil
from playwright.sync_api import sync_playwright

import engine
from engine.store.workspace import Workspace
from scripts.benchmarks.timing import Row
from tests.browser.visitor import Visitor
from tests.support import REAL, launch_chromium, serving

DATA = REAL / "isic2018"
STEPS = 9
# From the next release of a pointer or key until the frame in which an element has changed.
_STOPWATCH = """selector => {
  const roots = () => [...document.querySelectorAll('.stBidiComponent *')].map(e => e.shadowRoot);
  const read = () => [document, ...roots()].flatMap(r => [...r?.querySelectorAll(selector) ?? []])
    .map(e => e.dataset.case ?? e.outerHTML).join();
  const before = read();
  window.elapsed = new Promise(done => {
    let start = null;
    const begin = () => (start ??= performance.now());
    for (const type of ['pointerup', 'keydown']) addEventListener(type, begin, true);
    const changed = () => start && ![before, ''].includes(read());
    const look = () => (changed() ? done(performance.now() - start) : requestAnimationFrame(look));
    look();
  });
}"""


def _median(me: Visitor, watched: str, act: Callable[[int], Any], prepare: Any = None) -> float:
    times = []
    for step in range(STEPS):
        me.settle()
        if prepare:
            prepare()
        me.page.evaluate(_STOPWATCH, watched)
        act(step)
        times.append(me.page.evaluate("window.elapsed") / 1000)
    return statistics.median(times)


def browser(scratch: str) -> Iterator[Row]:
    dataset, first = Workspace().dataset(DATA), Path(scratch, "first")
    first.mkdir()
    for case in dataset.cases[: STEPS + 1].itertuples():
        (first / f"{case.id}.jpg").symlink_to(DATA / case.file)
    engine.precompute(first)
    engine.precompute(DATA, ["ect-bofm"], ["cam"])
    yield from _flows(DATA, "")

    # Ten links to every image, so these cases share their stored results.
    larger, tables = Path(scratch, "larger"), []
    for copy in range(10):
        (larger / str(copy)).mkdir(parents=True)
        names = f"c{copy}-" + dataset.cases["id"]
        for name, file in zip(names, dataset.cases["file"], strict=True):
            os.symlink(DATA / file, f"{larger}/{copy}/{name}.jpg")
        tables.append(dataset.cases[["label", "split", "sex", "age", "site"]].assign(image=names))
    pd.concat(tables).to_csv(larger / "labels.csv", index=False)
    Workspace().dataset(larger)
    yield from _flows(larger, "-10x")


def _flows(data: Path, suffix: str) -> Iterator[Row]:
    with sync_playwright() as playwright:
        chromium, start = launch_chromium(playwright), time.perf_counter()
        with serving(Workspace().home, "--data", data) as server:
            me = Visitor(chromium, server.url)
            me.page.locator(".tile img").first.wait_for()
            seconds = {"first-page": time.perf_counter() - start}
            time.sleep(8)  # the networks load meanwhile

            page = me.page
            outcome = page.get_by_role("combobox", name=re.compile("Right or wrong$"))
            seconds["filter"] = _median(
                me,
                ".tile b",
                lambda step: page.get_by_role("option", name=("Wrong", "Right")[step % 2]).click(),
                outcome.click,
            )
            page.goto(f"{server.url}/compare")
            me.pictures()
            seconds["next-case"] = _median(
                me, ".viewer[data-pending=false]", lambda _: page.keyboard.press("ArrowRight")
            )
            page.goto(f"{server.url}/masking?mode=paint")
            picture = me.pictures().first
            seconds["brush"] = _median(
                me,
                ".answer[data-model=ect-bofm]",
                lambda step: me.drag(picture, (0.3, 0.1 + step / 10), (0.7, 0.15 + step / 10)),
            )
            memory = round(psutil.Process(server.process.pid).memory_info().rss / 1e6)
    for name, value in seconds.items():
        yield Row(name + suffix, value, None, memory, "memory is the server's, at the end")


def load(scratch: str) -> Iterator[Row]:
    """Ten browsers at once against one alone, then the server's memory over 1,000 cases."""
    cases = Workspace().dataset(DATA).cases["id"][-10:]
    path = "masking?mode=paint&mask=b80.300.300.700.600&case="
    with sync_playwright() as playwright:
        chromium, answers, seconds = launch_chromium(playwright), [], []
        for home in ("alone", "together"):
            with serving(Path(scratch, home), "--data", DATA) as server:
                start = time.perf_counter()
                visitors = (Visitor(chromium, f"{server.url}/{path}{case}") for case in cases)
                answers.append([_answers(me) for me in (list(visitors) if answers else visitors)])
                seconds.append(time.perf_counter() - start)
        assert answers[0] == answers[1], "sessions affected each other"
        yield Row("ten-sessions", seconds[1], seconds[0], note="same answers as one at a time")

        with serving(Workspace().home, "--data", DATA) as server:
            me = Visitor(chromium, f"{server.url}/compare?panels=resnet50:cam")
            process, levels, start = psutil.Process(server.process.pid), [], time.perf_counter()
            for number in range(1, 1001):
                me.page.get_by_text(f"{number:,} of 11,525").wait_for()
                me.page.wait_for_selector("[data-test-script-state=notRunning]")
                me.page.keyboard.press("ArrowRight")
                if number % 200 == 0:
                    levels.append(round(process.memory_info().rss / 1e6))
            note = f"MB after every 200 cases: {levels}"
            yield Row("thousand-cases", time.perf_counter() - start, None, max(levels), note)


def _answers(me: Visitor) -> list[str]:
    me.pictures()
    shown = me.page.locator(".answer").evaluate_all("cards => cards.map(card => card.outerHTML)")
    me.page.context.close()
    assert shown
    return shown

import pandas as pd
import pytest
from playwright.sync_api import expect

import engine
from engine.review.regions import encode_region, rasterise
from tests.support import run

AWKWARD = '=<img src="x.png"> **bold** ![a](x.png) </script> :smile:'


def test_a_masking_curve(clinic, visit, ect):
    me = visit(f"{clinic.url}/masking?case=case001")
    me.sees("Evidence: 10 patches removed")
    me.settle()
    lines = me.page.locator(".js-plotly-plot").evaluate("plot => plot.data.map(t => [t.name, t.y])")
    subject = ect.subject(clinic.data / "case001.jpg")
    expected = engine.masking_curve(subject, subject, "overall", engine.Protocol())
    assert dict(lines)["ECT-BoFM · Overall"] == pytest.approx(expected.probability, abs=1e-4)
    assert {"ResNet-50 · CAM", "Random (baseline)"} < dict(lines).keys()
    me.choose("Top patches", "Keep only")
    me.choose("Fill", "Blur")
    me.click("No overlap")
    me.page.get_by_role("slider", name="Patches").press("ArrowLeft")
    me.sees("9 patches kept")
    me.choose("Judged model", "ResNet-50")
    me.sees("ResNet-50's probability of")


def test_painting_undoing_and_changing_a_mind(clinic, visit, ect):
    me = visit(f"{clinic.url}/masking?case=case001&mode=paint")
    picture = me.pictures().first
    unedited = me.probabilities()
    me.drag(picture, (0.3, 0.5), (0.7, 0.5))
    me.drag(picture, (0.5, 0.3), (0.5, 0.7))  # at once, before the first is answered
    me.page.wait_for_url(lambda url: url.count("b80") == 2)
    me.click("Windows")
    me.drag(picture, (0.5, 0.1))
    me.page.wait_for_url(lambda url: "w1.12" in url)
    session = ect.masking(clinic.data / "case001.jpg")
    session.apply(rasterise(me.settings["mask"].split("_"), 4 / 3))
    assert session.mask[112, 70:155].all() and not session.mask[:60, :60].any()
    assert me.probabilities() == pytest.approx(session.probabilities, abs=1e-3)
    assert me.probabilities() != unedited and len(me.probabilities("malafformer")) == 7
    me.click("Undo")
    assert "w1.12" not in me.page.url
    me.click("Reset")
    assert me.probabilities() == unedited
    me.click("Smallest change of mind")
    changed = me.probabilities()
    if "No set of up to" not in me.text():
        assert changed.index(max(changed)) != unedited.index(max(unedited))
        me.click("Undo")
    me.click("Undo")
    assert me.settings["mask"].count("b80") == 2 and me.probabilities() != unedited


def test_curves_for_a_set_stream_and_can_be_cancelled(clinic, visit):
    me = visit(f"{clinic.url}/masking?mode=set&guides=ect-bofm:evidence&judge=malafformer")
    me.page.get_by_role("button", name="Run on 31 cases").click()
    expect(me.page.locator(".js-plotly-plot")).to_be_visible()
    me.click("Cancel")
    assert "31 of 31" not in me.text() and " of 31 cases" in me.text()
    me.choose("Judged model", "ECT-BoFM")
    me.page.get_by_role("button", name="Run on 31 cases").click()
    me.sees("31 of 31 cases; 1 left out")
    me.choose("Fill", "Blur")
    me.sees("0 of 31 cases")
    me.page.go_back()
    me.sees("31 of 31 cases; 1 left out")


def test_a_review_from_notes_to_report(clinic, visit, tmp_path, monkeypatch):
    me = visit(f"{clinic.url}/compare?case=case004&draw=1")
    me.drag(me.pictures().first, (0.3, 0.3), (0.7, 0.3), (0.7, 0.7), (0.3, 0.7))
    me.sees("Chance would give a share of 0.16")
    mask = encode_region(rasterise(["p.0.0.499.0.499.999.0.999"], 1).repeat(4, 1).repeat(3, 0))
    upload = {"name": "network.png", "mimeType": "image/png", "buffer": mask}
    me.page.locator("input[type=file]").set_input_files(upload)
    me.sees("Chance would give a share of 0.50")
    for answer in ("disagree", "implausible", "hair"):
        me.page.get_by_label(answer, exact=True).check()
    me.page.get_by_label("Comment").fill(AWKWARD)
    me.click("Save note")
    me.sees("Give the reviewer's name")
    me.type("Reviewer", "Dr <b>Ann</b>")
    me.click("Save note")
    expect(me.page.locator(".note p")).to_have_text(AWKWARD)
    for case in ("case004", "case005"):
        me.page.get_by_role("combobox", name="Pinned to").click()
        me.page.keyboard.type("Friday *list*")
        me.page.get_by_role("option", name="Friday *list*").click()
        me.page.keyboard.press("Escape")
        assert me.settle().settings["case"] == case
        me.page.get_by_label("Next case").click()
        me.settle()

    me.go("Notes")
    me.sees("Dr <b>Ann</b>")
    exported = pd.read_csv(me.download(me.page.get_by_role("button", name="Export all notes")))
    (row,) = exported[exported["case_id"] == "case004"].itertuples()
    assert (row.verdict, row.tags, row.text, row.region) == (
        "disagree",
        "hair",
        f"'{AWKWARD}",
        "drawn",
    )

    me.go("Present")
    me.sees("1 of 2")
    me.click("Full screen")
    assert me.page.evaluate("Boolean(document.fullscreenElement)")
    me.page.keyboard.press("ArrowRight")
    me.sees("case005")
    me.click("Full screen")
    me.click("Prepare the report")
    in_browser = me.download(me.page.get_by_role("button", name="Download", exact=True))

    monkeypatch.setenv("LESIONLENS_HOME", str(clinic.home))
    out = tmp_path / "report.html"
    assert (
        run("report", "--data", clinic.data, "--list", "Friday *list*", "--out", out).returncode
        == 0
    )
    assert out.stat().st_size == pytest.approx(in_browser.stat().st_size, rel=0.001)
    report = visit(out.as_uri(), offline=True).page
    expect(report.locator(".viewer[data-pending=false]")).to_have_count(2)
    expect(report.locator(".js-plotly-plot")).to_have_count(2)
    expect(report.locator(".note p")).to_have_text(AWKWARD)
    expect(report.locator(".facts").first).to_contain_text("non-commercial")
    canvas = report.locator("canvas.picture").nth(1)
    before = canvas.evaluate("c => c.toDataURL()")
    report.get_by_label("Opacity").first.fill("0.1")
    report.wait_for_timeout(300)
    assert canvas.evaluate("c => c.toDataURL()") != before
    assert b"/Count 3" in report.pdf(prefer_css_page_size=True)  # a page a case, and the cards


def test_blind_mode_gives_nothing_away(clinic, visit):
    me = visit(f"{clinic.url}/?blind=1&label=MEL&ready=missed")
    expect(me.page.locator(".tile")).to_have_count(24)
    assert not any(word in me.text() + str(me.page.locator(".tile").all_inner_texts())
                   for word in ("elanoma", "nevus", "case0", "Prediction"))  # fmt: skip
    me.page.locator(".tile:has(img)").first.click()
    me.sees("enter your name")
    for page in ("Masking", "Notes", "Compare"):
        me.go(page)
        assert (
            "Recorded diagnosis" not in me.text() and me.page.locator(".answer, .note").count() == 0
        )
    me.type("Reviewer", "Bo")
    expect(me.pictures()).to_have_count(1)
    me.click("Dermatofibroma")
    me.click("Record and reveal")
    me.sees("Your blind diagnosis: Dermatofibroma")
    me.sees("Recorded diagnosis")
    me.page.get_by_label("Next case").click()
    me.sees("Record and reveal")
    assert "Recorded diagnosis" not in me.text()

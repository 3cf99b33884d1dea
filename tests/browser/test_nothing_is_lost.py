import re

from playwright.sync_api import expect

from engine.review import Sketch
from engine.store.notes import Notes

QUICK = "panels=resnet50:cam,malafformer:gradcam&model=resnet50"


def test_notes_drafts_and_the_name(clinic, visit):
    me = visit(f"{clinic.url}/?search=case02&{QUICK}")
    comment, status = me.page.get_by_label("Comment"), me.page.locator("form output")

    def stored():
        notes = Notes(clinic.home / "notes.sqlite").latest()
        return [(n.method, n.text, bool(n.region)) for n in notes if n.reviewer == "Cleo"]

    def save(text):
        comment.fill(text)
        me.click("Save note")

    me.type("Reviewer", "Cleo")
    me.page.locator(".tile", has_text="case020").click()
    me.choose("Evidence for", "Melanoma")
    save("")
    expect(status).to_contain_text("empty")
    me.click("Draw a region")
    me.drag(me.pictures().first, (0.3, 0.3), (0.7, 0.3), (0.7, 0.7))
    save("first")
    save("second")
    assert stored() == [("cam", "second", True)]

    me.choose("Evidence for", "Dermatofibroma")
    expect(comment).to_have_value("")
    save("another class")
    comment.fill("a draft")
    me.choose("About the map", "ResNet-50 · CAM, for Melanoma")
    expect(comment).to_have_value("second")
    save("third")
    assert stored() == [("cam", "another class", False), ("cam", "third", True)]

    me.page.locator(".note").last.scroll_into_view_if_needed()
    me.page.get_by_label("Next case").dispatch_event("click")
    expect(me.page.get_by_role("heading", name="case021")).to_be_in_viewport()
    me.page.get_by_label("Previous case").click()
    me.sees("case020")
    me.type("Reviewer", "cleo")
    me.page.reload()
    me.click("Withdraw note")
    assert stored() == [("cam", "another class", False)]
    me.page.get_by_role("button", name="Go back to your unsaved note").click()
    expect(comment).to_have_value("a draft")

    # To the page, coming back without its cookie is like a restart of the server.
    comment.fill("kept through a restart")
    comment.blur()
    me.settle().page.context.clear_cookies()
    me.page.evaluate("window.connection.close()")
    me.page.get_by_role("button", name="Save note").click()
    expect(me.page.locator(".note p")).to_have_text("kept through a restart")


def test_strokes_on_a_slow_connection(clinic, visit):
    me = visit(f"{clinic.url}/masking?case=case001&mode=paint&tool=window&{QUICK}")
    me.pictures()
    me.page.evaluate("window.lag = 400")
    me.dab([(0.1 + i / 12, 0.5) for i in range(10)])
    drawn = me.settle().settings["mask"]
    assert len(set(Sketch(drawn).shapes)) == 10
    me.page.evaluate("window.lag = 0")
    me.click("Reset")
    me.click("Undo")
    me.go("Compare")
    me.go("Masking")
    assert (me.settings["mask"], me.settings["mode"]) == (drawn, "paint")


def test_back_restores_the_view_and_no_control_leads_to_an_error(clinic, visit):
    me = visit(f"{clinic.url}/?page=2&{QUICK}")
    me.page.locator(".tile", has_text="zz-broken").click()
    me.sees("31 of 31")
    me.sees("is not a JPEG")
    me.page.go_back()
    me.sees("2 / 2")
    assert me.settings["page"] == "2" and "/compare" not in me.page.url

    me.page.goto(f"{clinic.url}/results?show=dataset&rival=resnet50")
    me.choose("Model", "ResNet-50")
    me.sees("ResNet-50 by class")
    assert "rival" not in me.settings
    me.page.goto(f"{clinic.url}/compare?source=gone&model=nobody&case=nobody")
    me.click("Start over")
    me.sees(re.compile("^1 of 31"))


def test_leaving_a_page_and_returning_at_once_keeps_its_address(clinic, visit):
    me = visit(f"{clinic.url}/fidelity?show=planted-mark&model=resnet50").settle()
    me.page.evaluate("window.lag = 300")
    for name in ("Notes", "Fidelity"):
        me.page.get_by_role("link", name=name).click()
    assert me.settle().settings == {"show": "planted-mark", "model": "resnet50"}

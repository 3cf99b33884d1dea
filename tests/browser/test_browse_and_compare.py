import base64
import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect

from engine.explain import colours
from engine.explain.methods import METHODS, without_padding


def pixels(canvas):
    encoded = canvas.evaluate("canvas => canvas.toDataURL()").partition(",")[2]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))).convert("RGB"))


def test_from_a_filter_to_a_case_and_on(clinic, visit, ect):
    me = visit(clinic.url)
    tiles = me.page.locator(".tile")
    expect(tiles.filter(has_text="Model:")).to_have_count(24)
    me.click("Next")
    expect(tiles.last).to_contain_text("zz-broken.jpg is not a JPEG")
    me.choose("Recorded diagnosis", "Melanoma")
    me.choose("Split", "Train")
    expect(tiles).to_have_count(4)
    expect(visit(me.page.url).page.locator(".tile")).to_have_count(4)

    tiles.first.click()
    expect(me.pictures()).to_have_count(8)
    for text in ("Recorded diagnosis: Melanoma", "Synthetic phantom", "do not confirm each other"):
        me.sees(text)
    expect(me.page.get_by_text("half a cell too low")).to_have_count(2)  # ResNet-50's maps alone
    expected = ect.predict(clinic.data / "case001.jpg").probabilities.values()
    assert me.probabilities() == pytest.approx(list(expected), abs=1e-3)
    me.page.keyboard.press("ArrowRight")
    me.sees("2 of 4")
    assert me.settings["case"] == "case007"
    me.page.locator(".tile", has_text="case001").click()  # the same lesion's other photograph
    me.sees("1 of 4")
    me.page.locator(".tile", has_text="logits").first.click()
    expect(me.page.locator(".tile", has_text="similarity")).to_have_count(8)
    me.go("Masking")
    assert (me.settings["case"], me.settings["label"]) == ("case001", "MEL")


@pytest.mark.parametrize("method", ["evidence", "cam"])
def test_the_browser_draws_what_the_engine_computed(clinic, visit, shipped, method):
    model = shipped["ect-bofm" if method == "evidence" else "resnet50"]
    me = visit(
        f"{clinic.url}/compare?case=case001&class=MEL&versus=NV&panels={model.name}:{method}"
    )
    photo, drawn = (pixels(canvas) for canvas in me.pictures().all())
    assert photo.shape[1] / photo.shape[0] == pytest.approx(4 / 3, abs=0.005)
    heatmap = model.explain(clinic.data / "case001.jpg", method, "MEL", "NV")
    heatmap = without_padding(heatmap, METHODS[method])
    scale = colours.scale_for(heatmap, METHODS[method], model.card)
    expected = colours.overlay(photo, heatmap, scale, signed=True).astype(int)
    errors = {
        shift: np.abs(np.roll(drawn, shift, (0, 1)) - expected).mean()
        for shift in ((0, 0), (2, 0), (-2, 0), (0, 2), (0, -2))
    }
    assert min(errors, key=errors.get) == (0, 0) and errors[0, 0] < 1.5
    assert np.abs(expected - photo).mean() > 2 * errors[0, 0]
    me.sees("for Melanoma rather than Melanocytic nevus")


def test_the_view_changes_without_the_server_and_its_link_restores_it(clinic, visit, ect):
    me = visit(f"{clinic.url}/compare?case=case001&class=MEL&panels=ect-bofm:evidence")
    photo, overlay = me.pictures().all()
    before, sent = pixels(photo), len(me.sent)
    box = photo.bounding_box()
    photo.hover(position={"x": box["width"] * 112.5 / 225, "y": box["height"] * 80.5 / 225})
    value = ect.explain(clinic.data / "case001.jpg", "evidence-ei", "MEL", coarse=True).values[
        8, 12
    ]
    expect(me.page.locator(".toolbar output")).to_contain_text("Colour-texture")
    shown = me.page.locator(".toolbar output").inner_text().rpartition(" ")[2].replace("−", "-")
    assert float(shown) == pytest.approx(value, rel=0.06, abs=0.01)

    me.page.get_by_label("Opacity").fill("0")
    me.page.get_by_label("Lesion outline").check()
    me.page.get_by_label("Zoom in").click()
    me.drag(photo, (0.5, 0.5), (0.6, 0.55))
    me.page.mouse.move(0, 0)
    me.page.wait_for_timeout(600)
    assert (pixels(photo) == pixels(overlay)).all() and (pixels(photo) != before).any()
    assert len(me.sent) == sent
    restored = visit(me.page.url).pictures().last
    assert np.abs(pixels(restored).astype(int) - pixels(overlay)).mean() < 0.3
    overlay.hover()
    assert Image.open(me.download(me.page.locator(".save").last)).width == 2400


@pytest.mark.parametrize(
    ("link", "said"),
    [
        ("compare?case=nobody", "There is no case “nobody”"),
        ("compare?case=case001&panels=ect-bofm:magic", "not available here"),
        ("?model=nobody", "not available here"),
        ("?confidence=high", "not available here"),
        ("compare?source=uploads&case=scan", "only in the browser that made them"),
    ],
)
def test_a_link_to_something_unknown_says_so(clinic, visit, link, said):
    me = visit(f"{clinic.url}/{link}")
    me.sees(said)
    assert me.page.locator("canvas.picture, .tile").count() == 0


def test_ready_lists_and_the_lasso(clinic, visit):
    me = visit(f"{clinic.url}/?split=test")
    for name in (
        "Missed melanomas",
        "Confident mistakes",
        "Models disagree",
        "Evidence outside the lesion",
    ):
        me.click(name)
        assert me.settings["ready"] and me.page.get_by_test_id("stException").count() == 0
    me.click("Clear filters")
    me.click("Map")
    area = me.page.locator(".st-key-map .nsewdrag")
    me.drag(area, (0.005, 0.01), (0.5, 0.01), (0.5, 0.99), (0.005, 0.99))
    me.sees("inside the lasso")
    box = area.bounding_box()
    centres = me.page.locator(".st-key-map .scatterlayer .point").evaluate_all(
        "points => points.map(p => p.getBoundingClientRect().x + 3)"
    )
    expect(me.page.locator(".tile")).to_have_count(
        min(sum(x < box["x"] + box["width"] / 2 for x in centres), 24)
    )


def test_results(clinic, visit):
    me = visit(f"{clinic.url}/results")
    me.sees("1,510 images measured")
    assert all(
        text in me.text() for text in ("MaLafFormer", "Specificity", "Dermatofibroma", "ROC")
    )
    me.sees("ECT-BoFM was trained on")
    downloads = me.page.get_by_role("button", name="CSV")
    headline, overall = (pd.read_csv(me.download(downloads.nth(n))) for n in (0, 1))
    assert headline["Melanoma AUC"].between(0.5, 1).all() and "ISIC" in headline["Measured on"][0]
    assert overall["ECT-BoFM, low"].dtype == float and "ISIC 2018" in overall["Dataset"][0]
    me.click("As published")
    me.sees("Published, Table 5")
    me.click("Models and runs")
    me.sees("non-commercial")
    me.click("On the open dataset")
    me.choose("Compare with", "ResNet-50")
    me.sees("ECT-BoFM minus ResNet-50, on the same 6 images")
    me.sees("female")

    me.page.set_viewport_size({"width": 1024, "height": 900})
    cells = me.settle().page.locator(".js-plotly-plot").first.locator(".textpoint")
    cell = cells.nth(cells.all_text_contents().index("1"))  # case025, in the melanoma row
    cell.scroll_into_view_if_needed()
    cell.click(force=True)
    expect(me.page.locator(".tile")).to_contain_text(["case025"])
    expect(me.page.locator(".tile")).to_have_count(1)
    expect(me.page.get_by_role("combobox", name="Recorded diagnosis")).to_have_value("Melanoma")
    me.page.go_back()
    me.sees("ECT-BoFM minus ResNet-50")


def test_a_tablet_in_the_dark(clinic, visit):
    options = {
        "viewport": {"width": 800, "height": 1100},
        "color_scheme": "dark",
        "has_touch": True,
    }
    me = visit(f"{clinic.url}/compare?case=case002", **options)
    boxes = [canvas.bounding_box() for canvas in me.pictures().all()]
    assert all(box["width"] > 300 and box["x"] + box["width"] <= 800 for box in boxes)
    expect(me.page.get_by_test_id("stApp")).to_have_css("background-color", "rgb(18, 23, 24)")

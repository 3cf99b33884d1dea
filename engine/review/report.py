"""Cases as one HTML file that needs nothing else, not even a connection."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

from markupsafe import Markup

from engine.drawing import charts, markup, viewer, words
from engine.errors import InputError
from engine.files import write_bytes
from engine.jobs.download import LICENCE
from engine.masking.curves import Protocol
from engine.model import Model
from engine.progress import Track, silent
from engine.review import readouts
from engine.review.collection import Collection, OpenCase
from engine.review.lineup import Lineup
from engine.review.regions import decode_region
from engine.store import outputs
from engine.store.workspace import Workspace

MOST_CASES = 200
LONGEST_SIDE = 1600


def write_report(
    data: Path | str,
    out: Path | str,
    *,
    pinned: str | None = None,
    cases: Sequence[str] = (),
    model: str = "ect-bofm",
    track: Track = silent,
) -> int:
    """Export a pinned list, some case ids, or both. Returns the number of cases."""
    if Path(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{out} must be the name of an .html file.")
    with outputs.claim({Path(out): _is_report}):
        workspace = Workspace()
        dataset, name = workspace.dataset(data, track), Path(data).absolute().name
        collection = Collection(name, dataset, workspace.results, workspace.notes)
        lists = collection.pinned()
        if pinned not in lists and (pinned or not cases):
            known = ", ".join(lists) or "none yet"
            raise InputError(f"Give --case, or a --list with cases in this dataset ({known}).")
        ids = [*(collection.cases["id"][lists[pinned]] if pinned else ()), *cases]
        leading = Model(workspace.model(model))
        models = {n: Model(stored) for n, stored in workspace.models().items()}
        models[leading.name] = leading
        write_bytes(
            Path(out), render(collection, ids, pinned or name, Lineup(models, leading), track)
        )
    return len(ids)


def _is_report(path: Path) -> bool:
    with path.open("rb") as stream:
        head = stream.read(100_000)
    return "· LesionLens</title>".encode() in head and b">Made with LesionLens on " in head


def render(
    collection: Collection, ids: Sequence[str], title: str, lineup: Lineup, track: Track = silent
) -> bytes:
    from plotly.offline import get_plotlyjs

    if len(ids) > MOST_CASES:
        raise InputError(f"A report holds at most {MOST_CASES} cases; this has {len(ids)}.")
    rows = [collection.row(case_id) for case_id in ids]
    work = track(rows, len(rows), "Writing the report")
    sections = [_section(collection.open(row.id), lineup) for row in work]
    credits = [f"{row.id}: {row.credit}, {row.licence}" for row in rows if row.credit]
    if any("ISIC_" in row.id and not row.credit for row in rows):
        credits.append(f"Images from the ISIC challenges. {LICENCE}")
    page = markup.template(Path(__file__).with_suffix(".html")).render(
        title=title,
        today=date.today().isoformat(),
        sections=sections,
        cards={model.title: readouts.model_card(model) for model in lineup.models.values()},
        credits=credits,
        chart_config=charts.CONFIG,
        plotly=Markup(get_plotlyjs()),
        viewer=Markup(viewer.JS),
        css=Markup(markup.CSS + viewer.CSS),
    )
    return page.encode()


def _section(case: OpenCase, lineup: Lineup) -> dict[str, Any]:
    notes, leading = case.collection.notes.latest(case.row.digest), lineup.leading
    panels, windows, chart, answering = [viewer.PHOTO], None, None, [leading]
    if not case.refusal(leading):
        views = lineup.brief_views(case)
        panels += [view.panel(None if view.withheld else view.heatmap()) for view in views]
        windows, chart = views[0].windows(), _chart(case, lineup)
        answering = list(lineup.models.values())
    photo = viewer.picture(case.photo, LONGEST_SIDE)
    regions = [decode_region(note.region) for note in notes if note.region]
    return {
        "title": readouts.title(case, case.row.id),
        "answers": readouts.answers(case, answering),
        "notes": readouts.notes(notes, lineup.models),
        "data": {"scene": case.scene(panels, photo, regions, windows=windows), "chart": chart},
    }


def _chart(case: OpenCase, lineup: Lineup) -> dict[str, Any]:
    judge = lineup.leading
    guides = lineup.guides(lineup.default_guides(), case, judge)
    curves = {view.title: view.curve(judge, Protocol()) for view in guides if not view.withheld}
    measure = f"{judge.title}: {words.clinical_name(case.predicted(judge))}"
    figure = charts.masking(curves, measure, keep=False)
    figure.update_layout(height=300, template="none", font_size=11, legend_y=1.15, margin_b=45)
    return figure.to_plotly_json()

"""Cases as one HTML file that needs nothing else, not even a connection."""

from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any

from markupsafe import Markup
from plotly.offline import get_plotlyjs

from dashboard import charts, readouts
from dashboard.viewer import panels
from engine.data.images import decode_mask
from engine.data.labels import clinical_name
from engine.errors import InputError
from engine.files import write_bytes
from engine.jobs.download import LICENCE
from engine.masking.curves import Protocol
from engine.model import Model
from engine.progress import Track, silent
from engine.review.collection import Collection, OpenCase
from engine.review.regions import outlines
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
        write_bytes(Path(out), render(collection, ids, pinned or name, models, leading, track))
    return len(ids)


def _is_report(path: Path) -> bool:
    with path.open("rb") as stream:
        head = stream.read(100_000)
    return "· LesionLens</title>".encode() in head and b">Made with LesionLens on " in head


def render(
    collection: Collection,
    ids: Sequence[str],
    title: str,
    models: Mapping[str, Model],
    leading: Model,
    track: Track = silent,
) -> bytes:
    if len(ids) > MOST_CASES:
        raise InputError(f"A report holds at most {MOST_CASES} cases; this has {len(ids)}.")
    rows = [collection.row(case_id) for case_id in ids]
    work = track(rows, len(rows), "Writing the report")
    sections = [_section(collection.open(row.id), models, leading) for row in work]
    credits = [f"{row.id}: {row.credit}, {row.licence}" for row in rows if row.credit]
    if any("ISIC_" in row.id and not row.credit for row in rows):
        credits.append(f"Images from the ISIC challenges. {LICENCE}")
    page = readouts.TEMPLATES.get_template("report/report.html").render(
        title=title,
        today=date.today().isoformat(),
        sections=sections,
        cards={model.title: readouts.model_card(model) for model in models.values()},
        credits=credits,
        chart_config=charts.CONFIG,
        plotly=Markup(get_plotlyjs()),
        viewer=Markup(panels.JS),
        viewer_css=Markup(panels.CSS),
    )
    return page.encode()


def _section(case: OpenCase, models: Mapping[str, Model], leading: Model) -> dict[str, Any]:
    notes = case.collection.notes.latest(case.row.digest)
    drawn = [decode_mask(note.region, "A region") for note in notes if note.region]
    extras: dict[str, Any] = {
        "photo": panels.picture(case.photo, LONGEST_SIDE),
        "region": [path for region in drawn for path in outlines(region)],
    }
    shown, chart, answering = [panels.PHOTO], None, [leading]
    if not case.out_of_scope(leading):
        views, code = panels.brief_views(case, models, leading), case.predicted(leading)
        shown += [view.panel(None if view.withheld else view.heatmap()) for view in views]
        extras["windows"], answering = panels.windows(views[0]), list(models.values())
        guides = [
            panels.MapView.named(g, case, models, code) for g in panels.default_guides(models)
        ]
        curves = {g.title: g.curve(leading, Protocol()) for g in guides if not g.withheld}
        measure = f"{leading.title}: {clinical_name(code)}"
        figure = charts.masking(curves, measure, keep=False)
        figure.update_layout(height=300, template="none", font_size=11, legend_y=1.15, margin_b=45)
        chart = figure.to_plotly_json()
    return {
        "title": readouts.title(case, case.row.id),
        "answers": readouts.answers(case, answering),
        "notes": readouts.notes(notes, models),
        "data": {"scene": panels.scene(case, shown, **extras), "chart": chart},
    }

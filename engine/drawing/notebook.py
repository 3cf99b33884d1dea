"""How a result displays itself in a notebook. Nothing is fetched from anywhere."""

import json
import secrets
from typing import Any, TypeVar

from engine.drawing import markup, viewer

Output = dict[str, Any]  # by media type, as Jupyter stores it
MOST_SHOWN = 12


class Displayed:
    def outputs(self) -> list[Output]:
        raise NotImplementedError

    def _ipython_display_(self) -> None:
        from IPython.display import display

        first, *others = self.outputs()
        display(first | {"text/plain": repr(self)}, *others, raw=True)  # a terminal shows the text


Result = TypeVar("Result", bound=Displayed)


class Several(list[Result], Displayed):
    """A list of results, which displays the first few."""

    def outputs(self) -> list[Output]:
        shown = [output for result in self[:MOST_SHOWN] for output in result.outputs()]
        if not 0 < len(self) <= MOST_SHOWN:
            shown.append(
                html(markup.remark(f"{min(len(self), MOST_SHOWN)} of {len(self):,} shown."))
            )
        return shown


def html(*pieces: str, width: str = "100%") -> Output:
    """`pieces` come from `markup`, which has escaped them."""
    return {"text/html": _macros().block(pieces, markup.CSS, width)}


def chart(figure: Any) -> Output:
    from engine.drawing.charts import CONFIG

    # Without a template, Plotly's own grey one would apply.
    content = json.loads(figure.update_layout(template="plotly_white").to_json())
    return {"application/vnd.plotly.v1+json": content | {"config": CONFIG}}


def scene(shown: viewer.Scene) -> Output:
    """Where scripts may not run, the captions appear alone: never a map without its legend."""
    place = f"lesionlens-{secrets.token_hex(8)}"
    return {"text/html": _macros().scene(shown, place, viewer.CSS, viewer.JS)}


def _macros() -> Any:
    return markup.template(markup.HERE / "notebook.html").module

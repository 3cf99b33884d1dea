"""Which variants each paper compares, under one training budget."""

from dataclasses import dataclass, replace
from typing import Any

from engine.errors import InputError
from engine.training.recipe import Recipe
from engine.training.recipes import RECIPES

SPLIT_RATIO = "3:1:1"


@dataclass(frozen=True)
class Variant:
    name: str
    title: str
    recipe: Recipe
    published_as: str = ""  # its row in the paper's table

    def seeded(self, seed: int) -> Recipe:
        """A run that is scored on its own held-out part draws a new split with each seed."""
        split = self.recipe.split
        return replace(self.recipe, seed=seed, split=replace(split, seed=seed if split.test else 0))


@dataclass(frozen=True)
class Grid:
    paper: str
    table: int
    variants: tuple[Variant, ...]  # the baseline first

    @property
    def splits(self) -> tuple[Variant, Variant]:
        """The baseline again, split by lesion and by image."""
        recipe = self.variants[0].recipe
        return (
            Variant("by-lesion", "Split by lesion", recipe.with_split(SPLIT_RATIO)),
            Variant("by-image", "Split by image", recipe.with_split(SPLIT_RATIO, by_image=True)),
        )


def _network(recipe: Recipe, **changes: Any) -> Recipe:
    return replace(recipe, network=replace(recipe.network, **changes))


def _ect_bofm(recipe: Recipe) -> Grid:
    plain = replace(recipe, sam_share=0.0, sam_from=0.0, separation=0.0)
    both = "Backbone + EI + CTI"
    rows = (
        ("backbone", "Backbone alone", _network(plain, streams=())),
        ("cti", "Backbone + CTI", _network(plain, streams=("cti",))),
        ("ei", "Backbone + EI", _network(plain, streams=("ei",))),
        ("both", both, plain),
        ("transfusion", f"{both} + TransFusion", _network(plain, fusion="transformer")),
        ("mlpfusion", f"{both} + MlpFusion", _network(plain, fusion="mlp")),
        ("rigid", f"{both} (rigid reconstruction)", replace(plain, non_rigid=False)),
        ("sam", f"{both} + SAM", replace(plain, sam_share=1.0)),
        ("psam", f"{both} + PSAM", replace(plain, sam_share=0.5)),
    )
    return Grid("ECT-BoFM", 5, tuple(Variant(*row, published_as=row[1]) for row in rows))


def _malafformer(recipe: Recipe) -> Grid:
    rows = (
        ("swin", "", _network(recipe, mfma=False, laf=False)),
        ("mfma", " + MFMA", _network(recipe, laf=False)),
        ("laf", " + LAF", _network(recipe, mfma=False)),
        ("both", " + MFMA + LAF", recipe),
    )
    variants = (Variant(name, f"Swin{plus}", made, f"Swin-B{plus}") for name, plus, made in rows)
    return Grid("MaLafFormer", 3, tuple(variants))


_SHORT: dict[str, Any] = {"batch_size": 128, "label_smoothing": 0.0}
_PAPERS = {
    "ect-bofm": (
        _ect_bofm,
        replace(
            RECIPES["ect-bofm"], epochs=12, learning_rate=3e-3, crop=None, compiled=True, **_SHORT
        ),
    ),
    "malafformer": (
        _malafformer,
        replace(RECIPES["malafformer"], epochs=2, learning_rate=5e-4, **_SHORT),
    ),
    "ect-bofm-paper": (_ect_bofm, RECIPES["ect-bofm-paper"].with_split("1:1:1")),
    "malafformer-paper": (_malafformer, RECIPES["malafformer-paper"]),
}


def get_grid(name: str, **changes: Any) -> Grid:
    """`changes` are made to every variant's recipe; None changes nothing."""
    if name not in _PAPERS:
        raise InputError(f"There is no grid {name!r}. Choose {', '.join(_PAPERS)}.")
    build, recipe = _PAPERS[name]
    return build(recipe.changed(**changes))

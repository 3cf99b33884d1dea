"""A finished study in plain sentences. Every claim follows from the stored figures."""

from collections.abc import Iterator
from typing import Any

from engine.evaluation.report import is_clear
from engine.explain.methods import BASELINES
from engine.fidelity.marks import SIDE
from engine.fidelity.study.scorecard import Results, Triple, scores
from engine.models.spec import STRIDE

ALIKE = 0.5  # a rank correlation from which two maps show much the same picture


def sentences(results: Results) -> list[str]:
    return [said for test in TESTS for said in about(results, test)]


def about(results: Results, test: str) -> list[str]:
    found = results["tests"].get(test)
    return list(TESTS[test](results, found)) if found else []


def _title(results: Results, guide: str = "") -> str:
    """Of a guide; by default, of the leading one."""
    return results["guides"][guide or next(iter(results["guides"]))]["title"]


def _verdict(difference: Triple, above: str, below: str, unclear: str) -> str:
    return unclear if not is_clear(difference) else above if difference[0] > 0 else below


def _masking(results: Results, found: dict[str, Any]) -> Iterator[str]:
    count = len(found["fills"])
    fills = f"over {count} fills" if count > 1 else f"with the {found['fills'][0]} fill"
    lead, judge = next(iter(results["guides"])), results["models"]["judge"]["title"]
    for direction, verb in (("deletion", "Hiding"), ("insertion", "Showing only")):
        margins, minus = (
            scores(results)[f"{direction}-judge"],
            found["lead_minus"][f"{direction}-judge"],
        )
        aim = _verdict(minus["twice-cam"], "is met", "is missed", "is within noise")
        aim = _verdict(margins[lead], aim, "is missed", "is missed")
        centre = _verdict(minus["centre"], "beats", "loses to", "is within noise of")
        yield (
            f"{verb} what a map ranks highest, {fills} and judged by {judge}, the margin"
            f" over random patches of the same area is {margins[lead][0]:z.3f} for"
            f" {_title(results)} and {margins['rival-cam'][0]:z.3f} for"
            f" {_title(results, 'rival-cam')}. The aim of twice CAM's margin {aim}. The first"
            f" {centre} simply starting from the centre ({margins['centre'][0]:z.3f})."
        )
    own = [scores(results)[f"{direction}-model"] for direction in ("deletion", "insertion")]
    listed = ", ".join(
        f"{own[0][guide][0]:z.3f} and {own[1][guide][0]:z.3f} for {_title(results, guide)}"
        for guide in (lead, "rival-cam", "centre")
    )
    yield f"Judged by {results['models']['model']['title']} itself, the two margins are {listed}."
    rows = {row["guide"]: row for row in found["patches"] if row["judge"] == "judge"}
    ends = ", ".join(
        f"{rows[guide]['curves']['accuracy'][-1][0]:.0%} with {_title(results, guide)}"
        f" ({rows[guide]['covered'][-1]:.0%} of the image)"
        for guide in (lead, "rival-cam", "random")
    )
    start = rows[lead]["curves"]["accuracy"][0][0]
    yield f"Twenty patches take the judge's accuracy from {start:.0%} to {ends}."


def _sanity(results: Results, found: dict[str, Any]) -> Iterator[str]:
    rows = [row for row in found["guides"] if row["guide"] not in BASELINES]
    shuffled, other = (
        [_title(results, row["guide"]) for row in rows if row[edit][0] >= ALIKE]
        for edit in ("randomised", "other-class")
    )
    failures = [
        f" {', '.join(titles)} {'stays' if len(titles) == 1 else 'stay'} much the same {change}."
        for titles, change in ((shuffled, "under shuffled weights"), (other, "for another class"))
        if titles
    ]
    yield (
        "A true map changes with the weights and with the class, and"
        f" {len(rows) - len({*shuffled, *other})} of these {len(rows)} do (to a rank correlation"
        f" under {ALIKE}).{''.join(failures)}"
    )


def _planted(results: Results, found: dict[str, Any]) -> Iterator[str]:
    hits = {row["guide"]: row["found"][0] for row in found["guides"]}
    learnt = min(right[0] for right in found["pairs_right"].values())
    yield (
        f"{_title(results)} finds a planted mark in {next(iter(hits.values())):.0%} of phantoms,"
        f" and {_title(results, 'rival-cam')} in {hits['rival-cam']:.0%}."
        + " A model did not learn the mark well, so this says little."
        * (learnt < 0.9)
    )
    for row in found["guides"]:
        drift = row.get("drift", [])  # not in results from before 0.2.2
        if row["guide"] not in BASELINES and any(is_clear(d) and abs(d[0]) > STRIDE for d in drift):
            down, right = (triple[0] for triple in drift)
            yield (
                f"{_title(results, row['guide'])} points to one side of the mark: on average"
                f" {abs(down):.0f} pixels {'below' if down > 0 else 'above'} it and"
                f" {abs(right):.0f} to its {'right' if right > 0 else 'left'}, of {SIDE} a side."
            )


def _streams(results: Results, found: dict[str, Any]) -> Iterator[str]:
    for family, name, alike in (
        ("", "evidence maps", found["evidence_correlation"][0]),
        ("paper_", "maps of the paper", found["paper_map_correlation"][0]),
    ):
        colour, blur = (
            found[f"{family}{first}_to_{edit}"][0] / found[f"{family}{second}_to_{edit}"][0]
            for edit, first, second in (("colour", "cti", "ei"), ("blur", "ei", "cti"))
        )
        yield (
            f"The colour-texture and edge {name} correlate at {alike:.2f}"
            + ", and are close to one map under two names" * (alike > 0.9)
            + f". The first responds {colour:.1f} times as much as the second to colour, and the"
            f" second {blur:.1f} times as much as the first to blur."
        )


def _shortcuts(results: Results, found: dict[str, Any]) -> Iterator[str]:
    if (share := found["guides"][0]["on-lesion"][0]) is not None:
        yield (
            f"{_title(results)} puts {share:.0%} of its support on the lesion or its border, which"
            f" cover {found['lesion_area'][0]:.0%} of the image."
        )
    worst = max(found["artefacts"], key=lambda row: row["changed"][0])
    yield (
        f"The artefact that matters most is {worst['artefact'].lower()}: drawn on, it changes"
        f" {worst['changed'][0]:.0%} of {results['models'][worst['role']]['title']}'s answers."
    )


def _key_regions(results: Results, found: dict[str, Any]) -> Iterator[str]:
    for learner in ("local", "global"):
        reached = {
            row["condition"]: f"{row['balanced_accuracy'][0]:.0%}"
            for row in found["runs"]
            if row["learner"] == learner
        }
        yield (
            f"A {learner} model trained briefly on the top 20 patches reaches {reached['top-20']}"
            f" balanced accuracy, and {reached['bare']} on their layout alone, against"
            f" {reached['whole']} on whole images, {reached['cam']} on CAM's patches and"
            f" {reached['random']} on random ones."
        )


TESTS = {
    "masking": _masking,
    "sanity": _sanity,
    "planted-mark": _planted,
    "streams": _streams,
    "shortcuts": _shortcuts,
    "key-regions": _key_regions,
}

"""A small set of windows whose removal changes a model's prediction."""

from dataclasses import replace

import numpy as np

from engine.errors import InputError
from engine.explain.cells import cell_map
from engine.explain.heatmap import Floats, Target
from engine.explain.subject import Subject
from engine.masking.windows import Window, mask_of, pick, window_scores, window_sums
from engine.networks.spec import WINDOW

MOST_WINDOWS = 40


def smallest_change_of_mind(subject: Subject, fill: str) -> list[Window] | None:
    """Greedy, then pruned until no single window can be spared. None if the search fails.

    The set is small, but a smaller one may exist.
    """
    from engine.masking.session import MaskingSession

    card, original = subject.model.card, subject.prediction.predicted
    if not card.pooled_head:
        raise InputError("This search needs a model with a pooled linear head.")
    session = MaskingSession(subject, fill)
    tries = 8 if card.network.is_local else 3  # a local model's tries are nearly free

    def rivals(logits: Floats) -> Floats:
        return np.where(np.arange(logits.shape[-1]) == original, -np.inf, logits)

    def margin(logits: Floats) -> Floats:
        return logits[..., original] - rivals(logits).max(-1)

    chosen: list[Window] = []
    while margin(session.logits) >= 0:
        if len(chosen) == MOST_WINDOWS:
            return None
        against_rival = Target(original, int(rivals(session.logits).argmax()))
        support = cell_map(card, session.cells, against_rival, subject.frame.shape)
        scores = window_scores(replace(support, values=support.values - support.values.min()))
        still_visible = window_sums((~session.mask).astype(np.float32)) / WINDOW**2
        candidates = pick(scores * still_visible, tries, overlap=False)
        margins = margin(session.each([mask_of([*chosen, window]) for window in candidates]))
        chosen.append(candidates[int(margins.argmin())])
        session.jump(mask_of(chosen))
    while len(chosen) > 1:
        without = [chosen[:i] + chosen[i + 1 :] for i in range(len(chosen))]
        margins = margin(session.each([mask_of(windows) for windows in without]))
        if margins.min() >= 0:
            break
        chosen = without[int(margins.argmin())]
        session.jump(mask_of(chosen))
    return chosen

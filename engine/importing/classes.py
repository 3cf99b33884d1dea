"""A model's classes, in the order of its outputs."""

from collections.abc import Sequence

from engine.data.labels import parse_label
from engine.errors import InputError


def class_codes(given: Sequence[str], recorded: Sequence[str] = ()) -> tuple[str, ...]:
    if isinstance(given, str):
        raise InputError("Give the classes as a list of names.")
    codes, known = (tuple(parse_label(str(name)) for name in names) for names in (given, recorded))
    # A single sigmoid output records only the class that it scores.
    if codes and known and known not in (codes, codes[1:] if len(known) == 1 else None):
        raise InputError(
            f"--classes {','.join(given)} contradicts the recorded order, {','.join(recorded)}."
        )
    codes = codes or known
    if len(codes) < 2 or len(set(codes) - {""}) < len(codes):
        raise InputError("Give two or more different class names, in the order of the outputs.")
    return codes

"""Finding a network's weights in a checkpoint. Whatever cannot be accounted for is refused."""

import re
from collections import Counter
from dataclasses import dataclass

import torch
from torch import nn

from engine.errors import InputError
from engine.importing.checkpoints import State

# Tensors that training keeps beside a network, and that play no part in its answers.
_BYSTANDER = re.compile(r"criterion|loss|metric|n_averaged|class_weight|pos_weight", re.IGNORECASE)
_COUNTER = "num_batches_tracked"


@dataclass(frozen=True)
class Match:
    state: State  # under the network's own names
    notes: list[str]
    single_output: bool


class Mismatch(Exception):
    """The weights are not this network's. The message names the first difference."""


def match(states: dict[str, State], network: nn.Module, prefix: str | None = None) -> Match:
    """`prefix` chooses among several copies, such as "state_dict_ema."."""
    own = {key: like for key, like in network.state_dict().items() if not key.endswith(_COUNTER)}
    copies = {
        where + start: (state, start)
        for where, state in states.items()
        for start in _starts(state, own)
    }
    if not copies:
        raise Mismatch(f"it has no {next(iter(own))}, or few of the names after it")
    chosen = _choose(list(copies), prefix)
    state, start = copies[chosen]
    twins = tuple(other for same, other in copies.values() if same is state and other != start)
    given = {key.removeprefix(start): t for key, t in state.items() if key.startswith(start)}
    found = {key: given[key] for key in own if key in given}
    rebuilt = dict(network.named_buffers()).keys() - own.keys()  # some versions save these too
    spare = {
        key: tensor
        for key, tensor in state.items()
        if not (key.startswith(start) and key.removeprefix(start) in found.keys() | rebuilt)
        and not key.endswith(_COUNTER)
        and not key.startswith(twins)
    }
    notes = [f"The weights are those under {chosen!r}."] if chosen else []
    if ignored := [key for key in spare if _BYSTANDER.search(key)]:
        notes.append(f"Left out as no part of the network: {', '.join(ignored)}.")
    spare = {key: tensor for key, tensor in spare.items() if key not in ignored}

    missing = [key for key in own if key not in found]
    if head := _renamed_head(missing, spare):
        found |= {key: spare[name] for key, name in head.items()}
        layer = next(iter(head.values())).rpartition(".")[0]
        notes.append(f"The head is the one linear layer {layer!r}, after dropout at most.")
    elif missing or spare:
        faults = [f"it lacks {key}" for key in missing[:1]]
        faults += [f"it also has {key}" for key in list(spare)[:1]]
        raise Mismatch(", and ".join(faults))

    single = [key for key in own if _is_single_output(found[key], own[key])]
    for key in own:
        if found[key].shape != own[key].shape and key not in single:
            raise Mismatch(f"its {key} is {tuple(found[key].shape)}, not {tuple(own[key].shape)}")
    return Match(found, notes, bool(single))


def as_two_outputs(state: State, network: nn.Module) -> State:
    """A head with one logit z, as one with -z/2 and z/2, whose softmax is z's sigmoid."""
    own = network.state_dict()
    return {
        key: torch.cat([-tensor, tensor]) / 2 if _is_single_output(tensor, own[key]) else tensor
        for key, tensor in state.items()
    }


def _is_single_output(given: torch.Tensor, wanted: torch.Tensor) -> bool:
    return given.shape[:1] == (1,) and wanted.shape == (2, *given.shape[1:])


def _starts(state: State, own: State) -> list[str]:
    """The prefixes, such as "module.", under which most of the network's names are found."""
    votes = Counter(
        key[:start]
        for key in state
        for start in (0, *(dot.end() for dot in re.finditer(r"\.", key)))
        if key[start:] in own
    )
    return [start for start, count in votes.items() if count > len(own) / 2]


def _choose(copies: list[str], prefix: str | None) -> str:
    wanted = [copy for copy in copies if prefix is None or copy.strip(".") == prefix.strip(".")]
    if len(wanted) != 1:
        choices = " or ".join(repr(copy.strip(".")) for copy in copies)
        raise InputError(f"The file holds weights under {choices}; choose one with --prefix.")
    return wanted[0]


def _renamed_head(missing: list[str], spare: State) -> dict[str, str]:
    """The file's names for a head that was replaced, if one layer is lacking and one left over."""
    ours, theirs = ([key.rpartition(".") for key in sorted(keys)] for keys in (missing, spare))
    one_each = len({layer for layer, *_ in ours}) == len({layer for layer, *_ in theirs}) == 1
    linear = [part for *_, part in ours] == [part for *_, part in theirs] == ["bias", "weight"]
    return dict(zip(sorted(missing), sorted(spare), strict=True)) if one_each and linear else {}

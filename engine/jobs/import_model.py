"""Taking in a classifier that was trained elsewhere."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, nn

from engine.errors import InputError
from engine.importing import matching, records
from engine.importing.checkpoints import Checkpoint, State, read_checkpoint
from engine.importing.classes import class_codes
from engine.importing.transforms import Transform, resolve
from engine.inference.inspection import inspected, refusing
from engine.inference.loading import restore_network
from engine.inference.trace import probe_image
from engine.inference.wrapped import logits_of
from engine.networks.build import build_network
from engine.networks.spec import NetworkSpec
from engine.store import outputs, weights
from engine.store.card import Card
from engine.store.models import CARD, REFERENCE, WEIGHTS, StoredModel, save_model
from engine.store.workspace import Workspace

log = logging.getLogger(__name__)
TOLERANCE = 1e-4  # of a probability


def import_model(
    file: Path | str,
    timm_name: str | None = None,
    classes: Sequence[str] = (),
    out: Path | str | None = None,
    *,
    torchvision: str | None = None,
    prefix: str | None = None,
    size: int | None = None,
    resize: int | None = None,
    mean: Sequence[float] | None = None,
    std: Sequence[float] | None = None,
    resampling: str | None = None,
) -> StoredModel:
    """Make the model folder `out` from a checkpoint, or from a folder of timm or transformers.

    The weights are kept unrounded. What had to be assumed is logged, and kept in the card.
    docs/own-models.md explains the options.
    """
    if out is None:
        raise InputError("Give a folder for the model.")
    file, out = records.weights_file(Path(file)), Path(out)
    transform = Transform(size, resize, mean, std, resampling)
    if (out / CARD).exists():  # replacing even one of ours would orphan its notes
        raise InputError(f"{out} already holds a {CARD}; choose another folder.")
    with outputs.claim({out / name: lambda _: False for name in (CARD, WEIGHTS, REFERENCE)}):
        checkpoint = read_checkpoint(file)
        record = records.read_record(file, checkpoint.arguments)
        spec = _architecture(record.spec, timm_name, torchvision)
        card, packed = _converted(file, checkpoint, _card(spec, record, classes, transform), prefix)
        save_model(out, card, packed, reference=None)
    for note in card.assumed:
        log.info("%s", note)
    return StoredModel(out, Workspace().register(out))


def _card(
    spec: NetworkSpec, record: records.Record, classes: Sequence[str], given: Transform
) -> Card:
    codes = class_codes(classes, record.classes)
    if record.processor:
        records.check_against_processor(record.processor, resolve({"": record.transform})[0])
    usual = records.library_transform(spec)
    fit, notes = resolve(
        {"given": given, "recorded": record.transform, f"assumed from {spec.backbone}": usual}
    )
    notes.append(f"The outputs are {', '.join(codes)} ({'given' if classes else 'recorded'}).")
    card = Card(spec, fit, codes, options=record.options, assumed=tuple(notes))
    card.check()
    return card


def _converted(
    file: Path, checkpoint: Checkpoint, card: Card, prefix: str | None
) -> tuple[Card, bytes]:
    """The finished card and weights, once they have been seen to answer as their source does."""
    side = card.geometry.input
    images = torch.cat([probe_image(side, seed) for seed in range(2)])
    with refusing(f"{file} could not be loaded as a {card.network.backbone} of {side} pixels"):
        source, state, notes = _source(file, checkpoint, card, prefix)
        with torch.no_grad():
            expected = logits_of(source.eval()(images))
        packed = weights.pack(state, quantise=False)
        classifier = inspected(card, restore_network(card, weights.unpack(packed)))
    _check_answers(classifier.outputs(images.to(classifier.device)).logits.cpu(), expected, file)
    return replace(classifier.card, assumed=(*notes, *card.assumed)), packed


def _architecture(
    recorded: NetworkSpec | None, timm_name: str | None, torchvision: str | None
) -> NetworkSpec:
    if timm_name and torchvision:
        raise InputError("Give --timm or --torchvision, not both.")
    given = NetworkSpec("timm", timm_name) if timm_name else None
    given = NetworkSpec("torchvision", torchvision) if torchvision else given
    if given and recorded:
        named, known = ((s.architecture, s.backbone.partition(".")[0]) for s in (given, recorded))
        if named != known:
            raise InputError(
                f"The files record a {known[1]} of {known[0]}; leave out --{given.architecture}."
            )
    if spec := given or recorded:
        return spec
    raise InputError("The file does not record its architecture; give --timm or --torchvision.")


def _source(
    file: Path, checkpoint: Checkpoint, card: Card, prefix: str | None
) -> tuple[nn.Module, State, list[str]]:
    """The network as it was trained, the weights to store, and notes on how they were found."""
    spec, classes = card.network, card.classes
    sigmoid = f"The one output's sigmoid is the probability of {classes[-1]}."
    if spec.architecture == "transformers":
        state = checkpoint.states[""]
        single = len(card.options.get("id2label", ())) == 1
        return restore_network(card, state), state, [sigmoid] if single else []

    def build(spec: NetworkSpec, outputs: int) -> nn.Module:
        return build_network(spec, outputs, input_size=card.geometry.input, options=card.options)

    network = build(spec, len(classes))
    try:
        found = matching.match(checkpoint.states, network, prefix)
    except matching.Mismatch as error:
        cause = f"{file} is not {spec.architecture}'s {spec.backbone} with {len(classes)} classes"
        other = replace(spec, architecture="torchvision" if spec.has_timm_interface else "timm")
        try:
            matching.match(checkpoint.states, build(other, len(classes)), prefix)
        except (InputError, matching.Mismatch):
            raise InputError(f"{cause} at {card.geometry.input} pixels: {error}.") from error
        library = other.architecture
        advice = f"its names are {library}'s, so give --{library} {other.backbone}"
        raise InputError(f"{cause}: {advice}.") from error
    # Not strict, since only batch norms' counters can be lacking by now.
    weights.load_into(network, matching.as_two_outputs(found.state, network), strict=False)
    if not found.single_output:
        return network, network.state_dict(), found.notes
    source = build(spec, 1)
    weights.load_into(source, found.state, strict=False)
    return source, network.state_dict(), [*found.notes, sigmoid]


def _check_answers(logits: Tensor, expected: Tensor, file: Path) -> None:
    if not expected.isfinite().all():
        raise InputError(f"The weights in {file} give outputs that are not finite.")
    if not torch.allclose(logits.softmax(1), expected.softmax(1), rtol=0, atol=TOLERANCE):
        raise InputError(f"Imported, {file} would not give its own probabilities; use engine.wrap.")

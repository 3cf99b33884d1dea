"""The commands and their options."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import engine
from engine.cli import output
from engine.cli.output import say, track

app = typer.Typer(
    help="See why a skin-lesion classifier decided as it did. For research; not a medical device.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
data_app = typer.Typer(help="Check or download datasets.", rich_markup_mode=None)
app.add_typer(data_app, name="data")

Data = Annotated[Path, Option(help="A dataset: a folder or a zip.")]
Images = Annotated[list[Path], Argument(help="Image files, folders or zips.")]
ModelName = Annotated[
    str, Option(help="ect-bofm, malafformer, resnet50, or a run's name or folder.")
]
ModelNames = Annotated[list[str] | None, Option(help="May be repeated. Default: every model.")]

Resumable = Annotated[Path, Option(help="A folder. Give it again to resume.")]
Weights = Annotated[Path | None, Option(help="Start the backbone from this file.")]
Pretrained = Annotated[bool | None, Option(help="Start from ImageNet weights.")]


def _finish(problems: Iterable[str]) -> None:
    """The rest of the work is done and saved, but a script should still see a failure."""
    failed = False
    for problem in problems:
        say(f"Error: {problem}")
        failed = True
    raise typer.Exit(int(failed))


def _numbers(text: str | None) -> list[float] | None:
    try:
        return [float(number) for number in text.split(",")] if text else None
    except ValueError as error:
        raise engine.InputError(f"{text!r} is not numbers with commas between.") from error


@app.callback()
def _before_any_command(
    plugin: Annotated[
        list[str] | None,
        Option(help="FILE.py:FUNCTION that adds your own models or methods. May be repeated."),
    ] = None,
) -> None:
    for name in plugin or ():
        engine.load_plugin(name)


@app.command()
def serve(
    data: Annotated[Path | None, Option(help="A dataset: a folder or a zip.")] = None,
    port: Annotated[int, Option(min=1, max=65535)] = 8501,
    host: Annotated[str, Option(help="Any address but loopback needs the token.")] = "127.0.0.1",
    browser: Annotated[bool, Option(help="Open the dashboard in the browser.")] = True,
) -> None:
    """Run the dashboard."""
    from dashboard.server import serve

    serve(data, port, host, browser, track)


@app.command()
def train(
    recipe: Annotated[str, Argument(help="ect-bofm, malafformer, resnet50, ... or timm:NAME.")],
    data: Annotated[list[Path], Option(help="A dataset: a folder or a zip. May be repeated.")],
    out: Resumable,
    epochs: float | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    seed: int | None = None,
    weights: Weights = None,
    pretrained: Pretrained = None,
    teacher: Annotated[str | None, Option(help="Also learn from this model's answers.")] = None,
    split: Annotated[str | None, Option(help="Training:validation:test, such as 3:1:1.")] = None,
    by_image: Annotated[bool, Option("--by-image", help="Split as the papers do.")] = False,
    join_validation: Annotated[
        bool | None, Option("--join-validation", help="Also validate on the dataset's own split.")
    ] = None,
) -> None:
    """Train a model, or resume its run."""
    chosen = engine.get_recipe(
        recipe,
        epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        seed=seed,
        initial_weights=weights and str(weights),
        pretrained=pretrained,
        teacher=teacher,
        join_validation=join_validation,
    ).with_split(split, by_image)
    model = engine.train(chosen, data, out, track=track)
    print(f"The model is in {out}. Use it with --model {model.name}")


@app.command()
def evaluate(
    data: Data,
    model: ModelNames = None,
    cases: Annotated[str | None, Option(help="test, unseen, validation, held-out or all.")] = None,
    out: Annotated[Path | None, Option(help="A folder. Default: in the workspace.")] = None,
) -> None:
    """Measure models on labelled images, leaving out lesions that they have met."""
    from engine.store import evaluations, outputs
    from engine.store.workspace import Workspace

    names = model or list(Workspace().models())
    folders = {name: out / Path(name).name if out and len(names) > 1 else out for name in names}
    for given in filter(None, folders.values()):
        outputs.check(evaluations.files(given))
    for name, folder in folders.items():
        measured = engine.evaluate(name, data, cases=cases, out=folder, track=track)
        print(f"{name}: ", end="")
        output.evaluation(measured)


@app.command()
def ablate(
    grid: Annotated[str, Argument(help="ect-bofm or malafformer; add -paper for full size.")],
    data: Data,
    out: Resumable,
    seeds: Annotated[int, Option(min=1)] = 3,
    variant: Annotated[list[str] | None, Option(help="Only this. May be repeated.")] = None,
    epochs: float | None = None,
    batch_size: int | None = None,
    weights: Weights = None,
    pretrained: Pretrained = None,
) -> None:
    """Train and compare a paper's ablation variants, or carry on."""
    results = engine.ablate(
        grid,
        data,
        out,
        seeds=seeds,
        variants=variant or (),
        track=track,
        epochs=epochs,
        batch_size=batch_size,
        initial_weights=weights and str(weights),
        pretrained=pretrained,
    )
    output.ablation(results)
    print(f"Stored in {out}, and shown on the Results page.")


@app.command()
def fidelity(
    data: Data,
    out: Resumable,
    model: ModelName = "ect-bofm",
    rival: Annotated[str, Option(help="The model whose CAM is compared, or none.")] = "resnet50",
    judge: Annotated[str, Option(help="An independent model, or none.")] = "malafformer",
    images: Annotated[int, Option(min=1, help="At most this many, classes in turn.")] = 500,
    test: Annotated[list[str] | None, Option(help="Only this test. May be repeated.")] = None,
    quick: Annotated[bool, Option("--quick", help="Fewer maps and fills, for a CPU.")] = False,
    area: Annotated[list[float] | None, Option(help="Percent to mask. May be repeated.")] = None,
    epochs: Annotated[float, Option(help="For the two tests that train.")] = 2,
    pretrained: Annotated[bool, Option(help="Start key regions from ImageNet weights.")] = True,
) -> None:
    """Test whether a model's heatmaps are true, or carry on."""
    results = engine.study_fidelity(
        data,
        out,
        model=model,
        rival=None if rival == "none" else rival,
        judge=None if judge == "none" else judge,
        images=images,
        tests=test or (),
        quick=quick,
        areas=area or (),
        epochs=epochs,
        pretrained=pretrained,
        track=track,
    )
    output.fidelity(results)
    print(f"Stored in {out}, and shown on the Fidelity page.")


@app.command()
def precompute(
    data: Data,
    model: ModelNames = None,
    method: Annotated[list[str] | None, Option(help="May be repeated.")] = None,
    split: Annotated[str | None, Option(help="Only this split, such as test.")] = None,
) -> None:
    """Store predictions and heatmaps in the workspace. Run it again to resume."""
    done = engine.precompute(data, model or (), method or (), split=split, track=track)
    print(f"{done.cases:,} cases are ready; {len(done.unreadable):,} could not be read.")
    raise typer.Exit(int(bool(done.unreadable)))


@app.command()
def predict(
    paths: Images,
    out: Annotated[Path, Option(help="A CSV file in the ISIC challenge's format.")],
    model: ModelName = "ect-bofm",
) -> None:
    """Write class probabilities for images."""
    result = engine.predict_files(paths, model, out, track=track)
    for name, answer in result.answers.items():
        if answer.out_of_scope:
            say(f"{name} is out of scope: {answer.out_of_scope}. Do not rely on its row.")
    if any(answer.out_of_scope for answer in result.answers.values()):
        say("The models need colour photographs taken through a dermatoscope.")
    if unfamiliar := sum(answer.unfamiliar for answer in result.answers.values()):
        say(
            f"{unfamiliar:,} of the images are unlike the model's training images, and are flagged."
        )
    print(f"Wrote {len(result.answers):,} rows to {out}")
    _finish(result.unreadable.values())


@app.command()
def explain(
    paths: Images,
    out: Annotated[Path, Option(help="A folder for the overlays and raw maps.")],
    model: ModelName = "ect-bofm",
    method: Annotated[
        str | None, Option(help="evidence, cam, gradcam, ... Default: the first that fits.")
    ] = None,
    target: Annotated[str | None, Option("--class", help="Default: the predicted one.")] = None,
    versus: Annotated[str | None, Option(help="Explain the class rather than this one.")] = None,
) -> None:
    """Write a heatmap overlay and the raw map for each image."""
    from engine.explain.methods import methods_for

    chosen = engine.load_model(model)
    method = method or methods_for(chosen.card)[0].name
    result = engine.explain_files(
        paths, chosen, method, out, target=target, versus=versus, track=track
    )
    for name, remark in result.remarks.items():
        say(f"{name}: {remark}")
    print(f"Wrote {len(result.written):,} explanations to {out}")
    _finish(result.failed.values())


@app.command()
def report(
    data: Data,
    out: Annotated[Path, Option(help="An HTML file.")],
    pinned: Annotated[str | None, Option("--list", help="A list pinned in the dashboard.")] = None,
    case: Annotated[list[str] | None, Option(help="A case's id. May be repeated.")] = None,
    model: ModelName = "ect-bofm",
) -> None:
    """Export cases with their heatmaps and notes as one HTML file that opens offline."""
    from engine.review.report import write_report

    count = write_report(data, out, pinned=pinned, cases=case or (), model=model, track=track)
    print(f"Wrote {count:,} cases to {out}")


@app.command()
def models() -> None:
    """List the models, and the methods that each takes."""
    from engine.explain.methods import methods_for
    from engine.store.workspace import Workspace

    for name, stored in Workspace().models().items():
        place = stored.folder if stored.folder.exists() else "from a plugin"
        print(f"{name}: {stored.card.network.backbone}, {place}")
        print(f"  classes: {', '.join(stored.card.classes)}")
        print(f"  methods: {', '.join(method.name for method in methods_for(stored.card))}")


@app.command()
def import_model(
    file: Annotated[Path, Argument(help="A checkpoint, or a folder of timm or transformers.")],
    out: Annotated[Path, Option(help="A new folder for the model.")],
    timm: Annotated[str | None, Option(help="The architecture's name in timm.")] = None,
    torchvision: Annotated[str | None, Option(help="Or its name in torchvision.")] = None,
    classes: Annotated[str, Option(help="Class names in output order, with commas between.")] = "",
    prefix: Annotated[str | None, Option(help="Which weights, if the file has several.")] = None,
    size: Annotated[int | None, Option(help="The input's side, in pixels.")] = None,
    resize: Annotated[
        int | None, Option(help="Resize the shorter side to this and crop the centre; 0 squashes.")
    ] = None,
    mean: Annotated[str | None, Option(help="Such as 0.5, or 0.485,0.456,0.406.")] = None,
    std: Annotated[str | None, Option(help="Such as 0.5, or 0.229,0.224,0.225.")] = None,
    resampling: Annotated[str | None, Option(help="bilinear, bicubic, lanczos or nearest.")] = None,
) -> None:
    """Take in a classifier that was trained elsewhere, and say what was assumed."""
    model = engine.import_model(
        file,
        timm,
        classes.split(",") if classes else (),
        out,
        torchvision=torchvision,
        prefix=prefix,
        size=size,
        resize=resize,
        mean=_numbers(mean),
        std=_numbers(std),
        resampling=resampling,
    )
    print(f"The model is in {out}. Use it with --model {model.name}")


@data_app.command()
def check(path: Path, as_json: Annotated[bool, Option("--json")] = False) -> None:
    """Say what a dataset holds, and what is missing, unreadable, duplicated or shared."""
    found = engine.check_dataset(path, track=track)
    if as_json:
        print(json.dumps(found, indent=1))
    else:
        output.dataset(found)


@data_app.command()
def download(
    name: Annotated[str, Argument(help="isic2018-validation, -test, -training, ...")],
    out: Annotated[Path | None, Option(help="A folder. Default: in the workspace.")] = None,
    yes: Annotated[bool, Option("--yes", help="Accept the licence without asking.")] = False,
) -> None:
    """Fetch official ISIC files. Run it again to resume."""
    from engine.jobs.download import LICENCE, get_download
    from engine.store.workspace import Workspace

    size = get_download(name).size
    say(LICENCE)
    if not yes:
        typer.confirm(f"Accept the licence and download {size}?", abort=True, err=True)
    folder = engine.download(name, out or Workspace().download_folder(name), track=track)
    print(f'Open it with: lesionlens serve --data "{folder}"')

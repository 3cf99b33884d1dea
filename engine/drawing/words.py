"""What things are called, wherever they are shown."""

from engine.data.labels import clinical_name
from engine.explain.method import Method
from engine.explain.methods import BASELINES

SYNTHETIC = "Synthetic phantom: not a real lesion"
NOT_DERMOSCOPY = "Out of scope: not dermoscopy"
NEEDED = (
    "LesionLens needs a dermoscopic image: a colour close-up of one skin lesion, taken through a"
    " dermatoscope."
)
UNCALIBRATED = "Not calibrated: its probabilities may be too sure."
UNFAMILIAR = "Unlike this model's training images, so trust it less."

# By the name of the folder that lies beside a shipped model's weights.
EVALUATIONS = {
    "test": "ISIC 2018 test set",
    "task2-test": "Other clinics: ISIC 2018 Task 2 test set",
    "milk10k-validation": "MILK10k: validation lesions",
    "acral-validation": "Hands and feet: validation lesions",
}


def scope_flag(out_of_scope: str, unfamiliar: bool) -> str:
    """What must be said beside any result for an image, or ""."""
    if out_of_scope:
        return f"Out of scope: {out_of_scope}. This result means nothing."
    return UNFAMILIAR if unfamiliar else ""


def refusal(reason: str) -> str:
    return f"Out of scope: {reason}. {NEEDED}"


def percent(probability: float) -> str:
    """Never a flat 0 or 100, which no model has earned."""
    if probability < 0.005:
        return "<1%"
    return ">99%" if probability >= 0.995 else f"{probability:.0%}"


def map_title(model_title: str, method: Method) -> str:
    """A baseline knows nothing of the model, so it does not bear its name."""
    return method.title if method.name in BASELINES else f"{model_title} · {method.title}"


def class_title(target: str, versus: str) -> str:
    if not target:
        return "class not recorded"
    contrast = f" rather than {clinical_name(versus)}" if versus else ""
    return f"for {clinical_name(target)}{contrast}"

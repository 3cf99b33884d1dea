"""LesionLens: train skin-lesion classifiers, explain them, and test the explanations.

The names below are the public API (docs/python.md). Each is imported on first use, so that
importing `engine` is instant and does not load torch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "InputError": "errors",
    "Method": "explain.method",
    "Needs": "explain.method",
    "Protocol": "masking.curves",
    "ablate": "jobs.ablate",
    "check_dataset": "jobs.check",
    "download": "jobs.download",
    "evaluate": "jobs.evaluate",
    "explain_files": "jobs.explain",
    "get_recipe": "training.recipes",
    "import_model": "jobs.import_model",
    "load_model": "model",
    "load_plugin": "jobs.plugins",
    "masking_curve": "masking.curves",
    "phantom": "data.phantoms",
    "precompute": "jobs.precompute",
    "predict_files": "jobs.predict",
    "read_cases": "jobs.read_cases",
    "register_method": "explain.methods",
    "robustness": "studies.probes",
    "stream_responses": "studies.probes",
    "study_fidelity": "jobs.study_fidelity",
    "train": "training.run",
    "wrap": "importing.wrapping",
    "write_report": "review.report",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'engine' has no attribute {name!r}")
    return getattr(import_module(f"engine.{_HOMES[name]}"), name)

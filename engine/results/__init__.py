"""What has been measured, as tables and sentences. The pages use only the names below."""

from engine.evaluation.papers import TABLES as PUBLISHED
from engine.evaluation.summary import Evaluation
from engine.results.ablations import Ablation
from engine.results.evaluations import LiveEvaluation, StoredEvaluations
from engine.results.fidelity import FidelityStudy
from engine.results.notes import NotesSummary

__all__ = [
    "PUBLISHED",
    "Ablation",
    "Evaluation",
    "FidelityStudy",
    "LiveEvaluation",
    "NotesSummary",
    "StoredEvaluations",
]

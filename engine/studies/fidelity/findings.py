"""A finished study in plain sentences. Every claim follows from the stored figures."""

from engine.studies.fidelity.definition import Results
from engine.studies.fidelity.registry import TESTS


def sentences(results: Results) -> list[str]:
    return [said for test in TESTS for said in about(results, test)]


def about(results: Results, test: str) -> list[str]:
    found = results["tests"].get(test)
    return list(TESTS[test].findings(results, found)) if found else []

"""The one list of the study's tests."""

from engine.studies.fidelity import key_regions, masking, planted, sanity, shortcuts, streams

_MODULES = (masking, sanity, planted, streams, shortcuts, key_regions)
TESTS = {module.TEST.name: module.TEST for module in _MODULES}

import os

from tests.browser.walk import Walk


def test_a_random_walk_loses_nothing(clinic, visit):
    seed, steps = int(os.environ.get("WALK_SEED", 1)), int(os.environ.get("WALK_STEPS", 12))
    walk = Walk(visit(f"{clinic.url}/?panels=ect-bofm:cam,resnet50:cam"), clinic, seed)
    walk.run(steps)

from dataclasses import replace

import numpy as np
import pytest

from real2sim.scene.trust import trust_in
from tests.render.cases import blob

# At the origin, and passed at 3 m by cameras that saw it from 20 m before to 2 m before.
PASSED = replace(blob((0, 0, 0), (1, 1, 1)), seen_from=np.float32([[(-20, 3, 1.5), (-2, 3, 1.5)]]))


def trust(gaussians, *eye):
    return trust_in(gaussians, np.array(eye, float))[0]


def test_trust_is_whole_along_the_path_and_falls_away_from_it():
    assert [trust(PASSED, x, 3, 1.5) for x in (-20, -9, -2)] == pytest.approx([1, 1, 1])
    assert 1 > trust(PASSED, -6, 3, 4) > trust(PASSED, -6, 3, 9) > trust(PASSED, 8, -3, 1.5) > 0


def test_a_much_closer_look_from_the_same_side_is_trusted_less():
    assert trust(PASSED, -0.4, 0.6, 0.3) < 0.5


def test_what_no_camera_saw_has_none():
    assert trust(replace(PASSED, seen_from=np.zeros((1, 2, 3), np.float32)), -9, 3, 1.5) == 0


def test_without_cameras_it_follows_provenance():
    kinds = [replace(PASSED, seen_from=None, provenance=np.uint8([kind])) for kind in (1, 2, 3)]
    assert 1 == trust(kinds[0], 5, 0, 0) > trust(kinds[1], 5, 0, 0) > trust(kinds[2], 5, 0, 0) > 0

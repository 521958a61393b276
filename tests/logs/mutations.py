"""For property tests: a damaged log reads, or is refused in one line."""

import numpy as np

from real2sim import InputError, read_log


def mutated(content, rng):
    """Cut short, or with a few bytes changed."""
    if rng.random() < 0.15:
        return content[: rng.integers(len(content))]
    changed = np.frombuffer(content, np.uint8).copy()
    places = rng.integers(len(content), size=rng.integers(1, 4))
    changed[places] = rng.integers(256, size=len(places))
    return changed.tobytes()


def survives(path):
    """Whether the log and all of its captures load."""
    try:
        log = read_log(path)
        streams = [camera.images for camera in log.cameras] + [lidar.sweeps for lidar in log.lidars]
        for capture in (capture for stream in streams for capture in stream.values()):
            assert np.isfinite(capture.load()).all()
    except InputError as error:
        assert "\n" not in str(error)
        return False
    assert np.isfinite(log.ego.at(log.frame_times)).all()
    return True

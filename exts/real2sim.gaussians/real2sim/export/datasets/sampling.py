"""The frames that are still to be written, measured one after another."""

from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from real2sim.export.datasets.layout import Layout
from real2sim.export.datasets.truth import Sample
from real2sim.sensors.picture import Picture
from real2sim.sensors.suite import Moment, Sensors


def samples(sensors: Sensors, layout: Layout, indices: Sequence[int], harmonise: bool) -> Iterator[Sample]:
    """Each of `indices`, which rise. It is the same whichever others are asked for."""
    plan, wanted = layout.plan, set(indices)
    for index, moment, pictures in _pictures(sensors, layout, indices, harmonise and bool(layout.cameras)):
        if index in wanted:
            sweeps = {name: moment.sweep(name) for name in layout.lidars}
            ego = plan.platform.motion(index)
            yield Sample(
                index, plan.timeline.numbers[index], moment.time, ego, moment.boxes, pictures, sweeps
            )


def _pictures(
    sensors: Sensors, layout: Layout, indices: Sequence[int], harmonise: bool
) -> Iterator[tuple[int, Moment, dict[str, Picture]]]:
    """With `harmonise`, also of the neighbours that those depend on."""
    times, moments = layout.plan.timeline.times, deque[tuple[int, Moment]]()

    def drawn(run: Sequence[int]) -> Iterator[dict[str, Picture]]:
        for index in run:
            moments.append((index, moment := sensors.at(times[index])))
            yield {name: moment.picture(name, size=layout.plan.platform.size) for name in layout.cameras}

    streams = [drawn(indices)]
    if harmonise:
        from real2sim.sensors.harmoniser import REACH, harmonised

        near = np.unique(
            np.add.outer(np.array(indices, int), range(-REACH, REACH + 1)).clip(0, len(times) - 1)
        )
        runs = np.split(near, np.flatnonzero(np.diff(near) > 1) + 1)
        streams = [harmonised(drawn(run.tolist())) for run in runs if len(run)]
    for stream in streams:
        for pictures in stream:
            yield *moments.popleft(), pictures

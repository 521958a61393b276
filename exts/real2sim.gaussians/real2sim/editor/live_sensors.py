"""The sensor suite on a worker, measuring what the editor shows."""

from real2sim.compute.devices import Device
from real2sim.editor.frozen import Frozen
from real2sim.editor.instants import Instant
from real2sim.sensors.lidar.sweeping import Sweep
from real2sim.sensors.suite import Moment, Sensors


class LiveMoment(Moment):
    """Only the sensors are read from the copy of the stage, so an edit loads and packs no splats again."""

    def __init__(self, sensors: Sensors, instant: Instant) -> None:
        super().__init__(sensors, instant.time)
        self.snapshot, self.boxes = instant.snapshot, instant.boxes
        self.weather, self._conditions = instant.weather, instant.conditions


class LiveSensors:
    """Use it from one thread."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._sensors: tuple[Frozen, Sensors] | None = None
        self._sweeps: tuple[Instant, dict[str, Sweep]] | None = None

    def at(self, instant: Instant) -> Moment:
        if self._sensors is None or self._sensors[0] is not instant.rig:
            self._sensors = instant.rig, Sensors(instant.rig.open(), device=self._device)
        return LiveMoment(self._sensors[1], instant)

    def sweeps(self, instant: Instant) -> dict[str, Sweep]:
        """Of every LiDAR. They are kept while only the camera moves."""
        if self._sweeps is None or self._sweeps[0] is not instant:
            moment = self.at(instant)
            self._sweeps = instant, {name: moment.sweep(name) for name in moment.sensors.lidars}
        return self._sweeps[1]

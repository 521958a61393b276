"""A request made into pixels, on the viewport's worker."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from real2sim.compute.devices import Device
from real2sim.editor import false_colours
from real2sim.editor.box_lines import draw_boxes
from real2sim.editor.colouring import Colouring, Legend
from real2sim.editor.compositing import opaque, over_meshes
from real2sim.editor.instants import FLOW_SECONDS, Drift
from real2sim.editor.live_sensors import LiveSensors
from real2sim.editor.pictures import Request
from real2sim.render.interface import Frame, Presenter
from real2sim.scene import provenance, trust
from real2sim.scene.cameras import View
from real2sim.scene.snapshot import Snapshot
from real2sim.sensors.classes import class_image
from real2sim.sensors.flow import Sight, flow_between
from real2sim.sensors.normals import Normals
from real2sim.sensors.weather.painter import WeatherPainter
from real2sim.support.arrays import Array


class Drawing:
    """It holds buffers, so use it from one thread."""

    def __init__(self, presenter: Presenter, device: Device) -> None:
        self.presenter, self._sensors = presenter, LiveSensors(device)
        self._provenance, self._trust = provenance.Recolouring(), trust.TrustColouring()

    def draw(self, request: Request, snapshot: Snapshot, view: View) -> tuple[Any, Legend]:
        """`view` is the request's, at any size. A plain picture stays on the device that drew it."""
        extras, frame, legend = request.extras, None, Legend()
        if request.colouring.measures and extras.instant:
            measured = extras.instant.snapshot.seen_from(view.world_from_camera[:3, 3])
            frame = self.presenter.render(measured, view, labels=True)
            rgb, legend = self._measured(request, measured, view, frame)
            pixels = opaque(rgb)
        elif extras.conditions:
            frame = self._painter.render(snapshot, view, extras.conditions, labels=True)
            if request.occluder is None:
                pixels = opaque(frame.rgb)
            else:
                pixels = over_meshes(frame, view, request.occluder, extras.conditions.weather)
        else:
            tinted, legend = self._tinted(snapshot, view, request.colouring)
            pixels = self.presenter.present(tinted, view, request.occluder)
        if extras.boxes and extras.instant:
            frame = frame or self.presenter.render(snapshot, view, labels=True)
            pixels = pixels if isinstance(pixels, np.ndarray) else pixels.cpu().numpy()
            draw_boxes(pixels, view, extras.instant.boxes, frame, request.colouring.measures)
        return pixels, legend

    @cached_property
    def _painter(self) -> WeatherPainter:
        return WeatherPainter(self.presenter)

    @cached_property
    def _normals(self) -> Normals:
        return Normals()

    def _tinted(self, snapshot: Snapshot, view: View, colouring: Colouring) -> tuple[Snapshot, Legend]:
        if colouring is Colouring.PROVENANCE:
            return self._provenance.tinted(snapshot), Legend(provenance.LEGEND)
        if colouring is Colouring.TRUST:
            return self._trust.tinted(snapshot, view.world_from_camera[:3, 3]), Legend(trust.LEGEND)
        return snapshot, Legend()

    def _measured(
        self, request: Request, snapshot: Snapshot, view: View, frame: Frame
    ) -> false_colours.Shown:
        instant, depth, instance = request.extras.instant, frame.depth, frame.instance
        assert instant is not None and depth is not None and instance is not None
        match request.colouring:
            case Colouring.DEPTH:
                return false_colours.depth_picture(depth)
            case Colouring.NORMALS:
                normals = self._normals.draw(self.presenter, snapshot, view, frame)
                return false_colours.normals_picture(normals, depth)
            case Colouring.INSTANCES:
                return false_colours.instance_picture(frame.rgb, instance, instant.boxes)
            case Colouring.CLASSES:
                labels = {box.instance: box.label for box in instant.boxes}
                return false_colours.class_picture(class_image(view, depth, instance, labels, instant.ground))
            case Colouring.FLOW if drift := request.extras.drift:
                return false_colours.flow_picture(_flow(Sight(snapshot, view, depth, instance), drift))
            case Colouring.FLOW:
                return frame.rgb, Legend("Step or play, to see the flow of this simulation.")
            case _:
                sweeps, intensity = (
                    self._sensors.sweeps(instant),
                    request.colouring is Colouring.LIDAR_INTENSITY,
                )
                return false_colours.lidar_picture(frame.rgb, depth, view, [*sweeps.values()], intensity)


def _flow(now: Sight, drift: Drift) -> Array:
    """Pixels in `FLOW_SECONDS`. What is hidden then is not asked, so that picture is never drawn."""
    view = replace(now.view, world_from_camera=drift.camera_motion @ now.view.world_from_camera)
    then = replace(now, snapshot=drift.snapshot, view=view)
    return flow_between(now, then).vectors * np.float32(FLOW_SECONDS / drift.seconds)

"""A picture in weather: the clear one, lit anew on the CPU through its depth."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from real2sim.compute.native import LANES, Library, Structs
from real2sim.compute.threads import thread_count
from real2sim.render.interface import Frame, Renderer
from real2sim.scene.cameras import Exposure, View
from real2sim.scene.lamps import Beam
from real2sim.scene.lenses import Lens
from real2sim.scene.shadows import GAMMA
from real2sim.scene.snapshot import Snapshot
from real2sim.sensors.normals import Normals, padded_width, ray_planes
from real2sim.sensors.weather import terrain
from real2sim.sensors.weather.conditions import Conditions
from real2sim.sensors.weather.motion import CameraMotion, motion_of
from real2sim.sensors.weather.palette import darkness, palette_of
from real2sim.sensors.weather.placing import footprint_rows, lamp_rows
from real2sim.sensors.weather.rain import streaks_in
from real2sim.support.arrays import Array

_GAINS = 8192
_BAND = 16
"""Rows in which one task draws rain."""
_FRINGE = np.ones((7, 7), np.uint8)
"""Faint pixels have no depth, and take that of what is this near."""
_SOFTENING, _MOST_SOFTENING = 0.007, 32
"""Radians, and pixels, over which normals are averaged. Foliage would sparkle under a lamp."""
_PLANES = {
    "distance": 1,
    "cover": 1,
    "ground": 1,
    "height_above": 1,
    "tone": 1,
    "colour": 3,
    "lit": 3,
    "seen": 3,
}
_SOURCES = "maths", "picture", "sky", "lamps", "survey", "light", "mirror", "compose", "rain", "develop"
_LIBRARY = Library(
    "weather",
    [Path(__file__).with_name("native") / f"{name}.h" for name in _SOURCES],
    {
        "GAMMA": GAMMA,
        "GAINS": _GAINS,
        "BAND": _BAND,
        "CELL": terrain.CELL,
        "NODES": terrain.NODES,
        **{f"{beam.name}_BEAM": int(beam) for beam in Beam},
    },
)


class WeatherPainter:
    """It holds buffers, so use one from one thread at a time."""

    def __init__(self, renderer: Renderer) -> None:
        self._renderer = renderer
        self._normals = Normals()
        self._picture = Structs(_LIBRARY, "Picture")

    def render(
        self, snapshot: Snapshot, view: View, conditions: Conditions | None, *, labels: bool = False
    ) -> Frame:
        """Its labels are those of the clear picture."""
        if conditions is None:
            return self._renderer.render(snapshot, view, labels=labels)
        lens, weather, motion = view.lens, conditions.weather, motion_of(view, conditions.carrier)
        clear = self._draw_clear(snapshot, view, palette_of(weather).sunshine)
        self._describe_camera(view, motion)
        self._describe_world(snapshot, view, conditions)
        rgb = np.empty_like(clear.rgb)
        self._picture.set(developed=rgb)

        self._run("survey", lens.height)
        self._run("sight_lamps", int(self._picture.array["lamp_count"][0]))
        self._run("light", lens.height)
        if weather.wetness:
            self._run("mirror", (lens.height + 1) // 2)
            self._run("roughen", (lens.height + 1) // 2)
        self._run("compose", lens.height)
        if weather.rain:
            self._draw_rain(view, motion, conditions)
        self._run("develop", lens.height)
        return replace(clear, rgb=rgb) if labels else Frame(rgb)

    def _run(self, kernel: str, tasks: int) -> None:
        _LIBRARY.run(kernel, self._picture, tasks, thread_count())

    def _draw_clear(self, snapshot: Snapshot, view: View, sunshine: float) -> Frame:
        """Before the camera's exposure, and with `sunshine` of the actors' shadows."""
        plain = replace(view, exposure=Exposure())
        clear = self._renderer.render(snapshot.without_shadows(), plain, labels=True)
        assert clear.depth is not None and clear.alpha is not None and clear.instance is not None
        rgb = clear.rgb
        if sunshine and any(part.shadow for part in snapshot.parts):
            rgb = cv2.addWeighted(self._renderer.render(snapshot, plain).rgb, sunshine, rgb, 1 - sunshine, 0)
        normals, reach = (
            self._normals.planes(clear.depth, view.lens),
            round(_SOFTENING / view.lens.pixel_angle),
        )
        for plane in normals:
            cv2.blur(plane, (2 * min(reach, _MOST_SOFTENING) + 1,) * 2, dst=plane)
        solid = clear.depth > 0
        nearest = cv2.erode(np.where(solid, clear.depth, np.float32(1e9)), _FRINGE)
        self._picture.set(
            rgb=np.ascontiguousarray(rgb),
            backdrop=np.ascontiguousarray(self._renderer.render(Snapshot((), snapshot.sky), plain).rgb),
            alpha=np.ascontiguousarray(clear.alpha),
            least_alpha=cv2.erode(clear.alpha, _FRINGE),
            depth=np.where(solid, clear.depth, nearest),
            instance=np.ascontiguousarray(clear.instance),
            normals=normals,
        )
        return clear

    def _describe_camera(self, view: View, motion: CameraMotion) -> None:
        picture, lens, stride = self._picture, view.lens, padded_width(view.lens.width)
        picture.set(
            **{name: getattr(lens, name) for name in ("width", "height", "fx", "fy", "cx", "cy", "readout")},
            stride=stride,
            pixel_angle=lens.pixel_angle,
            rays=ray_planes(lens),
            gains=_gains(lens),
            axes=view.world_from_camera[:3, :3],
            eye=view.world_from_camera[:3, 3],
            velocity=motion.velocity,
            spin=motion.spin,
            gain=view.exposure.gain,
            bias=view.exposure.bias,
        )
        for name, count in _PLANES.items():
            picture.reserve(name, count * lens.height * stride)
        for name in ("sharp", "rough"):
            picture.reserve(name, 4 * ((lens.height + 1) // 2) * padded_width(stride // 2))

    def _describe_world(self, snapshot: Snapshot, view: View, conditions: Conditions) -> None:
        weather, eye = conditions.weather, view.world_from_camera[:3, 3]
        lamps = lamp_rows(_LIBRARY.element("Lamp"), snapshot, view, conditions)
        footprints = footprint_rows(_LIBRARY.element("Footprint"), snapshot, eye, conditions)
        heights, corner = terrain.terrain_around(conditions.ground, eye)
        x, y, _ = conditions.sun.direction
        self._picture.set(
            **vars(palette_of(weather)),
            sunset=(np.cos(np.arctan2(y, x)), np.sin(np.arctan2(y, x))),
            darkness=darkness(weather),
            extinction=weather.extinction,
            wetness=weather.wetness,
            rain=weather.rain,
            time=conditions.time % 3600 if weather.rain else 0.0,
            seed=conditions.seed % 2**31,
            terrain=heights,
            terrain_corner=corner - eye,
            lamps=lamps,
            lamp_count=len(lamps),
            footprints=footprints,
            footprint_count=len(footprints),
        )

    def _draw_rain(self, view: View, motion: CameraMotion, conditions: Conditions) -> None:
        streaks = streaks_in(view, motion, conditions)
        drops = np.zeros(len(streaks.widths), _LIBRARY.element("Drop"))
        drops["position"], drops["ends"] = streaks.positions - view.world_from_camera[:3, 3], streaks.ends
        drops["width"], drops["strength"] = streaks.widths, streaks.strengths
        self._picture.set(drops=drops, drop_count=len(drops))
        self._run("light_drops", -(-len(drops) // LANES))
        self._run("draw_drops", -(-view.lens.height // _BAND))


@lru_cache(maxsize=16)
def _gains(lens: Lens) -> Array:
    """[_GAINS] a ray's radius in the image over the sine of its angle, by the sine of half that angle.

    They leave out tangential distortion, and are huge where the lens sees nothing.
    """
    angles = 2 * np.arcsin((np.arange(_GAINS) + 0.5) / _GAINS)
    seen = lens.angular | (angles < 1.55)
    points = np.column_stack([np.sin(angles), 0 * angles, np.where(seen, np.cos(angles), 1)])
    right, left = (lens.project(points * (side, 1, 1))[:, 0] for side in (1, -1))
    return np.where(seen, (right - left) / (2 * lens.fx * np.sin(angles)), 1e6).astype(np.float32)

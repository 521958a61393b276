"""What the C++ calls for each frame."""

from dataclasses import dataclass, replace

from real2sim.hydra.gathering import Gathered, Gatherer
from real2sim.hydra.outputs import cleared, filled
from real2sim.hydra.request import Request
from real2sim.render.select import open_renderer
from real2sim.support.arrays import Array
from real2sim.support.errors import InputError


@dataclass(frozen=True, eq=False)
class Painting:
    images: list[Array]
    """One for each of the request's outputs."""
    problems: list[str]
    """A line for each thing that could not be drawn."""


class Painter:
    """One for each render pass. Hosts ask again and again for the same picture, which is drawn once."""

    def __init__(self) -> None:
        self._gatherer = Gatherer()
        self._renderer = open_renderer()
        self._drawn: tuple[object, ...] = ()
        self._images: list[Array] = []

    def paint(self, request: Request) -> Painting:
        problems: set[str] = set()
        try:
            scene = self._gatherer.gather(request, problems)
            if (wanted := _essence(request, scene)) != self._drawn:
                frame = self._renderer.render(scene.snapshot, scene.view, labels=True)
                self._images = [filled(output, request, scene, frame) for output in request.outputs]
                self._drawn = wanted
        except InputError as error:
            return Painting([cleared(output) for output in request.outputs], sorted({*problems, str(error)}))
        return Painting(self._images, sorted(problems))


def _essence(request: Request, scene: Gathered) -> tuple[object, ...]:
    """All that the images depend on. Gaussians and skies compare by identity."""
    parts = [
        (p.gaussians, p.world_from_local.tobytes(), p.colour_phase, p.as_recorded)
        for p in scene.snapshot.parts
    ]
    view = scene.view.world_from_camera.tobytes(), scene.view.exposure, scene.metres_per_unit
    return replace(request, items=[], camera=None), view, parts, scene.snapshot.sky, scene.ids.tobytes()

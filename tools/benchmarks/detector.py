"""Whether a pretrained detector still sees a vehicle when it is turned on the spot, in its street.

    python -m tools.benchmarks.detector ACTOR SHEET.jpg SCENE [PEER ...] [--time S]

It needs the `bench` extra, and downloads `facebook/detr-resnet-50` from the Hugging Face hub. The peer is
the same drive reconstructed with `--no-bodywork`. SHEET shows the first scene's pictures.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from PIL import Image, ImageDraw
from transformers import pipeline

from real2sim import Rotate, SceneStage, edit_scene, open_renderer
from real2sim.export.turntable import HEADINGS
from real2sim.support.arrays import Array
from tools.benchmarks.small_detector import overlap

MODEL = "facebook/detr-resnet-50"
VEHICLES = ("car", "truck", "bus")
CONFIDENCE = 0.9
MIN_OVERLAP = 0.5
"""Between a detection's box and that of the actor's pixels."""
_CROP = 320, 200


def turned(scene: Path, actor: str, degrees: float, time_s: float) -> tuple[Array, Array]:
    """The first camera's picture, and the left, top, right and bottom of the actor in it."""
    with TemporaryDirectory() as folder:
        stage = SceneStage.open(
            edit_scene(scene, [Rotate(actor, degrees, time=time_s)], Path(folder, "e.usda"))
        )
        view = stage.view(stage.trained_camera_names[0], time_s)
        frame = open_renderer().render(stage.snapshot(time_s), view, labels=True)
        rows, columns = np.nonzero(np.asarray(frame.instance) == stage.actor(actor).instance)
    return frame.rgb, np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])


def main(actor: str, sheet: Path, scenes: list[Path], time: float = 1.0) -> None:
    detect, crops = pipeline("object-detection", model=MODEL), []
    for scene in scenes:
        verdicts = []
        for degrees in HEADINGS:
            pixels, box = turned(scene, actor, degrees, time)
            picture = Image.fromarray(pixels)
            found = [
                (each["score"], each["label"])
                for each in detect(picture, threshold=0.05)
                if each["label"] in VEHICLES and overlap(np.array([*each["box"].values()]), box) > MIN_OVERLAP
            ]
            verdicts.append(max(found, default=(0.0, "nothing")))
            corner = (box[:2] + box[2:] - _CROP) // 2
            crops.append(picture.crop((*corner, *(corner + _CROP))))
            ImageDraw.Draw(crops[-1]).text(
                (4, 2), "{1} {0:.2f}".format(*verdicts[-1]), "yellow", stroke_width=1, stroke_fill="black"
            )
        passed = sum(score >= CONFIDENCE for score, _ in verdicts)
        print(
            f"{scene}: {passed} of {len(verdicts)}:",
            ", ".join(f"{label} {score:.2f}" for score, label in verdicts),
        )
    Image.fromarray(
        np.vstack([np.hstack([*map(np.asarray, crops[row : row + 4])]) for row in range(0, len(HEADINGS), 4)])
    ).save(sheet)


if __name__ == "__main__":
    typer.run(main)

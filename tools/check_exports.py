"""Open exports with nuscenes-devkit and pycocotools, have those draw the boxes, and check what they read.

    python tools/check_exports.py DIR

DIR holds `nuscenes`, `kitti` and `coco`: one scene, exported with the same rig and frames. The pictures go to
`DIR/pictures`. The devkit needs NumPy 1, so this runs in an environment of its own, without Real2Sim.
"""
# mypy: disable-error-code="import-not-found,import-untyped"

import argparse
import io
import json
import sys
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from nuscenes.eval.common.loaders import load_gt
from nuscenes.eval.detection.data_classes import DetectionBox
from nuscenes.nuscenes import NuScenes
from nuscenes.utils.data_classes import LidarPointCloud
from nuscenes.utils.geometry_utils import BoxVisibility, points_in_box, view_points
from nuscenes.utils.kitti import KittiDB
from pycocotools import mask as masks
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from pyquaternion import Quaternion
from scipy.spatial import Delaunay

_INSIDE = 0.95
"""Of the actors' pixels, in their boxes. Mirrors, and the soft edges of Gaussians, reach beyond a box."""
_FILLED = 0.5
"""Of a box's outline, that a whole actor covers. Without this, a box of any greater size would pass."""
_LEAST_PIXELS = 200

Check = tuple[str, str, bool | np.bool_]
"""What was checked, what was found, and whether that is right."""


class Export:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.contents = json.loads((root / "manifest.json").read_text())["contents"]
        self.frames = [json.loads(path.read_text()) for path in sorted(root.glob("truth/[0-9]*.json"))]

    def camera(self, name: str) -> dict[str, Any] | None:
        return next((each for each in self.contents["rig"]["cameras"] if each["name"] == name), None)


class Masks:
    """COCO's masks, against which the other formats' boxes are scored."""

    def __init__(self, export: Export, coco: COCO) -> None:
        self._export, self._coco = export, coco
        self._images = {(image["frame"], image["camera"]): image["id"] for image in coco.imgs.values()}
        self._inside: list[tuple[int, int]] = []
        self._filled: list[float] = []

    def score(self, other: Export, frame: int, camera: str, track: int, box: Any, matrix: Any) -> None:
        """A devkit's `box` in the camera's frame. One that stands in for another has no masks."""
        if other.camera(camera) != self._export.camera(camera) or box.corners()[2].min() < 0.5:
            return
        outline = Delaunay(view_points(box.corners(), matrix, normalize=True)[:2].T)
        for each in self._coco.imgToAnns[self._images[frame, camera]]:
            if each["track_id"] == track and each["area"] >= _LEAST_PIXELS:
                mask = self._coco.annToMask(each)
                self._inside.append(
                    ((outline.find_simplex(np.argwhere(mask)[:, ::-1]) >= 0).sum(), each["area"])
                )
                if each["occlusion"] < 0.05 and not each["truncation"]:
                    sides = np.diff(outline.points[outline.simplices], axis=1)
                    self._filled.append(each["area"] / np.abs(np.linalg.det(sides) / 2).sum())

    def checks(self) -> Iterator[Check]:
        inside, pixels = np.sum([(0, 0), *self._inside], axis=0)
        share, filled = inside / max(pixels, 1), np.median(self._filled or [0])
        yield "mask pixels inside their box", f"{share:.1%}, in {len(self._inside)} boxes", share >= _INSIDE
        yield (
            "box that a whole actor fills",
            f"{filled:.0%}, the median of {len(self._filled)}",
            filled >= _FILLED,
        )


def check_coco(export: Export, coco: COCO, pictures: Path) -> Iterator[Check]:
    annotations = list(coco.anns.values())
    agreeing = sum(
        masks.area(rle := each["segmentation"]) == each["area"]
        and masks.toBbox(rle).tolist() == each["bbox"]
        and masks.encode(masks.decode(rle))["counts"].decode() == rle["counts"]
        for each in annotations
    )
    yield (
        "masks with their own area and box",
        f"{agreeing} of {len(annotations)}",
        agreeing == len(annotations) > 0,
    )
    with redirect_stdout(io.StringIO()):
        found = [
            {key: each[key] for key in ("image_id", "category_id", "segmentation")} | {"score": 1}
            for each in annotations
        ]
        evaluation = COCOeval(coco, coco.loadRes(found), "segm")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    yield "COCOeval of its own masks", f"AP {evaluation.stats[0]:.3f}", evaluation.stats[0] > 0.999

    busiest = max(coco.imgToAnns, key=lambda image: len(coco.imgToAnns[image]))
    plt.figure(figsize=(14, 8), layout="tight")
    plt.imshow(plt.imread(export.root / coco.imgs[busiest]["file_name"]))
    coco.showAnns(coco.imgToAnns[busiest], draw_bbox=True)
    plt.axis("off")
    plt.savefig(pictures / "coco.png", bbox_inches="tight")


def check_nuscenes(export: Export, scored: Masks, pictures: Path) -> Iterator[Check]:
    data, counts, slips, on_road = NuScenes("v1.0-mini", str(export.root), verbose=False), [], [], []
    token = data.scene[0]["first_sample_token"]
    for frame in export.frames:
        sample = data.get("sample", token)
        actors = dict(zip(sample["anns"], frame["actors"], strict=True))
        path, boxes, _ = data.get_sample_data(sample["data"]["LIDAR_TOP"])
        points = LidarPointCloud.from_file(path).points[:3]
        for box in boxes:
            counts.append(
                (points_in_box(box, points).sum(), data.get("sample_annotation", box.token)["num_lidar_pts"])
            )
            slips.append(np.linalg.norm(data.box_velocity(box.token) - actors[box.token]["velocity"]))
        pose = data.get("ego_pose", data.get("sample_data", sample["data"]["LIDAR_TOP"])["ego_pose_token"])
        on_road.append(data.map[0]["mask"].is_on_mask(*pose["translation"][:2])[0])
        for camera, channel in export.contents["channels"].items():
            if channel.startswith("CAM"):
                _, boxes, matrix = data.get_sample_data(sample["data"][channel], BoxVisibility.NONE)
                for box in boxes:
                    scored.score(export, frame["frame"], camera, actors[box.token]["track"], box, matrix)
        token = sample["next"]
    found, stated = np.transpose([pair for pair in counts if pair[0]] or [(0, 0)])
    yield "samples, by their links", str(len(export.frames)), token == ""
    # A point on a face may fall to either side once it is float32.
    yield (
        "points in boxes",
        f"{found.sum()}, for {stated.sum()} stated",
        np.abs(found - stated).max() <= 1 < found.sum(),
    )
    yield (
        "box_velocity against the truth",
        f"{np.nanquantile(slips, 0.95):.3f} m/s for 95%",
        np.nanquantile(slips, 0.95) < 0.5,
    )
    yield "ego on the map's road", f"{sum(on_road)} of {len(on_road)}", all(on_road)
    with redirect_stderr(io.StringIO()):
        loaded = len(load_gt(data, "mini_train", DetectionBox).all)
    yield "boxes that its evaluation loads", f"{loaded} of {len(counts)}", loaded > 0
    yield from scored.checks()
    token = data.sample[len(data.sample) // 2]["token"]
    data.render_sample(token, out_path=str(pictures / "nuscenes.png"), verbose=False)
    data.render_pointcloud_in_image(token, 2, out_path=str(pictures / "nuscenes_points.png"), verbose=False)


def check_kitti(export: Export, scored: Masks, pictures: Path) -> Iterator[Check]:
    data, hits = KittiDB(str(export.root), ("training",)), []
    lefts = [name for name, folder in export.contents["channels"].items() if folder.endswith("image_02")]
    for frame in export.frames:
        actors = {actor["track"]: actor for actor in frame["actors"]}
        for camera, (name, lines) in zip(lefts, frame["labels"]["label_2"].items(), strict=True):
            token = f"training_{name}"
            transforms, cloud = data.get_transforms(token, data.root), data.get_pointcloud(token, data.root)
            cloud.rotate(data.kitti_to_nu_lidar.rotation_matrix)
            kinds = [
                line.split()[0]
                for line in Path(data.get_filepath(token, "label_2", data.root)).read_text().splitlines()
            ]
            tracks = [line["track"] for line, kind in zip(lines, kinds, strict=False) if kind != "Misc"]
            for track, box in zip(tracks, data.get_boxes(token), strict=True):
                hits.append((points_in_box(box, cloud.points[:3], 1.1).sum(), actors[track]["returns"]))
                box.rotate(data.kitti_to_nu_lidar_inv)
                box.rotate(Quaternion(matrix=transforms["velo_to_cam"]["R"], atol=1e-6))
                box.translate(transforms["velo_to_cam"]["T"])
                scored.score(export, frame["frame"], camera, track, box, transforms["p_left"])
    share = np.min(hits, axis=1).sum() / max(np.sum(hits, axis=0)[1], 1)
    yield "actors' returns in boxes 10% larger", f"{share:.1%}, in {len(hits)} boxes", share > 0.9
    yield from scored.checks()
    _, axes = plt.subplot_mosaic([["boxes", "above"], ["flat", "above"]], figsize=(18, 8))
    for place, sensor in (("boxes", "camera"), ("flat", "camera"), ("above", "lidar")):
        data.render_sample_data(
            data.tokens[0],
            sensor,
            ax=axes[place],
            render_2d=place == "flat",
            box_linewidth=1,
            color_func=lambda _: (255, 60, 0),
        )
    plt.savefig(pictures / "kitti.png")


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, metavar="DIR")
    folder = parser.parse_args().folder
    plt.switch_backend("agg")
    (pictures := folder / "pictures").mkdir(exist_ok=True)
    flat = Export(folder / "coco")
    with redirect_stdout(io.StringIO()):
        coco = COCO(flat.root / "annotations/instances.json")
    failures = 0
    for name, checks in (
        ("coco", check_coco(flat, coco, pictures)),
        ("nuscenes", check_nuscenes(Export(folder / "nuscenes"), Masks(flat, coco), pictures)),
        ("kitti", check_kitti(Export(folder / "kitti"), Masks(flat, coco), pictures)),
    ):
        for what, found, right in checks:
            print(f"{'ok' if right else 'WRONG':6}{name:10}{what:38}{found}")
            failures += not right
    print(f"The devkits' pictures are in {pictures}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())

"""What a stage does with a fitted vehicle: its shadow, its recorded light and its provenance."""

from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from pxr import Gf, Sdf, Usd, UsdGeom

from real2sim import (
    Duplicate,
    InputError,
    Move,
    Remove,
    Rotate,
    SceneStage,
    Vector,
    draw_turntable,
    edit_scene,
    open_renderer,
    render_scene,
)
from real2sim.scene.cameras import View
from real2sim.scene.gaussians import Provenance
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import transform_points
from real2sim.stage.exporting import write_asset
from real2sim.stage.importing import reference_scene
from real2sim.stage.write import write_scene
from tests.scenes import FRAME_TIMES, SUN, scene_with_a_vehicle

ABOVE = View(
    Lens(200, 200, 300, 300, 100, 100),
    np.array([[0, -1, 0, 10], [-1, 0, 0, 0], [0, 0, -1, 30], [0, 0, 0, 1.0]]),
)


@pytest.fixture
def scene(tmp_path):
    write_scene(scene_with_a_vehicle(), tmp_path / "scene.usdz")
    return tmp_path / "scene.usdz"


def edited(scene, *edits):
    return SceneStage.open(edit_scene(scene, edits, scene.with_name("edits.usda")))


def shade_at(stage, *places):
    """What the road at those (x, y) loses to shadows at time 0, seen from above with the actors left out."""
    snapshot, renderer = stage.snapshot(0.0), open_renderer("cpu")
    bare = replace(snapshot, parts=tuple(part for part in snapshot.parts if not part.instance))
    shaded, lit = (renderer.render(each, ABOVE).rgb.mean(axis=-1) for each in (bare, bare.without_shadows()))
    in_camera = transform_points(np.linalg.inv(ABOVE.world_from_camera), np.pad(places, ((0, 0), (0, 1))))
    columns, rows = ABOVE.lens.project(in_camera).astype(int).T
    return 1 - shaded[rows, columns] / lit[rows, columns]


def test_a_shadow_leaves_with_its_vehicle_and_falls_where_it_stands(scene):
    home, away = (10, 0), (10, -5)
    assert shade_at(SceneStage.open(scene), home, away) == pytest.approx((0.85, 0), abs=0.1)
    assert shade_at(edited(scene, Move("van_0", Vector(y=-5))), home, away) == pytest.approx(
        (0, 0.85), abs=0.1
    )
    assert shade_at(edited(scene, Duplicate("van_0", Vector(y=-5))), home, away).min() > 0.65
    assert not shade_at(edited(scene, Remove("van_0")), home, away).any()


def test_a_turned_or_lifted_vehicles_shadow_stays_on_the_road_and_away_from_the_sun(scene):
    # The sun is 45 degrees up on the right, so two metres of van shade two metres to the left.
    turned = edited(scene, Rotate("van_0", 180))
    assert shade_at(turned, (10, 2.2), (10, -2.2)) == pytest.approx((SUN.shade, 0), abs=0.06)
    lifted = edited(scene, Move("van_0", Vector(z=4)))
    assert shade_at(lifted, (10, 5), (10, 0)) == pytest.approx((SUN.shade, 0), abs=0.06)


def test_hiding_the_shadow_prim_hides_the_cast_shadow_too(scene):
    stage = edited(scene, Rotate("van_0", 180))
    UsdGeom.Imageable(stage.actor("van_0").body.GetChild("Shadow")).CreateVisibilityAttr("invisible")
    assert not shade_at(stage, (10, 0)).any()


def test_an_actor_from_another_file_casts_a_shadow(scene):
    write_asset(
        replace(scene_with_a_vehicle().actors[0], vehicle=None, shadows={}),
        "thing",
        scene.with_name("a.usdz"),
    )
    assert not any(part.shadow for part in SceneStage.open(scene.with_name("a.usdz")).snapshot(0.0).parts)
    stage = edited(scene, Remove("van_0"))
    reference_scene(stage.stage, scene.with_name("a.usdz"))
    assert shade_at(stage, (10, 0), (10, 2.2)) == pytest.approx((0.85, SUN.shade), abs=0.1)


def test_a_shadow_follows_later_changes_to_the_sun(scene):
    stage = edited(scene, Rotate("van_0", 180))
    assert shade_at(stage, (10, -2.2)) < 0.05
    stage.stage.GetAttributeAtPath("/World.real2sim:sunDirection").Set(Gf.Vec3d(0, 1, 1))
    assert shade_at(stage, (10, -2.2)) > 0.3


def test_a_shadow_is_in_no_label(scene):
    stage = SceneStage.open(scene)
    snapshot, view = stage.snapshot(0.0), stage.view("front", 0.0)
    shaded, bare = (
        open_renderer("cpu").render(each, view, labels=True)
        for each in (snapshot, snapshot.without_shadows())
    )
    assert np.array_equal(shaded.depth, bare.depth) and np.array_equal(shaded.instance, bare.instance)
    assert shaded.rgb.sum() < bare.rgb.sum()
    assert len(stage.actor("van_0").splats) == 1


def flicker(stage, path="/World/Actors/van_0", side=None):
    """The range of its mean green over the second half of the drive, from the ego or from its `side`."""
    actor, greens = stage.actor(path), []
    for time_s in FRAME_TIMES[5:]:
        view = stage.view("front", time_s)
        if side is not None:
            view = replace(
                view,
                world_from_camera=actor.world_from_body(time_s)
                @ side
                @ stage.view("front", 0).world_from_camera,
            )
        frame = open_renderer("cpu").render(stage.snapshot(time_s), view, labels=True)
        greens.append(np.median(frame.rgb[frame.instance == actor.instance, 1]))
    return np.ptp(greens)


def test_recorded_light_shows_only_where_when_and_from_where_it_was_recorded(scene):
    assert flicker(SceneStage.open(scene)) > 30
    assert flicker(edited(scene, Move("van_0", Vector(y=3.5)))) <= 1
    assert flicker(edited(scene, Rotate("van_0", 90))) <= 1
    ahead = edited(scene, Duplicate("van_0", Vector(forward=4), standing=True), Remove("van_0"))
    assert flicker(ahead, "van_0_copy") <= 1
    beside = np.array([[0, -1, 0, 0], [1, 0, 0, -9], [0, 0, 1, 0], [0, 0, 0, 1.0]])
    assert flicker(SceneStage.open(scene), side=beside) <= 1

    stage = edited(scene, Remove("van_0"))
    late = stage.stage.DefinePrim("/World/Actors/late")
    late.GetReferences().AddReference(str(scene), "/World/Actors/van_0", Sdf.LayerOffset(-60))
    assert stage.snapshot(0.1).parts[1].as_recorded == 0


def test_a_whole_scene_keeps_its_recorded_light_in_other_units_and_at_another_time(scene):
    host = Usd.Stage.CreateInMemory()
    UsdGeom.SetStageUpAxis(host, "Y")
    UsdGeom.SetStageMetersPerUnit(host, 0.01)
    drive = UsdGeom.Xform.Define(host, "/Drive")
    drive.GetPrim().GetReferences().AddReference(str(scene), Sdf.LayerOffset(48))
    drive.AddRotateXOp().Set(-90)
    drive.AddScaleOp().Set(Gf.Vec3f(100))
    assert SceneStage(host).snapshot(2.5).parts[1].as_recorded == 1


def test_provenance_is_stored_and_rendered(scene, tmp_path):
    stored = scene_with_a_vehicle().actors[0].gaussians.provenance
    assert np.array_equal(SceneStage.open(scene).actor("van_0").gaussians(0).provenance, stored)
    layer = edit_scene(scene, [Rotate("van_0", 90)], tmp_path / "turned.usda")
    render_scene(layer, tmp_path, frames=slice(20, 21), cameras=["front"], outputs=["provenance", "instance"])
    sources, instances = (
        np.array(Image.open(tmp_path / f"front/{kind}/000020.png")) for kind in ("provenance", "instance")
    )
    assert (sources[0] == 0).all() and (sources[-1] == Provenance.OBSERVED).all()
    # Its nose now points to the left of the picture.
    columns = [np.nonzero((instances == 1) & (sources == kind))[1].mean() for kind in Provenance]
    assert columns == sorted(columns, reverse=True)


def test_a_turntable_shows_each_actor_from_all_round(scene, tmp_path):
    sheet = np.array(Image.open(draw_turntable(scene, tmp_path / "sheet.png", device="cpu")), int)
    tiles = sheet[30:].reshape(3, 240, 5, 384, 3).swapaxes(1, 2).reshape(15, 240, 384, 3)
    red = tiles[..., 0] > tiles[..., 1] + 100
    assert not (red[:13, [0, -1]].any() or red[:13, :, [0, -1]].any())
    widths = red.any(axis=1).sum(axis=1)
    assert widths[3] == pytest.approx(widths[9], abs=2) and widths[3] > 1.7 * widths[0] > 150


@pytest.mark.parametrize(
    ("name", "actors", "message"),
    [("s.gif", None, "must end in .png"), ("s.png", ["vna_0"], "did you mean 'van_0'")],
)
def test_a_turntable_that_cannot_be_drawn_is_refused(scene, tmp_path, name, actors, message):
    with pytest.raises(InputError, match=message):
        draw_turntable(scene, tmp_path / name, actors=actors)
    assert not (tmp_path / name).exists()

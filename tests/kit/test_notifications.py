"""What is wrong with a stage is said once, by name, and the app carries on."""

from pxr import Usd

from tests.kit.crash import actor, line_up

MATERIAL = "/World/scene/Actors/car_1/Materials/Front"


def said_once(kit):
    kit.frames(5)
    (text,) = kit.posted
    kit.posted.clear()
    return text


def test_a_stage_with_no_splats(kit, scene_file, tmp_path):
    stage = Usd.Stage.CreateNew(str(tmp_path / "kitchen.usda"))
    stage.DefinePrim("/Table", "Cube")
    stage.Save()
    kit.open(tmp_path / "kitchen.usda")
    kit.timeline.play()
    text = said_once(kit)
    assert "kitchen.usda: has no ParticleField3DGaussianSplat" in text and "1 Cube" in text
    kit.execute("Real2SimImport", path=str(scene_file))
    assert len(kit.editor.actors) == 3


def test_a_missing_reference(kit, composer_file):
    stage = Usd.Stage.Open(str(composer_file))
    stage.DefinePrim("/Set/Bus").GetReferences().AddReference("./bus.usdz")
    kit.open(composer_file)
    assert "bus.usdz" in said_once(kit)
    kit.execute("Real2SimDuplicate", actor="car_1")
    assert kit.selected == ["/Set/Drive/Actors/car_1_copy"]


def test_an_impossible_material(kit, scene_file):
    kit.new_stage()
    kit.execute("Real2SimImport", path=str(scene_file))
    line_up(kit)
    kit.stage.GetAttributeAtPath(f"{MATERIAL}.real2sim:poissonsRatio").Set(0.5)
    text = said_once(kit)
    assert f"material {MATERIAL}: Poisson's ratio 0.5 is impossible" in text

    kit.timeline.play()
    kit.until(lambda: kit.posted)
    assert (said_once(kit), kit.timeline.is_playing(), kit.timeline.get_current_time()) == (text, False, 0)
    kit.execute("Real2SimSetMaterial", actor="car_1", preset="foam")
    kit.timeline.play()
    kit.until(lambda: kit.editor.playback.simulated)
    assert kit.posted == []


def test_a_refused_command_says_why_and_leaves_no_step(kit, scene_file):
    kit.new_stage()
    kit.execute("Real2SimImport", path=str(scene_file))
    before = actor(kit, "car_1").material()
    assert kit.commands.execute(
        "Real2SimTuneMaterial", actor="car_1", zone="front", values={"density": 0}
    ) == (False, None)
    assert "density 0 is impossible" in said_once(kit)
    assert not kit.commands.execute("Real2SimImport", path=str(scene_file.with_name("none.usdz")))[0]
    assert "none.usdz: no such file" in said_once(kit)
    assert (actor(kit, "car_1").material(), len(kit.commands._done)) == (before, 1)


def test_a_device_that_does_not_exist(kit, scene_file):
    kit.open(scene_file)
    kit.settings.set("/exts/real2sim.gaussians/device", "tpu")
    assert "device 'tpu': choose one of auto, cpu, cuda" in said_once(kit)
    kit.settings.set("/exts/real2sim.gaussians/device", "cpu")
    kit.frame()
    assert len(kit.editor.actors) == 3

from dataclasses import replace

import numpy as np
import pytest
import torch

from real2sim import Duplicate, Retime, SceneStage, edit_scene, open_renderer
from real2sim.logs.model import Track
from real2sim.reconstruct import schedule
from real2sim.reconstruct.bending import Bending
from real2sim.reconstruct.native_step import NativeStepper
from real2sim.reconstruct.parts import Part, Rules
from real2sim.reconstruct.recording import Boxes
from real2sim.reconstruct.step import Step
from real2sim.reconstruct.targets import UNKNOWN, Target
from real2sim.scene.cameras import View
from real2sim.scene.lenses import Lens
from real2sim.scene.poses import FORWARD_FROM_CAMERA, rigid
from real2sim.scene.snapshot import Placed, Snapshot
from real2sim.stage.splats import SplatReader
from real2sim.stage.write import write_scene
from tests.render.cases import array_shot, cloud
from tests.scenes import small_scene


def test_a_swing_is_learned_and_carried_into_a_frame_that_was_not_seen():
    figure = cloud(np.random.default_rng(0), 400, 0, spread=(0.05, 0.25, 0.85), size=0.03)
    figure = replace(figure, means=figure.means + np.float32([0, 0, 0.9]))
    view = View(Lens(64, 96, 200, 200, 32, 48), rigid(FORWARD_FROM_CAMERA, (-4, 0, 0.9)))
    part = Part.of(
        figure, Rules(array_shot(Snapshot((Placed(figure),)), view).layouts[0], learning="nothing"), "cpu"
    )
    rest, stepper, renderer = part.gaussians(), NativeStepper(1), open_renderer("cpu")
    bending = Bending(Boxes(Track("0", "pedestrian", (0.6, 0.6, 1.8), None), np.arange(3), None), "cpu")

    def swung(frame):
        return rest.means + np.float32(np.outer(1 - rest.means[:, 2] / 1.8, (0, 0.03 * (frame + 1), 0)))

    def step(frame):
        snapshot = Snapshot((Placed(replace(rest, means=swung(frame))),))
        shot, colour = (
            array_shot(snapshot, view),
            renderer.render(snapshot, view).rgb.transpose(2, 0, 1).copy(),
        )
        target = Target(view.lens, colour, np.full((96, 64), UNKNOWN, np.uint16), 0)
        rates, neutral = replace(schedule.rates_at(0), sky=0), np.repeat([1.0, 0.0], 3)
        seen = shot.camera_from_local, shot.eyes, shot.wave_weights, shot.sky_from_camera
        return Step([part], torch.zeros(4, 8, 3), *seen, neutral, target, rates, 0.0, (0.0, 0.0), None)

    steps = {frame: step(frame) for frame in (0, 2)}
    for count in range(160):
        with bending.applied(part, frame := 2 * (count % 2), 0.3 * 20 ** (-count / 160)):
            stepper(steps[frame])
    assert part.means() == pytest.approx(rest.means, abs=1e-5)
    usual, bent = bending.shapes(rest, np.arange(3) / 10)
    for frame, means in enumerate(bent.values()):
        missed, needed = (np.abs(each - swung(frame))[:, 1].mean() for each in (means, rest.means))
        assert missed < 0.3 * needed
    assert frame == 2
    off, unbent_off = (np.abs(each.means - swung(1))[:, 1].mean() for each in (usual, rest))
    assert off < 0.3 * unbent_off


def test_the_stage_plays_it_on_the_actors_own_clock_and_a_standing_copy_keeps_one_shape(tmp_path):
    scene = small_scene()
    actor, rest = scene.actors[0], scene.actors[0].gaussians.means
    bent = {0.0: rest, 1.0: rest + 0.2}
    haze = {time: replace(actor.gaussians, means=means) for time, means in bent.items()}
    write_scene(replace(scene, actors=(replace(actor, bent=bent, shadows=haze),)), tmp_path / "s.usdz")
    edits = [Duplicate("van_0", name="statue", time=0.25, standing=True), Retime("van_0", delay=0.25)]
    edit_scene(tmp_path / "s.usdz", edits, tmp_path / "e.usda")

    def shift(file, name, time):
        return float((SceneStage.open(tmp_path / file).actor(name).gaussians(time).means - rest).mean())

    assert shift("s.usdz", "van_0", 0.75) == pytest.approx(0.15, abs=1e-5)
    assert shift("e.usda", "van_0", 0.75) == pytest.approx(0.1, abs=1e-5)
    assert shift("e.usda", "statue", 0.75) == pytest.approx(0.05, abs=1e-5)
    for file, expected in (("s.usdz", 0.15), ("e.usda", 0.1)):
        stage = SceneStage.open(tmp_path / file)
        shadow = SplatReader(stage.actor("van_0").body.GetChild("Shadow")).gaussians(0.75)
        assert shadow.means - rest == pytest.approx(expected, abs=1e-5)

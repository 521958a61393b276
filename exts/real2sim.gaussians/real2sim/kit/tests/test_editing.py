"""Kit's own commands, undo stack and timeline."""

import numpy as np
import omni.kit.undo
from pxr import Gf

from real2sim.kit import outputs
from real2sim.kit.tests.case import Case

_END = 0.3


class EditingTest(Case):
    async def test_kits_transform_command_moves_an_animated_actor_at_every_time(self) -> None:
        await self._move("van_0", left=2.0)
        np.testing.assert_allclose(self._path_of_the_van(), [(10, 2, 0), (15, 2, 0)], atol=1e-4)
        omni.kit.undo.undo()
        np.testing.assert_allclose(self._path_of_the_van(), [(10, 0, 0), (15, 0, 0)], atol=1e-4)

    async def test_an_edit_is_on_kits_undo_stack(self) -> None:
        await self.execute("Real2SimDuplicate", actor="car_1")
        for step, actors in ((omni.kit.undo.undo, 2), (omni.kit.undo.redo, 3)):
            step()
            await self.frames()
            self.assertEqual(len(self.editor.actors), actors)

    async def test_play_crashes_stop_restores_and_the_bake_is_the_same_crash(self) -> None:
        await self._move("car_1", left=4.0)
        await self.execute("Real2SimAim", actor="van_0", target="car_1", speed=12.0)
        self.timeline.set_end_time(_END)
        await self.frames()
        saved = self.stage.GetRootLayer().ExportToString()

        self.timeline.play()
        await self.until(lambda: self.editor.playback.time > _END / 2)
        self.timeline.pause()
        await self.frames()
        await self.until(lambda: not self.editor.playback.busy)
        now = self.editor.playback.time
        struck = self.place_of("car_1", now)
        self.assertGreater(struck[0], 15.05)
        self.assertEqual(self.stage.GetRootLayer().ExportToString(), saved)

        self.timeline.stop()
        await self.frames()
        np.testing.assert_allclose(self.place_of("car_1", now), (15, 0, 0), atol=1e-4)
        outputs.bake(self.editor, self.folder)
        await self.until(lambda: not self.editor.jobs)
        np.testing.assert_allclose(self.place_of("car_1", now), struck, atol=1e-5)

    async def test_an_impossible_material_is_named(self) -> None:
        path = f"{self.scene.actor('car_1').path}/Materials/Front"
        self.stage.GetAttributeAtPath(f"{path}.real2sim:poissonsRatio").Set(0.5)
        await self.frames()
        (problem,) = self.editor.problems
        self.assertIn(path, problem.text)

    async def _move(self, actor: str, left: float) -> None:
        """As the gizmo does."""
        prim = self.scene.actor(actor).prim
        moved = Gf.Vec3d(prim.GetAttribute("xformOp:translate").Get()) + Gf.Vec3d(0, left, 0)
        await self.execute("TransformPrimSRT", path=str(prim.GetPath()), new_translation=moved)

    def _path_of_the_van(self) -> list[np.ndarray]:
        return [self.place_of("van_0", time_s) for time_s in (0.0, 1.0)]

"""What the batch app runs inside Kit: `real2sim simulate`, then `real2sim render`, as one command.

tools/kit_batch.py starts it. Kit expands a script's arguments as a shell would, and exits with 0 when a
script fails, so the arguments come in a file and the status goes back in another.
"""

import inspect
import json
import os
import signal
import sys
from pathlib import Path
from typing import Any

import omni.kit.app
import typer

from real2sim.cli import options
from real2sim.cli.app import Report, command
from real2sim.cli.commands.crashing import simulate
from real2sim.cli.commands.rendering import render
from real2sim.cli.main import FAILED, main
from real2sim.compute.devices import Device
from real2sim.support.errors import InputError
from real2sim.support.progress import Progress

JOB = "REAL2SIM_BATCH_JOB"
"""The environment variable that names the folder of those two files."""
BAKE = "simulation.usda"

_simulate, _render = inspect.unwrap(simulate), inspect.unwrap(render)
_SIMULATION = {
    "simulate": "duration",
    "simulate_from": "start",
    "gravity": "gravity",
    "actors": "actors",
    "cell": "cell",
}
"""Our names for the options of `real2sim simulate`, since rendering has a start and a duration too."""


def _batch(
    scene: options.Scene, output: options.Folder, *, device: Device, progress: Progress, **asked: Any
) -> Report:
    """Render a scene in Kit, as `real2sim render` does.

    With --simulate, first bake that many seconds of physics as DIR/simulation.usda, and render that.
    """
    physics = {theirs: asked.pop(ours) for ours, theirs in _SIMULATION.items()}
    simulation = None
    if physics["duration"] is not None:
        baked = _simulate(scene, output / BAKE, **physics, device=device, progress=progress)
        # Said at once, so that a render that fails leaves word of the bake to start again from.
        print(baked.text, file=sys.stderr)
        simulation, scene = baked.result, baked.result.layer
    elif given := [ours for ours, theirs in _SIMULATION.items() if physics[theirs] is not None]:
        raise InputError(f"--{given[0].replace('_', '-')}: does nothing without --simulate SECONDS")
    rendered = _render(scene, output, **asked, device=device, progress=progress)
    return Report({"simulation": simulation, "rendering": rendered.result}, rendered.text)


def _program() -> typer.Typer:
    """A command with the options of both."""
    simulating, rendering = inspect.signature(_simulate).parameters, inspect.signature(_render).parameters
    added = [simulating[theirs].replace(name=ours) for ours, theirs in _SIMULATION.items()]
    parameters = sorted([*rendering.values(), *added], key=lambda parameter: parameter.kind)
    _batch.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    program = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    command(_batch, on=program)
    return program


def _run() -> None:
    status = FAILED
    try:
        job = Path(os.environ[JOB])
        # Kit's own handler only asks to quit after this frame, which lasts as long as the job.
        signal.signal(signal.SIGINT, signal.default_int_handler)
        words = json.loads((job / "arguments.json").read_text(encoding="utf-8"))
        status = main(words, program=_program(), name="tools/kit_batch.py --kit KIT")
        (job / "status").write_text(str(status), encoding="utf-8")
    finally:
        omni.kit.app.get_app().post_uncancellable_quit(status)


if __name__ == "__main__":
    _run()

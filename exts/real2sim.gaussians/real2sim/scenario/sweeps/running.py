"""One run, as a worker does it."""

import inspect
import pickle
import random
import sys
import time
import traceback
import zlib
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from real2sim.compute.devices import Device
from real2sim.compute.worker import report_progress, within
from real2sim.scenario.document import Scenario
from real2sim.scenario.format import Crash, Output
from real2sim.scenario.loop.episode import Episode
from real2sim.scenario.loop.observation import Observer
from real2sim.scenario.loop.scores import Outcome, Scores, judged
from real2sim.scenario.loop.steering import Command
from real2sim.scenario.policies import load_policy
from real2sim.scenario.sweeps.plan import Case
from real2sim.scenario.venue.venue import Venue, venue_key

VIDEO, POSTER = "video.mp4", "poster.jpg"
LOADING = 10
"""How many times longer than an answer a policy may take to be made."""

_CLIP_WIDTH = 960

_venue: Venue | None = None
"""The last one that this process made."""


@dataclass(frozen=True, kw_only=True)
class RunResult(Scores):
    index: int
    scene: str
    seed: int
    values: dict[str, Any]
    """Those that the sweep chose, by their paths."""
    outcome: str
    """`passed`, `failed`, `invalid` or `error`."""
    passed: bool
    reasons: tuple[str, ...] = ()
    """Why it did not pass."""
    notes: tuple[str, ...] = ()
    trajectory_checksum: str = ""
    """Of every actor's every pose."""
    sensor_checksum: str = ""
    """Of every picture and sweep that was measured for the policy."""
    files: tuple[str, ...] = ()
    """From the report's folder."""
    command: str = field(default="", compare=False)
    """That repeats it."""
    seconds: float = field(default=0.0, compare=False)
    """That it took, without its outputs."""


@dataclass(frozen=True)
class Orders:
    """What all the runs of a sweep have in common."""

    scenario: Scenario
    policy: str | bytes
    """A name to load, or a pickle."""
    policy_name: str
    search_path: tuple[str, ...]
    """The `sys.path` on which the policy was found."""
    folder: Path
    outputs: tuple[Output, ...]
    fast: bool
    timeout: float
    device: Device


def run_folder(index: int) -> str:
    return f"runs/{index:06d}"


def result_of(case: Case, outcome: Outcome, reasons: tuple[str, ...], **more: Any) -> RunResult:
    identity: dict[str, Any] = {
        "index": case.index,
        "scene": str(case.scene),
        "seed": case.seed,
        "values": case.values,
    }
    return RunResult(
        **identity, outcome=outcome.value, passed=outcome is Outcome.PASSED, reasons=reasons, **more
    )


def do_run(orders: Orders, case: Case) -> tuple[RunResult, list[Command]]:
    """Its result, and the ego's controls, from which `do_clip` repeats it without the policy."""
    scenario = orders.scenario.changed(case.values)
    venue, began = _venue_for(scenario, case.scene, orders.device), time.monotonic()
    episode = Episode(venue, scenario, case.seed)
    observer = Observer(episode, orders.fast, partial(within, None))
    fault = _drive(orders, episode, observer)
    seconds, scores = time.monotonic() - began, episode.scores()
    outcome, reasons = (Outcome.ERROR, (fault,)) if fault else judged(scores, episode.document.expect)
    poses = np.array(
        [pose for agent in (episode.ego, *episode.others) for pose, _ in agent.history if pose is not None]
    )
    more = {
        "notes": tuple(dict.fromkeys(episode.notes)),
        "trajectory_checksum": f"{zlib.crc32(poses.data):08x}",
        "sensor_checksum": f"{observer.checksum:08x}",
        "files": _write(orders, case, episode, orders.outputs, reasons),
        "seconds": round(seconds, 3),
    }
    return result_of(case, outcome, reasons, **vars(scores), **more), episode.commands


def do_clip(orders: Orders, case: Case, commands: list[Command], reasons: tuple[str, ...]) -> tuple[str, ...]:
    """Its layers and a small video, with the whole crash even if the run stopped at contact."""
    scenario = orders.scenario.changed(case.values | {"crash": Crash.SIMULATE})
    episode = Episode(_venue_for(scenario, case.scene, orders.device), scenario, case.seed)
    while not episode.done and (episode.ego.hit or episode.glances < len(commands)):
        episode.glance(lambda: Command(*commands[episode.glances]))
    return _write(orders, case, episode, (Output.VIDEO,), reasons, width=_CLIP_WIDTH)


def _venue_for(scenario: Scenario, scene: Path, device: Device) -> Venue:
    global _venue
    if _venue is None or (_venue.key, _venue.device) != (venue_key(scenario, scene), device):
        _venue = None  # Two would take twice the memory.
        _venue = Venue(scenario, scene, device)
    return _venue


def _drive(orders: Orders, episode: Episode, observer: Observer) -> str | None:
    """To the end, or else say what the policy did wrong."""
    sys.path += [path for path in orders.search_path if path not in sys.path]
    try:
        with within(
            LOADING * orders.timeout, f"the policy took more than {LOADING * orders.timeout:g} s to start"
        ):
            made = (
                load_policy(orders.policy) if isinstance(orders.policy, str) else pickle.loads(orders.policy)
            )
            _seed_everything(episode.seed)
            policy: Any = made() if inspect.isclass(made) else made
            if callable(reset := getattr(policy, "reset", None)):
                reset()
    except (Exception, SystemExit) as error:
        return f"the policy could not start: {_described(error)}"
    while not episode.done:
        report_progress("Driving", episode.time / episode.document.duration)
        if not episode.ego.hit:
            observation, when = observer.observe(), f"at {episode.time:.2f} s"
            try:
                with within(orders.timeout, f"the policy gave no answer within {orders.timeout:g} s, {when}"):
                    episode.order(policy(observation))
            except (Exception, SystemExit) as error:
                return f"the policy failed {when}: {_described(error)}"
        episode.step()
    return None


def _seed_everything(seed: int) -> None:
    """For a policy that draws from a library's own generator."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)


def _described(error: BaseException) -> str:
    """With the last line of the user's own that it passed through."""
    ours = str(Path(__file__).parents[2])
    frames = [
        each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith(ours)
    ]
    own = [
        each
        for each in frames
        if "-packages" not in each.filename and not each.filename.startswith(("<", sys.base_prefix))
    ]
    place = "".join(f" ({Path(each.filename).name}, line {each.lineno})" for each in (own or frames)[-1:])
    return f"{type(error).__name__}: {' '.join(str(error).split())[:500]}{place}".encode(
        errors="replace"
    ).decode()


def _write(
    orders: Orders,
    case: Case,
    episode: Episode,
    outputs: tuple[Output, ...],
    reasons: tuple[str, ...],
    **film: int,
) -> tuple[str, ...]:
    if not (outputs and episode.glances):
        return ()
    from real2sim.export.datasets.job import export_dataset
    from real2sim.scenario.results.film import film_run
    from real2sim.scenario.results.layers import write_run

    folder = orders.folder / run_folder(case.index)
    files = [layer := write_run(episode, folder, orders.policy_name)]
    for output in dict.fromkeys(outputs):
        if output is Output.VIDEO:
            caption = reasons[0][0].upper() + reasons[0][1:] if reasons else "Passed"
            film_run(episode, layer, folder / VIDEO, folder / POSTER, caption, report_progress, **film)
            files.append(folder / VIDEO)
        elif output is not Output.LAYER:
            options: dict[str, Any] = {"format": output.value, "seed": case.seed, "device": orders.device}
            files.append(
                export_dataset(layer, folder / output.value, **options, progress=report_progress).folder
            )
    return tuple(file.relative_to(orders.folder).as_posix() for file in files)

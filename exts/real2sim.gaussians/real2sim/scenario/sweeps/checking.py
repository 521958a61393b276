"""Whatever can be known to be wrong with a sweep, before any of it runs."""

import hashlib
from pathlib import Path

from real2sim.scenario.document import Scenario, rig_of
from real2sim.scenario.format import BuiltIn
from real2sim.scenario.sweeps.plan import drawn_values, sweep_of, telling_values
from real2sim.scenario.venue.venue import Plan, venue_key
from real2sim.sensors.rig_files import rig_file
from real2sim.stage.opening import source_files
from real2sim.support.errors import InputError
from real2sim.support.progress import Progress, tracked

_FIXED = "scene", "policy", "outputs", "sweep", "format", "version"
_MOST_PLANS = 24
"""For one scene. Past so many sets of edits, rigs and casts, a fault shows only in its own runs."""


def checked_digest(scenario: Scenario, scenes: list[Path], policy: str, progress: Progress) -> str:
    """A digest of every file that the runs read."""
    for path in sweep_of(scenario).vary:
        if (key := path.partition(".")[0].strip().lower()) in _FIXED:
            raise InputError(
                f"{scenario._source}: sweep: {key} cannot vary{'; list several' * (key == 'scene')}"
            )
    usual = drawn_values(scenario, 0)
    plain = scenario.changed({"sweep": None})
    variants = [plain.changed(usual | values) for values in ({}, *telling_values(scenario))]
    files: set[Path] = set()
    for scene in tracked(scenes, "Checking", progress):
        alike: dict[str, list[Scenario]] = {}
        for variant in variants:
            alike.setdefault(venue_key(variant, scene), []).append(variant)
        for group in list(alike.values())[:_MOST_PLANS]:
            plan = Plan(group[0], scene)
            for variant in group:
                if not plan.chosen_sensors(variant)[1] and policy == BuiltIn.AEB:
                    raise InputError(f"{scene}: the policy aeb needs a LiDAR; give it one with --rig sedan")
            files |= source_files(plan.base.stage)
    files |= {rig_file(rig) for variant in variants if (rig := rig_of(variant))}
    digest = hashlib.sha256()
    for file in sorted(files):
        with file.open("rb") as data:
            digest.update(hashlib.file_digest(data, "sha256").digest())
    return digest.hexdigest()

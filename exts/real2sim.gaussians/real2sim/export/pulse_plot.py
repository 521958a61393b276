"""Crash pulses as a picture."""

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from real2sim.physics.barrier.pulse import COMPARED, Pulse

_STYLES = ({"color": "#d9590b", "linewidth": 2.2, "zorder": 3}, {"color": "#333333", "linewidth": 1.4})


def plot_pulses(pulses: Mapping[str, Pulse], title: str, path: Path) -> None:
    """Up to two, by name. The first lies on top."""
    figure = Figure(figsize=(10, 4), layout="constrained")
    velocity, deceleration = figure.subplots(1, 2, sharex=True)
    for (name, pulse), style in zip(pulses.items(), _STYLES, strict=False):
        velocity.plot(1000 * pulse.times, pulse.velocities, label=name, **style)
        deceleration.plot(1000 * pulse.times, pulse.decelerations(), **style)
    end = max(COMPARED, *(1.5 * (pulse.figures().standstill_time or 0) for pulse in pulses.values()))
    for axes, label in ((velocity, "cabin's velocity (m/s)"), (deceleration, "deceleration (g, CFC 60)")):
        axes.set(xlabel="from first contact (ms)", ylabel=label, xlim=(0, 1000 * end))
        axes.axhline(0, color="#999999", linewidth=0.8)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
    velocity.legend(frameon=False)
    figure.suptitle(title, parse_math=False)
    figure.savefig(path, dpi=110)

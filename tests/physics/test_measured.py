"""Pulses as laboratories and spreadsheets save them."""

import numpy as np
import pytest

from real2sim.physics.barrier.measured import read_pulse
from real2sim.support.errors import InputError

TIMES = np.arange(-10, 101) / 1000
VELOCITIES = 10 * np.cos(20 * TIMES.clip(0))
IN_G = -200 * np.sin(20 * TIMES.clip(0)) / 9.80665


def table(heading, times, values, separator=",", end="\n"):
    return end.join([*heading, *(f"{t:.5f}{separator}{v:.5f}" for t, v in zip(times, values, strict=True))])


@pytest.mark.parametrize(
    "text",
    [
        table(["time_s,velocity_mps"], TIMES, VELOCITIES),
        table(
            ["Test 7, left sill", "", "Time (ms),Speed [km/h]"], 1000 * TIMES, 3.6 * VELOCITIES, end="\r\n"
        ),
        table(["TIME;Velocity (m/s)"], TIMES, -VELOCITIES, ";").replace(".", ",") + "\n;\n",
        table(["Time [s],Acceleration X (g)"], TIMES, IN_G),
        table([], TIMES, IN_G + 0.3, "\t"),
        table(["\N{BYTE ORDER MARK}time accel_mps2"], TIMES, -9.80665 * IN_G, "  "),
    ],
)
def test_each_spelling_gives_the_same_pulse(text, tmp_path):
    (tmp_path / "pulse.csv").write_bytes(text.encode())
    assert read_pulse([tmp_path / "pulse.csv"], 10.0).at(TIMES) == pytest.approx(VELOCITIES, abs=0.002)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "has no pulse"),
        (table([], TIMES, IN_G), "give the speed of impact"),
        (table(["time,velocity"], TIMES, VELOCITIES), "'velocity' needs a unit"),
        (table(["time,velocity_mps"], 1000 * TIMES, VELOCITIES), "head milliseconds time_ms"),
        (table(["time,velocity_mps"], TIMES[::-1], VELOCITIES), "times must increase"),
        (table(["time,velocity_mps"], TIMES, VELOCITIES) + "\n0.2,n/a", "line 113"),
        ("time,velocity_mps\n0,#N/A\n" + table([], TIMES[11:], VELOCITIES[11:]), "line 2"),
        (table(["time,velocity_mps"], TIMES, 10 + TIMES), "no barrier test"),
    ],
)
def test_what_is_no_pulse_is_refused_by_its_cause(text, cause, tmp_path):
    (tmp_path / "pulse.csv").write_text(text)
    with pytest.raises(InputError, match=f"pulse.csv: .*{cause}"):
        read_pulse([tmp_path / "pulse.csv"], None)

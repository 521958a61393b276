import subprocess
import sys
from pathlib import Path

from tests.scenario.street import lead

EXAMPLE = Path(__file__).parents[2] / "examples/remote_policy.py"


def test_a_stack_in_another_process_drives_and_stops(play, monkeypatch):
    with subprocess.Popen(
        [sys.executable, EXAMPLE, "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as stack:
        try:
            monkeypatch.setenv(*stack.stdout.readline().strip().split("="))
            scores = play(f"{EXAMPLE}:Client", actors=lead(speed=0, ahead=30), ego={"left": 0.5}).scores()
        finally:
            stack.kill()
    assert not scores.collided and 18 < scores.progress < 25

from concurrent.futures import ThreadPoolExecutor

import pytest

from real2sim.compute.threads import free_threads, on_half_the_cores


def test_cores_that_are_set_aside_are_left_alone_until_their_work_ends(monkeypatch):
    monkeypatch.setenv("REAL2SIM_THREADS", "5")
    with ThreadPoolExecutor(1) as other:
        assert on_half_the_cores(lambda: (free_threads(), other.submit(free_threads).result())) == (2, 3)
        with pytest.raises(ZeroDivisionError):
            on_half_the_cores(lambda: 1 / 0)
        assert other.submit(free_threads).result() >= 5

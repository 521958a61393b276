"""Jobs on a Ray cluster. Each of Ray's workers keeps one of ours, so a job is guarded as it is locally."""

import logging
import socket
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import islice
from typing import Any
from urllib.parse import urlsplit

from real2sim.compute.pool import ATTEMPTS, Job, Worker
from real2sim.compute.worker import Failure
from real2sim.support.errors import InputError
from real2sim.support.progress import Progress, silent

_PATIENCE = 5.0
"""Seconds: for the cluster to answer at first, and between two counts of its cores."""


class RayPool:
    def __init__(self, address: str, most: int | None, whole_machines: bool) -> None:
        """`most` bounds the jobs that run at once."""
        try:
            import ray
        except ImportError:
            raise InputError('--ray needs Ray: pip install "real2sim-gaussians[ray]"') from None
        self._ray, self._most, self._connected = ray, most, not ray.is_initialized()
        if self._connected:
            _check_reachable(address)
            try:
                ray.init(address, logging_level=logging.ERROR, log_to_driver=False)
            except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
                raise InputError(f"--ray {address}: {' '.join(str(error).split())[:300]}") from None
        cores = [int(node["Resources"].get("CPU", 0)) for node in ray.nodes() if node["Alive"]]
        self._threads = min(filter(None, cores), default=1) if whole_machines else 1
        self._task = ray.remote(num_cpus=self._threads, max_retries=ATTEMPTS + 1)(_do)
        self._running: dict[Any, int] = {}

    def results(
        self, jobs: Iterable[tuple[int, Job]], progress: Progress = silent
    ) -> Iterator[tuple[int, Any]]:
        ray, waiting = self._ray, iter(jobs)
        while True:
            # Some wait in line, so that Ray keeps its workers, and an autoscaler sees the need.
            room = self._most or 2 + 2 * int(ray.cluster_resources().get("CPU", 1)) // self._threads
            for number, job in islice(waiting, max(room - len(self._running), 0)):
                self._running[self._task.remote(job, self._threads)] = number
            if not self._running:
                return
            for ended in ray.wait(list(self._running), timeout=_PATIENCE)[0]:
                try:
                    result = ray.get(ended)
                except ray.exceptions.RayError as error:
                    result = Failure(f"Ray could not run it: {str(error).strip().splitlines()[-1][:300]}")
                yield self._running.pop(ended), result

    def close(self) -> None:
        for task in self._running:
            self._ray.cancel(task, force=True)
        if self._connected:
            self._ray.shutdown()


def _do(job: Job, threads: int) -> Any:
    return _worker(threads).do(job)


@cache
def _worker(threads: int) -> Worker:
    return Worker(threads)


def _check_reachable(address: str) -> None:
    """Ray itself would try for minutes."""
    if address in ("auto", "local"):
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("give HOST:PORT, or auto")
        socket.create_connection((parts.hostname, parts.port), _PATIENCE).close()
    except (OSError, ValueError) as error:
        raise InputError(f"--ray {address}: no cluster answers there ({error})") from None

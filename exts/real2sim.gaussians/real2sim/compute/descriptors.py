"""Standard output and error, at the level of file descriptors, which native code writes to."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile

from real2sim.compute.devices import start_warp

STDIN, STDOUT, STDERR = 0, 1, 2

_NO_DRIVER = b"Could not find or load the NVIDIA CUDA driver"


@contextmanager
def redirected(descriptor: int, target: int) -> Iterator[None]:
    saved = os.dup(descriptor)
    os.dup2(target, descriptor)
    try:
        yield
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)


def start_warp_quietly() -> None:
    """Warp's native library reports a missing CUDA driver, which is no fault on a machine without a GPU."""
    with TemporaryFile() as said:
        try:
            with redirected(STDERR, said.fileno()):
                start_warp()
        finally:
            said.seek(0)
            sys.stderr.write(
                b"".join(line for line in said if _NO_DRIVER not in line).decode(errors="replace")
            )

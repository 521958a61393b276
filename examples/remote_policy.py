"""A driving stack in a process of its own, and the policy that asks it.

    python examples/remote_policy.py --port 8765
    real2sim run cut_in --scene scene.usdz --policy examples/remote_policy.py:Client -o out

The stack needs only NumPy, so it can live in another environment or container. Put your own in place of
`Stack`. The variable STACK gives the policy another HOST:PORT.
"""

import argparse
import io
import json
import os
import socket
import socketserver
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

LONGEST_MESSAGE = 2**28


class Client:
    """Real2Sim makes one for each run, so each run has a connection, and a `Stack`, of its own."""

    def __init__(self) -> None:
        host, _, port = os.environ.get("STACK", "127.0.0.1:8765").rpartition(":")
        with socket.create_connection((host, int(port))) as connection:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._stream = connection.makefile("rwb")

    def __call__(self, observation: Mapping[str, Any]) -> dict[str, float]:
        # With --fast, the cameras that are left out here are never drawn.
        wanted = {key: value for key, value in observation.items() if key != "cameras"}
        np.savez(packed := io.BytesIO(), **dict(_flattened(wanted)))
        self._stream.write(packed.tell().to_bytes(4) + packed.getvalue())
        self._stream.flush()
        if not (answer := self._stream.readline()):
            raise ConnectionError("the stack has closed the connection")
        return json.loads(answer)


class Stack:
    """Follows the route, and stops for any LiDAR points that stand up from it."""

    def drive(self, seen: Mapping[str, np.ndarray]) -> dict[str, float]:
        speed, route, (length, width, _) = float(seen["speed"]), seen["route/points"], seen["vehicle/size"]
        ahead = route[route[:, 0] > 0]
        ahead = ahead[: 1 + np.append(np.diff(ahead[:, 0]) > 0, False).argmin()]
        gap = np.inf
        for key in (key for key in seen if key.startswith("lidars/")):
            cloud, pose = (
                seen[key].reshape(-1, 4),
                seen[f"calibration/{key.partition('/')[2]}/ego_from_sensor"],
            )
            x, y, z = (cloud[cloud[:, 3] > 0.03, :3] @ pose[:3, :3].T + pose[:3, 3]).T
            in_lane = (x > length / 2) & (np.abs(y - np.interp(x, *ahead.T)) < width / 2 + 0.3)
            standing = np.sort(x[in_lane & (z > 0.35 + 0.03 * x) & (z < 2)])
            gap = min(gap, standing[2] - length / 2) if len(standing) > 2 else gap
        wanted = min(float(seen["route/speed"]), np.sqrt(2 * 3.0 * max(gap - 2.5 - 0.4 * speed, 0.0)))
        x, y = ahead[min(int(3 + 0.5 * speed), len(ahead) - 1)] - (seen["vehicle/axles"][1], 0)
        steering = np.arctan(2 * y * np.ptp(seen["vehicle/axles"]) / (x * x + y * y))
        return {"steering": float(steering), "acceleration": float(4 * (wanted - speed) - (wanted == 0))}


class _Run(socketserver.StreamRequestHandler):
    def handle(self) -> None:
        stack = Stack()
        while 0 < (size := int.from_bytes(self.rfile.read(4))) <= LONGEST_MESSAGE:
            seen = np.load(io.BytesIO(self.rfile.read(size)), allow_pickle=False)
            self.wfile.write(json.dumps(stack.drive(dict(seen))).encode() + b"\n")


def _flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        yield from (
            _flattened(value, f"{prefix}{key}/") if isinstance(value, Mapping) else [(prefix + key, value)]
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Serve a small driving stack on this machine.")
    parser.add_argument("--port", type=int, default=8765, help="0 takes any free one.")
    with socketserver.ThreadingTCPServer(("127.0.0.1", parser.parse_args().port), _Run) as server:
        server.daemon_threads = True
        print(f"STACK=127.0.0.1:{server.server_address[1]}", flush=True)
        server.serve_forever()

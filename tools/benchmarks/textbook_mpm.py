"""The peer of `solver`: MLS-MPM as Hu et al. (2018) give it, in Taichi, on one dense grid.

It runs in a process of its own, since Taichi and Warp each bring an LLVM. It reads particles and settings
from an .npz file, and prints its particle-steps a second and the first box's velocity half way.
"""

import sys
import time
from typing import Any

import numpy as np
import taichi as ti

NODES = 64


@ti.data_oriented
class Textbook:
    def __init__(self, given: Any) -> None:
        count = len(given["positions"])
        self.cell, self.dt, self.mass, self.volume, self.shear, self.lame = given["settings"].tolist()
        self.x, self.v = (ti.Vector.field(3, float, count) for _ in range(2))
        self.affine, self.deformation = (ti.Matrix.field(3, 3, float, count) for _ in range(2))
        self.momentum, self.weight = ti.Vector.field(3, float, (NODES,) * 3), ti.field(float, (NODES,) * 3)
        self.x.from_numpy(given["positions"].astype(np.float32))
        self.v.from_numpy(given["velocities"].astype(np.float32))
        self.deformation.from_numpy(np.tile(np.eye(3, dtype=np.float32), (count, 1, 1)))

    @ti.func
    def stencil(self, p):  # type: ignore[no-untyped-def]
        base = int(self.x[p] / self.cell - 0.5)
        f = self.x[p] / self.cell - base
        return base, f, ti.Matrix.rows([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2])

    @ti.kernel
    def substep(self):  # type: ignore[no-untyped-def]
        for node in ti.grouped(self.weight):
            self.momentum[node], self.weight[node] = ti.Vector.zero(float, 3), 0.0
        for p in self.x:
            base, f, w = self.stencil(p)
            identity = ti.Matrix.identity(float, 3)
            strained = (identity + self.dt * self.affine[p]) @ self.deformation[p]
            self.deformation[p] = strained
            left, _, right = ti.svd(strained)
            size = strained.determinant()
            stress = 2 * self.shear * (strained - left @ right.transpose()) @ strained.transpose()
            stress += identity * self.lame * size * (size - 1)
            moment = self.mass * self.affine[p] - 4 * self.dt * self.volume / self.cell**2 * stress
            for i, j, k in ti.static(ti.ndrange(3, 3, 3)):
                step, share = ti.Vector([i, j, k]), w[i, 0] * w[j, 1] * w[k, 2]
                self.momentum[base + step] += share * (
                    self.mass * self.v[p] + moment @ (step - f) * self.cell
                )
                self.weight[base + step] += share * self.mass
        for node in ti.grouped(self.weight):
            if self.weight[node] > 0:
                self.momentum[node] /= self.weight[node]
        for p in self.x:
            base, f, w = self.stencil(p)
            velocity, gradient = ti.Vector.zero(float, 3), ti.Matrix.zero(float, 3, 3)
            for i, j, k in ti.static(ti.ndrange(3, 3, 3)):
                step = ti.Vector([i, j, k])
                pulled = w[i, 0] * w[j, 1] * w[k, 2] * self.momentum[base + step]
                velocity += pulled
                gradient += 4 / self.cell * pulled.outer_product(step - f)
            self.v[p], self.affine[p] = velocity, gradient
            self.x[p] += self.dt * velocity


if __name__ == "__main__":
    ti.init(arch=ti.cpu)
    with np.load(sys.argv[1]) as file:
        textbook, substeps = Textbook(file), int(file["substeps"])
    textbook.substep()
    ti.sync()
    began = time.perf_counter()
    for step in range(1, substeps):
        if step == substeps // 2:
            velocities = textbook.v.to_numpy()
        textbook.substep()
    ti.sync()
    rate = len(velocities) * (substeps - 1) / (time.perf_counter() - began)
    print(rate, velocities[: len(velocities) // 2, 0].mean())

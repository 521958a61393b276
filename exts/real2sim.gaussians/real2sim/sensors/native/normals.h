// Planes fitted to a depth image. On a plane, 1 / depth is linear in the pixel's ray, whatever the lens.

struct Fit {
    const float* nearness;  // 1 / depth or 0, with a border of `margin` zeros
    const float* rays;      // [3][height + 1][stride + LANES]
    float* normals;         // [3][height][stride]
    int height;
    int stride;
    int margin;
    int rounds;
    int steps[4];           // pixels between taps, in each round
    float tolerances[4];    // the share of its depth by which a tap may lie off the last round's plane
};

struct Slopes {
    Floats across, down;  // of nearness, for each pixel, as shares of the middle's
};

// Weighted least squares. Taps on another surface lie far off the `last` plane, and count for nothing.
INLINE Slopes refitted(const float* middle, int pitch, Slopes last, int step, float tolerance) {
    const Floats depth = 1.0f / most(vector_at(middle), 1e-9f);
    Floats sum = 0.0f, x = 0.0f, y = 0.0f, xx = 0.0f, xy = 0.0f, yy = 0.0f, z = 0.0f, xz = 0.0f, yz = 0.0f;
    for (int j = -TAPS; j <= TAPS; j++) {
        Floats row = 0.0f, row_x = 0.0f, row_z = 0.0f;
        const Floats expected = 1.0f + last.down * float(j * step);
        UNROLL for (int i = -TAPS; i <= TAPS; i++) {
            const Floats tap = vector_at(middle + (j * pitch + i) * step);
            const Floats off = clamped(tap * depth - expected - last.across * float(i * step), -1.0f, 1.0f);
            const Floats near = most(1.0f - off * off * (1 / (tolerance * tolerance)), 0.0f);
            const Floats weight = only_where(tap > 0.0f, near * near);
            row += weight, row_x += weight * float(i), row_z += weight * off;
            xx += weight * float(i * i), xz += weight * off * float(i);
        }
        sum += row, x += row_x, z += row_z;
        y += row * float(j), yy += row * float(j * j), xy += row_x * float(j), yz += row_z * float(j);
    }
    constexpr float RIDGE = 0.01f;  // keeps the last slope where the taps lie in a line
    const Floats each = 1.0f / most(sum, 1e-6f);
    xx += RIDGE - x * x * each, yy += RIDGE - y * y * each, xy -= x * y * each;
    xz -= x * z * each, yz -= y * z * each;
    const Floats scale = 1.0f / ((xx * yy - xy * xy) * float(step));
    return {last.across + (xz * yy - yz * xy) * scale, last.down + (yz * xx - xz * xy) * scale};
}

KERNEL void fit_planes(const Fit& fit, int row, int worker) {
    const int pitch = fit.stride + 2 * fit.margin, ray_pitch = fit.stride + LANES;
    for (int column = 0; column < fit.stride; column += LANES) {
        const float* middle = fit.nearness + i64(row + fit.margin) * pitch + fit.margin + column;
        const Ints solid = vector_at(middle) > 0.0f;
        Slopes slopes = {0.0f, 0.0f};
        for (int round = 0; round < fit.rounds && lanes_where(solid); round++)
            slopes = refitted(middle, pitch, slopes, fit.steps[round], fit.tolerances[round]);

        // The surface's tangents, and their cross product.
        Floats ray[3], across[3], down[3], normal[3];
        EACH(k, 3) {
            const float* at = fit.rays + (i64(k) * (fit.height + 1) + row) * ray_pitch + column;
            ray[k] = vector_at(at);
            across[k] = vector_at(at + 1) - ray[k] - ray[k] * slopes.across;
            down[k] = vector_at(at + ray_pitch) - ray[k] - ray[k] * slopes.down;
        }
        EACH(k, 3) normal[k] = down[(k + 1) % 3] * across[(k + 2) % 3] - down[(k + 2) % 3] * across[(k + 1) % 3];
        const Ints faces = normal[0] * ray[0] + normal[1] * ray[1] + normal[2] * ray[2] < -1e-14f;
        EACH(k, 3) normal[k] = faces ? normal[k] : -ray[k];
        const Floats length = root(normal[0] * normal[0] + normal[1] * normal[1] + normal[2] * normal[2]);
        EACH(k, 3)
            vector_at(fit.normals + (i64(k) * fit.height + row) * fit.stride + column) =
                only_where(solid, normal[k] / length);
    }
}

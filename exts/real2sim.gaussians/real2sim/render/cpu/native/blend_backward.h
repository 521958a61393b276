// Backward stage 1: from the gradient of a tile's pixels to the gradients of its draws and of the sky.
//
// It walks front to back, like the forward pass. What lies behind a splat is then the finished pixel less
// everything blended so far, so no transmittance is ever recovered by division.

// The lanes of a draw's gradient. The first six are sums over its pixels of g, the gradient of ln(alpha),
// times powers of u and v. PULL sums the sizes of the pixels' pulls on its centre, for densification.
enum { SUM_1, SUM_U, SUM_V, SUM_UU, SUM_UV, SUM_VV, SUM_FEATURES, PULL_X = SUM_FEATURES + 4, PULL_Y, SUM_WEIGHT, SUMS };

struct PatchGradient {
    Floats transmittance;
    Floats behind;  // the gradient's product with all that is not yet blended
    Floats d_sums[4];
};
using GradientCanvas = PatchGradient[PATCHES];

INLINE void read_patches(const Raster& raster, const float* first_pixel, Floats* patches) {
    EACH(i, 4) patches[i] = vector_at(first_pixel + i * plane_stride(raster));
    exchange_patches_and_rows(patches);
}

// Also leaves in `uncovered` the share of each pixel that is sky.
INLINE void read_tile(const Raster& raster, const Tile& tile, GradientCanvas& canvas, Floats* uncovered) {
    for (int patch = 0; patch < PATCHES; patch++) {
        const Ints in_image = (X_IN_PATCH + CORNERS.x[patch] < float(raster.width - tile.left)) &
                              (Y_IN_PATCH + CORNERS.y[patch] < float(raster.height - tile.top));
        canvas[patch].transmittance = only_where(in_image, 1.0f), canvas[patch].behind = 0.0f;
    }
    for (int plane = 0; plane < PLANES; plane++) {
        for (int patch = 0; patch < PATCHES; patch += 4) {
            const i64 offset = plane * plane_size(raster) + plane_offset(raster, tile, patch);
            Floats values[4], gradients[4];
            read_patches(raster, raster.planes + offset, values);
            read_patches(raster, raster.plane_gradients + offset, gradients);
            EACH(i, 4) {
                if (plane == ALPHA_PLANE) {
                    uncovered[patch + i] = 1.0f - values[i];
                    canvas[patch + i].behind -= uncovered[patch + i] * gradients[i];
                } else {
                    canvas[patch + i].d_sums[plane] = gradients[i];
                    canvas[patch + i].behind += values[i] * gradients[i];
                }
            }
        }
    }
}

INLINE void sky_backward(const GradientCanvas& canvas, const Floats* uncovered, float* d_nodes) {
    constexpr int CELLS = SKY_NODES_ACROSS - 1;
    __builtin_memset(d_nodes, 0, sizeof(float) * SKY_NODES_ACROSS * SKY_NODES_ACROSS * 3);
    for (int cell = 0; cell < CELLS * CELLS; cell++) {
        const int row = cell / CELLS, column = cell % CELLS;
        Floats sums[12] = {};
        EACH(i, 4) {
            const int patch = (2 * row + i / 2) * PATCHES_ACROSS + 2 * column + i % 2;
            Floats weights[4];
            sky_weights(patch, weights);
            EACH(k, 12) sums[k] += weights[k / 3] * (uncovered[patch] * canvas[patch].d_sums[k % 3]);
        }
        const Floats totals = row_sums<12>(sums);
        EACH(k, 12) d_nodes[((row + k / 6) * SKY_NODES_ACROSS + column) * 3 + k % 6] += totals[k];
    }
}

INLINE Floats draw_backward(const Splat splat, const Tile& tile, u64 patches, GradientCanvas& canvas) {
    const Falloff falloff = falloff_of(splat, tile);
    Floats sums[SUMS] = {};
    _Pragma("nounroll") do {
        const i64 patch = __builtin_ctzll(patches);
        const Floats transmittance = canvas[patch].transmittance;
        const auto [u, v, alpha] = fragment_of(falloff, patch, transmittance);
        const Floats weight = alpha * transmittance;
        canvas[patch].transmittance = transmittance - weight;

        Floats own = splat.features[0] * canvas[patch].d_sums[0];
        UNROLL for (int c = 1; c < 4; c++) own += splat.features[c] * canvas[patch].d_sums[c];
        EACH(c, 4) sums[SUM_FEATURES + c] += weight * canvas[patch].d_sums[c];
        own *= weight, sums[SUM_WEIGHT] += weight;
        const Floats behind = canvas[patch].behind -= own;

        const Floats g = own - behind * (alpha / (1.0f - alpha)), gu = g * u, gv = g * v;
        sums[SUM_1] += g, sums[SUM_U] += gu, sums[SUM_V] += gv;
        sums[SUM_UU] += gu * u, sums[SUM_UV] += gu * v, sums[SUM_VV] += gv * v;
        sums[PULL_X] += magnitude(gu);
        sums[PULL_Y] += magnitude(gu * falloff.u_per_y + gv * falloff.v_per_y);
    }
    while (patches &= patches - 1);
    return row_sums<SUMS>(sums);
}

KERNEL void blend_backward(const Raster& raster, int task, int worker) {
    const Tile tile = tile_of(raster, task);
    alignas(64) GradientCanvas canvas;
    alignas(64) Floats uncovered[PATCHES];
    read_tile(raster, tile, canvas, uncovered);
    sky_backward(canvas, uncovered,
                 raster.sky_node_gradients + task * SKY_NODES_ACROSS * SKY_NODES_ACROSS * 3);

    const Draw* draws = raster.draws + tile.first;
    const Splat* splats = raster.splats;
    for (int i = 0, count = raster.draw_counts[task]; i < count; i++) {
        __builtin_prefetch(splats + draws[least(i + 6, count - 1)].splat);
        const int row = raster.pair_rows[draws[i].pair] = 1 + tile.first + i;
        raster.draw_gradients[row] = draw_backward(splats[draws[i].splat], tile, draws[i].patches, canvas);
    }
}

// Adds every tile's share to the gradient of the sky's texture. One task.
KERNEL void gather_sky_gradient(const Raster& raster, int task, int worker) {
    const float* d_node = raster.sky_node_gradients;
    for (int t = 0; t < raster.tiles_down * raster.tiles_across; t++) {
        const Tile tile = tile_of(raster, t);
        for (int n = 0; n < SKY_NODES_ACROSS * SKY_NODES_ACROSS; n++, d_node += 3) {
            const int row = tile.top / SKY_SPACING + n / SKY_NODES_ACROSS;
            const SkyNode& node = raster.sky_nodes[row * sky_node_stride(raster) + tile.left / SKY_SPACING +
                                                   n % SKY_NODES_ACROSS];
            EACH(k, 12)
                raster.sky_gradient[node.texels[k / 3] * 3 + k % 3] += node.weights[k / 3] * d_node[k % 3];
        }
    }
}

// Stage 1: cull and project a chunk's Gaussians, and count its splats in each tile.

// The first and last tile that hold a pixel centre within `reach` of `centre`. False where there is none.
INLINE Ints tile_range(Floats centre, Floats reach, int pixels, u16* first, u16* last) {
    Floats low = centre - reach + 0.5f, high = centre + reach - 0.5f;
    *(Shorts*)first = __builtin_convertvector(truncated(clamped(low, 0.0f, pixels - 1.0f)) / TILE, Shorts);
    *(Shorts*)last = __builtin_convertvector(truncated(clamped(high, 0.0f, pixels - 1.0f)) / TILE, Shorts);
    return (low < float(pixels)) & (high >= 0.0f) & (reach < 1e7f);
}

// False only where a splat surely misses the image, whatever its rotation and opacity.
INLINE Ints may_reach(const Raster& raster, const Part& part, const Floats* block, const Geometry& g, Floats x,
                      Floats y) {
    constexpr float REACH_SQUARED = -LOG_MIN_ALPHA / (WHITENING * WHITENING);
    const Floats longest = exponential(most(most(block[LOG_SCALE], block[LOG_SCALE + 1]), block[LOG_SCALE + 2]));
    const Floats beyond[2] = {most(most(-x, x - float(raster.width)), 0.0f), most(most(-y, y - float(raster.height)), 0.0f)};
    Ints near = g.depth > NEAR_PLANE;
    EACH(i, 2) {
        const Floats variance = dot(g.screen_from_local[i], g.screen_from_local[i]) * longest * longest;
        near &= beyond[i] * beyond[i] < REACH_SQUARED * (variance + BLUR + part.dilation);
    }
    return near;
}

// The same for sixteen whole blocks from `first`, before a plain lens. It spares reading their Gaussians.
INLINE u32 blocks_in_reach(const Raster& raster, const Part& part, int first) {
    const float* bounds = part.bounds + i64(first / LANES) * 7 * LANES;
    const float focal[2] = {raster.fx, raster.fy}, centre[2] = {raster.cx, raster.cy};
    const float size[2] = {float(raster.width), float(raster.height)};
    const float reach = 1.01f * __builtin_sqrtf(-LOG_MIN_ALPHA) / WHITENING;
    const auto& pose = part.camera_from_local;
    // The least, over each block's box, of sign * (x or y - slope * z).
    auto lowest = [&](int i, float sign, float slope) __attribute__((always_inline)) {
        Floats value = sign * (pose[i][3] - slope * pose[2][3]);
        EACH(k, 3) {
            const float factor = sign * (pose[i][k] - slope * pose[2][k]);
            value += factor * vector_at(bounds + (factor > 0 ? k : 3 + k) * LANES);
        }
        return value;
    };
    Ints near = lowest(2, -1, 0) < 0.0f;
    EACH(i, 2) {
        float widest = 0;
        EACH(side, 2) {
            const float edge = side ? 1 + TANGENT_MARGIN : -TANGENT_MARGIN;
            float squared = 0;
            EACH(k, 3) {
                const float factor = pose[i][k] - (edge * size[i] - centre[i]) / focal[i] * pose[2][k];
                squared += factor * factor;
            }
            widest = squared > widest ? squared : widest;
        }
        const Floats spread = reach * __builtin_sqrtf(widest) * vector_at(bounds + 6 * LANES);
        const float blur = reach * __builtin_sqrtf(BLUR + part.dilation);
        near &= lowest(i, 1, (size[i] + blur - centre[i]) / focal[i]) < spread;
        near &= lowest(i, -1, (-blur - centre[i]) / focal[i]) < spread;
    }
    return lanes_where(near);
}

// Returns a bit for each lane that is in view.
INLINE u32 project_block(const Raster& raster, const Part& part, const Floats* block, Splat* splats,
                         Footprints& footprints) {
    if (!raster.angular && !lanes_where(camera_coordinate(part, block, 2) > (raster.rolls ? 0 : NEAR_PLANE))) return 0;
    Geometry g;
    place(raster, part, block, g);
    const Floats x = raster.fx * g.slope[0] + raster.cx, y = raster.fy * g.slope[1] + raster.cy;
    if (!lanes_where(may_reach(raster, part, block, g, x, y))) return 0;
    shape(part, block, g);
    const Floats log_opacity = log_two(g.opacity);
    const Floats reach_squared = most(log_opacity - LOG_MIN_ALPHA, 0.0f) * (1 / (WHITENING * WHITENING));
    const Floats reach_x = root(reach_squared * g.variance_x), reach_y = root(reach_squared * g.variance_y);
    const u32 visible =
        lanes_where((g.depth > NEAR_PLANE) & (log_opacity > LOG_MIN_ALPHA) &
                    tile_range(x, most(0.5f, reach_x), raster.width, footprints.left, footprints.right) &
                    tile_range(y, most(0.5f, reach_y), raster.height, footprints.top, footprints.bottom));
    if (!visible) return 0;

    Shading shading;
    shade(part, block, shading);
    const Floats fields[16] = {x,
                               y,
                               g.u_per_x,
                               g.u_per_y,
                               g.v_per_y,
                               log_opacity,
                               most(shading.colour[0], 0.0f),
                               most(shading.colour[1], 0.0f),
                               most(shading.colour[2], 0.0f),
                               g.depth,
                               1.0f / g.u_per_x,
                               reach_x * g.covariance / g.variance_x,
                               from_bits(part.actor)};
    transpose(fields, reinterpret_cast<Floats*>(splats));
    *(Ints*)footprints.depth_bits = bits_of(g.depth);
    return visible;
}

INLINE int* cleared_counts(const Raster& raster, int chunk) {
    int* counts = chunk_cursors(raster, chunk);
    __builtin_memset(counts, 0, sizeof(int) * (raster.tiles_across + 1) * (raster.tiles_down + 1));
    return counts;
}

// Four corners mark a rectangle of any size; the running sums of `sum_counts` fill it in.
INLINE void mark_corners(const Raster& raster, int* counts, const Footprints& f, u32 visible) {
    const int stride = raster.tiles_across + 1;
    for (; visible; visible &= visible - 1) {
        int lane = __builtin_ctz(visible), left = f.left[lane], right = f.right[lane] + 1;
        int *top = counts + f.top[lane] * stride, *bottom = counts + (f.bottom[lane] + 1) * stride;
        top[left]++, top[right]--, bottom[left]--, bottom[right]++;
    }
}

INLINE void sum_counts(const Raster& raster, int chunk) {
    const int stride = raster.tiles_across + 1;
    int* counts = chunk_cursors(raster, chunk);
    i64 pairs = 0;
    for (int row = 0; row < raster.tiles_down; row++) {
        for (int column = 0, across = 0; column < raster.tiles_across; column++) {
            int* count = counts + row * stride + column;
            across += *count;
            pairs += * count = across + (row ? count[-stride] : 0);
        }
    }
    raster.chunk_pairs[chunk] = pairs;
}

KERNEL void project(const Raster& raster, int task, int worker) {
    const Chunk& chunk = raster.chunks[task];
    const Part part = raster.parts[chunk.part];
    int* counts = cleared_counts(raster, task);
    u32 in_reach = ~0u;
    for (int b = 0; b < chunk.blocks; b++) {
        const int own = chunk.first_block + b, index = chunk.first_frame_block + b;
        if (part.bounds && raster.plain && !(b && own % LANES)) in_reach = blocks_in_reach(raster, part, own);
        raster.visible[index] = 0;
        if (!(in_reach >> own % LANES & 1)) continue;
        const Floats* block = part.table + i64(own) * part.channels;
        for (int c = 0; c < part.channels; c++) __builtin_prefetch(block + 2 * part.channels + c);
        Footprints& f = raster.footprints[index];
        raster.visible[index] = project_block(raster, part, block, raster.splats + index * LANES, f);
        mark_corners(raster, counts, f, raster.visible[index]);
    }
    sum_counts(raster, task);
}

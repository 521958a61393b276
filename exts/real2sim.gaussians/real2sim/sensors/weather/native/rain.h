// Stage 5: raindrops, as streaks.

// A drop shows a wide view of the sky, and passes the light of lamps mostly onward.
KERNEL void light_drops(const Picture& p, int task, int worker) {
    const int first = task * LANES, count = least(LANES, p.drop_count - first);
    Triple point = {};
    for (int lane = 0; lane < count; lane++) {
        const float* position = p.drops[first + lane].position;
        point.x[lane] = position[0], point.y[lane] = position[1], point.z[lane] = position[2];
    }
    const Triple way = unit(point);
    Triple colour = triple(p.horizon) * 1.3f + triple(p.light) * 0.5f;
    each_light(p, point, [&](const Triple& arriving, const Triple& to_lamp) {
        const Floats onward = squared(squared(0.5f + 0.5f * dot(way, to_lamp)));
        colour += arriving * (p.darkness * (0.25f + 1.5f * onward) / (1.0f + 0.3f * luminance(arriving)));
    });
    const Floats distance = length(point);
    colour = mixed(fog_colour(p, way), colour, clearness(p, distance));
    for (int lane = 0; lane < count; lane++) {
        Drop& drop = p.drops[first + lane];
        drop.colour[0] = colour.x[lane], drop.colour[1] = colour.y[lane], drop.colour[2] = colour.z[lane];
        drop.distance = distance[lane];
    }
}

INLINE float lower(float a, float b) { return a < b ? a : b; }
INLINE float higher(float a, float b) { return a > b ? a : b; }

KERNEL void draw_drops(const Picture& p, int band, int worker) {
    // A drop covers a pixel for so short a time that it would hardly show. This stands for the many not
    // drawn.
    constexpr float EMPHASIS = 7.0f;
    const float top = band * BAND, bottom = least((band + 1) * BAND, p.height);
    for (int i = 0; i < p.drop_count; i++) {
        const Drop& drop = p.drops[i];
        const float x = drop.ends[0][0], y = drop.ends[0][1], dx = drop.ends[1][0] - x,
                    dy = drop.ends[1][1] - y;
        const float radius = 0.9f + 0.5f * drop.width;
        const float from = higher(lower(y, y + dy) - radius, top),
                    to = lower(higher(y, y + dy) + radius, bottom);
        const float left = higher(lower(x, x + dx) - radius, 0),
                    right = lower(higher(x, x + dx) + radius, p.width);
        if (from >= to || left >= right) continue;
        const float square = dx * dx + dy * dy + 1e-6f,
                    area = radius * (__builtin_elementwise_sqrt(square) + radius);
        const float opacity =
            drop.strength *
            lower(EMPHASIS * drop.width * __builtin_elementwise_sqrt(drop.width) / area, 0.5f);
        for (int row = int(from); row < to; row++)
            for (int column = int(left) / LANES * LANES; column < right; column += LANES) {
                const i64 at = i64(row) * p.stride + column;
                const Floats u = to_floats(LANE + column) + (0.5f - x), v = row + 0.5f - y;
                const Floats along = clamped((u * dx + v * dy) * (1 / square), 0.0f, 1.0f);
                const Floats off =
                    (squared(u - along * dx) + squared(v - along * dy)) * (1 / (radius * radius));
                const Floats hidden =
                    only_where(vector_at(p.distance + at) < drop.distance, vector_at(p.cover + at));
                const Floats share = opacity * squared(most(1.0f - off, 0.0f)) *
                                     (0.4f + 2.4f * along * (1.0f - along)) * (1.0f - hidden);
                write_planes(p, p.seen + at, mixed(read_planes(p, p.seen + at), triple(drop.colour), share));
            }
    }
}

// Stage 2: take the recorded sun out of each surface, and light it with the sky and the lamps.

constexpr float ASPHALT = 0.13f;  // its luminance under an even sky

// The ground's luminance without whatever is bright and narrow, which is paint. Its edges stay where they are.
INLINE Floats bare_tone(const Picture& p, const Sight& sight, Floats distance, Floats own) {
    const Spot up = upward(p, sight.way);
    const Floats per_metre = 1.0f / distance, steep = most(magnitude(sight.way.z), 0.1f);
    auto darkest = [&](Floats x, Floats y) {
        Floats tone = own;
        for (const float metres : (const float[]){0.12f, 0.25f, 0.42f, 0.62f})
            tone = least(tone, gathered(p.tone, pixel_at(p, {sight.spot.x + x * metres, sight.spot.y + y * metres})));
        return tone;
    };
    auto between = [&](Floats x, Floats y) { return most(darkest(x, y), darkest(-x, -y)); };
    return least(between(up.y * per_metre, -up.x * per_metre),
                 between(up.x * per_metre * steep * 0.7f, up.y * per_metre * steep * 0.7f));
}

INLINE Triple evened_ground(const Picture& p, const Sight& sight, Floats distance, const Triple& colour) {
    const Floats own = luminance(colour) + 0.004f, bare = bare_tone(p, sight, distance, own) + 0.004f;
    const Floats contrast = least(own / bare, 5.0f), paint = eased(1.4f, 2.4f, contrast);
    const Floats tone = ASPHALT * raised(bare / ASPHALT, 0.16f) * mixed(raised(contrast, 0.5f), contrast, paint);
    // Shade is blue and sun is yellowish. Grass and yellow paint are more than that, and keep their colour.
    const Triple tint = (colour + grey(0.004f)) * (1.0f / own);
    const Floats vivid = eased(0.25f, 0.7f, most(tint.x, tint.y) - tint.z);
    return mixed(grey(1.0f), tint, 0.12f + 0.8f * vivid) * tone;
}

// Sunlit and shaded walls come closer together, as do all bright and dark things.
INLINE Triple evened(const Triple& colour) {
    const Floats own = luminance(colour);
    return mixed(grey(own), colour, 0.85f) * (1.35f / (1.0f + 1.7f * own));
}

// The share of light that reaches the ground beside and under actors.
INLINE Floats openness(const Picture& p, const Triple& point) {
    Floats open = 1.0f;
    for (int i = 0; i < p.footprint_count; i++) {
        const Footprint& f = p.footprints[i];
        const Triple offset = point - triple(f.centre);
        const Floats x = magnitude(offset.x * f.heading[0] + offset.y * f.heading[1]) - f.half_size[0];
        const Floats y = magnitude(offset.y * f.heading[0] - offset.x * f.heading[1]) - f.half_size[1];
        if (!lanes_where(most(x, y) < 1.0f)) continue;
        const Floats bulk = clamped(least(Floats(f.half_size[0]), f.half_size[1]) / 0.8f, 0.0f, 1.0f);
        const Floats outside = root(squared(most(x + 0.3f, 0.0f)) + squared(most(y + 0.3f, 0.0f)));
        open *= 1.0f - 0.96f * bulk * eased(1.1f * bulk, 0.0f, outside) * eased(1.5f, 0.4f, magnitude(offset.z));
    }
    return open;
}

KERNEL void light(const Picture& p, int row, int worker) {
    for (int column = 0; column < p.stride; column += LANES) {
        const i64 at = i64(row) * p.stride + column;
        const Floats cover = vector_at(p.cover + at), ground = vector_at(p.ground + at);
        if (!lanes_where(cover > 0.0f)) {
            write_planes(p, p.lit + at, {});
            continue;
        }
        const Sight sight = sight_of(p, row, column);
        const Floats distance = vector_at(p.distance + at);
        const Triple point = sight.at(distance), recorded = read_planes(p, p.colour + at);
        // The normals of splats are rough, so they lean toward the camera, and light wraps around them.
        Triple normal = unit(in_world(p, read_planes(p, p.normals + at)) - sight.way * 0.3f);
        Triple colour = evened(recorded);
        if (lanes_where(ground > 0.0f)) {
            colour = mixed(colour, evened_ground(p, sight, distance, recorded) * openness(p, point), ground);
            normal = mixed(normal, {0.0f, 0.0f, 1.0f}, ground);
        }
        colour = mixed(colour, recorded, p.sunshine);

        Triple lamps = {};
        const Floats wrap = mixed(0.4f, 0.16f, ground);
        if (p.darkness > 0.0f)
            each_light(p, point, [&](const Triple& arriving, const Triple& to_lamp) {
                lamps += arriving * most(mixed(dot(normal, to_lamp), 1.0f, wrap) + 0.0f, 0.02f);
            });
        lamps = lamps * (p.darkness / (1.0f + 0.3f * luminance(lamps)));
        write_planes(p, p.lit + at, colour * (triple(p.light) + lamps) * cover);
    }
}

// Stage 2: take the recorded sun out of each surface, and light it with the sky and the lamps.

constexpr float ASPHALT = 0.13f;  // its luminance under an even sky

constexpr float SUN_GAIN = 3.5f;  // about how much brighter it is in the sun than in the shade
constexpr float BLACK = 0.004f;
constexpr float PAINT_WIDTHS[] = {0.12f, 0.25f, 0.42f, 0.62f};

struct Sample {
    Floats tone;
    Ints pixel;
};

INLINE Sample darker(const Sample& a, const Sample& b) {
    return {least(a.tone, b.tone), a.tone < b.tone ? a.pixel : b.pixel};
}

// The ground without whatever is bright and narrow, as paint is. The edges of shadows stay where they are.
INLINE Triple bare_ground(const Picture& p, const Sight& sight, Floats distance, Floats tone) {
    const Sample own = {tone, pixel_at(p, sight.spot)};
    auto darkest = [&](Floats x, Floats y) {
        Sample found = own;
        for (const float metres : PAINT_WIDTHS) {
            // Below the picture, paint is taken to end.
            const Spot at = {sight.spot.x + x * metres, sight.spot.y + y * metres};
            const Ints pixel = pixel_at(p, at);
            found = darker({only_where(at.y < float(p.height), gathered(p.tone, pixel)), pixel}, found);
        }
        return found;
    };
    auto between = [&](Floats x, Floats y) {
        const Sample a = darkest(x, y), b = darkest(-x, -y);
        return Sample{most(a.tone, b.tone), a.tone > b.tone ? a.pixel : b.pixel};
    };
    const Spot up = upward(p, sight.way);
    const Floats across = 1.0f / distance, along = across * most(magnitude(sight.way.z), 0.1f);
    const Sample bare = darker(between(up.y * across, -up.x * across), between(up.x * along, up.y * along));
    return gathered_planes(p, p.colour, bare.pixel);
}

INLINE Triple evened_ground(const Picture& p, const Sight& sight, Floats distance, const Triple& recorded) {
    const Triple own = recorded + grey(BLACK);
    const Triple bare = bare_ground(p, sight, distance, luminance(recorded)) + grey(BLACK);
    // Shade is blue and sun is not. Grass and yellow paint are more vivid than either, and keep their colour.
    const Triple tint = own * (1.0f / luminance(own));
    const Floats vivid = eased(0.3f, 0.8f, most(tint.x, tint.y) - tint.z);
    const Floats dapple = eased(0.88f, 0.72f, bare.x / bare.z) * eased(0.55f, 0.75f, own.x / own.z) *
                          eased(1.15f, 1.45f, own.x * bare.z / (own.z * bare.x)) * (1.0f - vivid);
    const Floats contrast =
        clamped(luminance(own) / (luminance(bare) * mixed(1.0f, SUN_GAIN, dapple)), 1.0f, 5.0f);
    const Floats paint = mixed(raised(contrast, 0.6f), contrast, eased(1.4f, 2.4f, contrast));
    const Floats tone = ASPHALT * raised(luminance(own) / (contrast * ASPHALT), 0.16f) * paint;
    return mixed(grey(1.0f), tint, 0.1f + 0.8f * vivid) * tone;
}

// Sunlit and shaded walls come closer together, as do all bright and dark things. What is white and high is
// often sky that was fitted as splats, and what is white and low is often sunlit ground around an outline.
INLINE Triple evened(const Triple& colour, Floats height) {
    const Floats own = luminance(colour),
                 squeeze = 1.7f + 1.2f * eased(2.5f, 5.5f, height) + 4.5f * eased(1.3f, 0.4f, height);
    return mixed(grey(own), colour, 0.9f) * (1.4f / (1.0f + squeeze * own));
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
        open *=
            1.0f - 0.96f * bulk * eased(1.1f * bulk, 0.0f, outside) * eased(1.5f, 0.4f, magnitude(offset.z));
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
        Triple normal = in_world(p, read_planes(p, p.normals + at)) * 0.9f - sight.way * 0.2f;
        const Floats height = vector_at(p.height_above + at), low = most(ground, eased(0.8f, 0.4f, height));
        Triple colour = evened(recorded, height);
        if (lanes_where(ground > 0.0f)) {
            colour = mixed(colour, evened_ground(p, sight, distance, recorded), ground);
            normal = mixed(normal, {0.0f, 0.0f, 1.0f}, ground);
        }
        if (lanes_where(low > 0.0f)) colour = colour * mixed(1.0f, openness(p, point), low);
        colour = mixed(colour, recorded, p.sunshine);

        Triple lamps = {};
        const Floats wrap = mixed(0.3f, 0.24f, ground);
        if (p.darkness > 0.0f)
            each_light(p, point, [&](const Triple& arriving, const Triple& to_lamp) {
                lamps += arriving * most(mixed(dot(normal, to_lamp), 1.0f, wrap), 0.02f);
            });
        lamps = lamps * (p.darkness / (1.0f + mixed(0.9f, 0.3f, ground) * luminance(lamps)));
        const Floats westward = 0.5f + 0.5f * (normal.x * p.sunset[0] + normal.y * p.sunset[1]);
        const Floats afterglow =
            westward * westward * (0.05f + 0.1f * eased(-1.0f, 8.0f, point.z)) * (1.0f - p.sunshine);
        write_planes(p, p.lit + at, colour * (triple(p.light) + triple(p.glow) * afterglow + lamps) * cover);
    }
}

// Stage 4: water on the ground, then the air, then the lamps' glare.

struct Water {
    Floats puddle;  // from 0 on wet asphalt to 1 in standing water
    Floats film;    // how much of the asphalt is glossy
    Floats tilt_x, tilt_y;
};

// It is fixed in the world. Detail fades out before a pixel grows larger than it.
INLINE Water water_at(const Picture& p, const Triple& point, Floats metres_per_pixel) {
    const Floats x = point.x + p.eye[0], y = point.y + p.eye[1];
    auto detail = [&](float size, int salt, float shift = 0.0f) {
        return noise(x * (1 / size) + shift, y * (1 / size), p.seed ^ salt) *
               eased(1.2f * size, 0.3f * size, metres_per_pixel);
    };
    const Floats hollow =
        detail(3.7f, 1) + 0.5f * detail(1.3f, 2) + 0.2f * detail(0.4f, 3) + 0.07f * detail(0.11f, 4);
    const Floats puddle = eased(0.0f, 0.14f, hollow - 0.85f + 0.7f * p.wetness);
    const Floats ripples = 0.012f * p.rain / (p.rain + 10.0f), grit = 0.05f * (1.0f - puddle);
    auto tilt = [&](int salt) {
        return grit *
                   (detail(0.035f, salt) + 0.7f * detail(0.1f, salt + 1) + 0.35f * detail(0.33f, salt + 2)) +
               ripples * detail(0.09f, salt + 3, 9.0f * p.time);
    };
    return {puddle, clamped(p.wetness * (0.8f + 0.7f * hollow), 0.0f, 1.0f), tilt(8), tilt(16)};
}

// The share of light that water mirrors, by the cosine of its angle from the normal.
INLINE Floats fresnel(Floats cosine) {
    const Floats x = clamped(1.0f - cosine, 0.0f, 1.0f);
    return 0.02f + 0.98f * x * squared(x * x);
}

// Lamps in a rough mirror. Seen at a slant, small tilts spread each into a tall streak.
INLINE Triple glints(const Picture& p, const Sight& sight, const Triple& point, const Triple& normal,
                     Floats roughness, Floats nearness) {
    Triple sum = {};
    const Floats facing = most(-dot(sight.way, normal), 0.03f), variance = roughness * roughness;
    for (int i = 0; i < p.lamp_count; i++) {
        const Lamp& lamp = p.lamps[i];
        const Triple offset = triple(lamp.position) - point;
        const Floats square = dot(offset, offset) + 0.1f, inverse = inverse_root(square);
        const Triple to_lamp = offset * inverse, halfway = unit(to_lamp - sight.way);
        const Floats level = squared(dot(halfway, normal));
        if (lamp.size[0] <= 0.0f || !lanes_where(level > 0.75f)) continue;
        const Floats spread = variance + squared(lamp.size[0] * inverse * 0.7f);
        const Floats slopes = (1.0f - level) / (most(level, 0.1f) * spread);
        const Floats facets =
            eased(0.75f, 0.9f, level) / (spread * squared(1.0f + slopes) * (1.0f + 0.15f * slopes));
        // What the water mirrors hides a lamp that is further away than it.
        const Floats open = eased(2.2f, 1.15f, nearness * length(triple(lamp.position)));
        const Floats arriving =
            face_of(lamp, to_lamp * -1.0f) * clearness(p, square * inverse) / (square + 1.0f);
        const Floats share =
            fresnel(dot(halfway, to_lamp)) * facets / (4.0f * facing) * eased(0.0f, 0.03f, to_lamp.z);
        sum += triple(lamp.colour) *
               (arriving * share * (lamp.beam == CONE_BEAM ? 4.0f * open : Floats(lamp.visible)));
    }
    return sum;
}

INLINE Triple wetted(const Picture& p, const Sight& sight, Floats distance, Floats ground,
                     const Triple& dry) {
    const Triple point = sight.at(distance), level = floor_under(p, point).normal;
    const Floats facing = most(-dot(sight.way, level), 0.01f);
    const Water water = water_at(p, point, distance * p.pixel_angle * inverse_root(facing));
    const Triple normal = unit(level + Triple{water.tilt_x, water.tilt_y, 0.0f});

    const Spot up = upward(p, sight.way);
    const Floats swing = water.tilt_x * sight.way.x + water.tilt_y * sight.way.y;
    const Spot swung = {sight.spot.x + up.x * swing, sight.spot.y + up.y * swing};
    const Reflection rough = reflection_at(p, p.rough, swung);
    Triple mirrored = mixed(dry, rough.colour, rough.known);
    if (lanes_where(water.puddle > 0.0f)) {
        const Reflection sharp = reflection_at(p, p.sharp, swung);
        mirrored = mixed(mirrored, sharp.colour, 0.85f * water.puddle * sharp.known);
    }
    const Floats gloss = mixed(0.62f * water.film, 1.0f, water.puddle);
    const Floats share = gloss * fresnel(facing + (0.05f - swing) * (1.0f - water.puddle));
    const Floats darkened =
        1.0f - (0.5f + 0.12f * p.darkness) * root(Floats(p.wetness)) - 0.12f * water.puddle;
    const Triple lamps = glints(p, sight, point, normal, mixed(0.085f, 0.03f, water.puddle), rough.nearness);
    const Triple wet =
        dry * (darkened * (1.0f - share)) + (mirrored * share + lamps * gloss * openness(p, point));
    return mixed(dry, wet, ground);
}

KERNEL void compose(const Picture& p, int row, int worker) {
    for (int column = 0; column < p.stride; column += LANES) {
        const i64 at = i64(row) * p.stride + column;
        const Sight sight = sight_of(p, row, column);
        const Floats distance = vector_at(p.distance + at), cover = vector_at(p.cover + at),
                     ground = vector_at(p.ground + at);
        Triple colour = read_planes(p, p.lit + at);
        if (p.wetness > 0.0f && lanes_where(ground > 0.0f))
            colour = wetted(p, sight, distance, ground, colour);
        colour = mixed(fog_colour(p, sight.way) * cover, colour, clearness(p, distance));
        if (lanes_where(cover < 1.0f - 2e-3f)) {
            Triple sky = sky_colour(p, sight.way);
            if (p.recorded_sky > 0.0f) {
                const Ints pixel =
                    row * p.width + (LANE + column < p.width ? LANE + column : Ints(p.width - 1));
                const Triple recorded = raised(gathered_triple(p.backdrop, pixel) * (1 / 255.0f), GAMMA);
                sky = mixed(sky, recorded, p.recorded_sky);
            }
            colour += veiled(p, sky, sight.way) * only_where(cover < 1.0f - 2e-3f, 1.0f - cover);
        }
        if (p.extinction > 0.0f) colour += scattered(p, sight, mixed(150.0f, least(distance, 150.0f), cover));
        write_planes(p, p.seen + at, colour + glare(p, sight, distance, cover));
    }
}

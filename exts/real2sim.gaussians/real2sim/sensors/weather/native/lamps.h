// Lamps: their beams, the light that air scatters from them, and their glare.

// The share of a lamp's colour that leaves it along the unit vector `out`.
INLINE Floats beam_of(const Lamp& lamp, const Triple& out) {
    const Floats ahead = dot(out, triple(lamp.axis));
    if (lamp.beam == TAIL_BEAM) return eased(-0.1f, 0.8f, ahead);
    if (lamp.beam == CONE_BEAM) {
        if (lamp.cone <= -1.0f) return 1.0f;
        return eased(lamp.cone, lamp.cone + 0.8f * (1.0001f - lamp.cone), ahead);
    }
    const Floats aside = squared(dot(out, triple(lamp.side))), up = dot(out, triple(lamp.up));
    const Floats across = 0.65f * exponential(-22.0f * aside) + 0.35f * exponential(-4.5f * aside);
    const Floats down = eased(0.025f, -0.02f, up) / (1.0f + squared(up * 15.0f));
    const Floats stray = 0.018f * (0.25f + across) / (1.0f + squared(up * 4.0f));
    return (across * down + stray) * eased(0.0f, 0.5f, ahead);
}

// The same for a camera that looks at it. Its glass also shines outside its beam, and no sensor holds a
// beam's peak.
INLINE Floats face_of(const Lamp& lamp, const Triple& out) {
    const Floats ahead = dot(out, triple(lamp.axis));
    if (lamp.beam == LOW_BEAM) {
        const Floats dazzle = squared(squared(squared(ahead))) /
                              (1.0f + squared(14.0f * most(dot(out, triple(lamp.up)), 0.0f)));
        return (0.002f + 0.02f * dazzle) * eased(0.0f, 0.45f, ahead);
    }
    if (lamp.beam == TAIL_BEAM) return 1.6f * beam_of(lamp, out);
    return 0.2f * most(beam_of(lamp, out), 0.45f * eased(lamp.cone - 0.5f, lamp.cone, ahead));
}

// Calls take(colour, unit vector to the lamp) with the light of each lamp that reaches `point`.
template <class Take>
INLINE void each_light(const Picture& p, const Triple& point, Take take) {
    for (int i = 0; i < p.lamp_count; i++) {
        const Lamp& lamp = p.lamps[i];
        const Triple offset = point - triple(lamp.position);
        const Floats square = dot(offset, offset) + 1e-6f;
        if (!lanes_where(square < lamp.reach * lamp.reach)) continue;
        const Floats inverse = inverse_root(square);
        const Triple out = offset * inverse;
        const Floats falloff = most(1.0f / (square + 0.5f) - 1.0f / (lamp.reach * lamp.reach), 0.0f);
        take(triple(lamp.colour) * (beam_of(lamp, out) * falloff * clearness(p, square * inverse)),
             out * -1.0f);
    }
}

// Light scattered once toward the camera, along `distance` metres of a ray. Seen from the lamp the ray is an
// arc, and each of its radians adds alike, but for the beam and the angle of scattering.
INLINE Triple scattered(const Picture& p, const Sight& sight, Floats distance) {
    constexpr float HAZY_BEAM = 0.03f;  // a low beam's peak, once it is spread into a round cone
    constexpr float UNSEEN = 3e-4f, THIN_AIR = 0.005f;
    const float scattering = p.extinction * (0.06f + 0.3f * p.darkness);
    Triple sum = {};
    for (int i = 0; i < p.lamp_count; i++) {
        const Lamp& lamp = p.lamps[i];
        const Triple from_lamp = sight.origin - triple(lamp.position);
        const Floats along = dot(from_lamp, sight.way), square = dot(from_lamp, from_lamp);
        const Floats per_gap = inverse_root(most(square - along * along, 0.0f) + 0.1f);
        const Triple first = unit(from_lamp), last = unit(from_lamp + sight.way * distance);
        const Floats strength = per_gap * clearness(p, 0.8f * root(square)) * scattering;
        const float brightest =
            (lamp.colour[0] + lamp.colour[2]) * (lamp.beam == LOW_BEAM ? HAZY_BEAM : 1.0f);
        if (!lanes_where(squared(strength * brightest) * dot(last - first, last - first) > UNSEEN * UNSEEN))
            continue;
        const Triple middle = unit(first + last);
        auto weight = [&](const Triple& out) {
            const Floats ahead = most(dot(out, triple(lamp.axis)), 0.0f),
                         onward = 1.0f / (1.16f + dot(out, sight.way));
            const Floats beam =
                lamp.beam == LOW_BEAM ? HAZY_BEAM * squared(squared(squared(ahead))) : beam_of(lamp, out);
            return beam * (0.04f + 0.1f * onward * onward);
        };
        const Floats ends = weight(first) + weight(last), between = weight(middle);
        const Floats chord = length(middle - first), arc = chord * (2.0f + 0.11f * chord * chord);
        // Simpson's rule. The faint haze of rain does with three points.
        Floats mean = (ends + 4.0f * between) * (1 / 6.0f);
        if (p.extinction > THIN_AIR) {
            const Floats quarters = weight(unit(first + middle)) + weight(unit(middle + last));
            mean = (ends + 2.0f * between + 4.0f * quarters) * (1 / 12.0f);
        }
        sum += triple(lamp.colour) * (mean * arc * strength);
    }
    return sum;
}

// Whether what is `distance` away leaves a lamp in view. A vehicle's lamps lie about in its surface.
INLINE Floats shows(Floats distance, Floats lamp_distance) {
    const Floats slack = 0.45f + 0.03f * lamp_distance;
    return eased(lamp_distance - 2.0f * slack, lamp_distance - slack, distance);
}

KERNEL void sight_lamps(const Picture& p, int index, int worker) {
    Lamp& lamp = p.lamps[index];
    const Triple centre = triple(lamp.position), way = unit(centre);
    const Floats distance = length(centre), blur = distance * p.pixel_angle;
    const Triple side = unit({-way.y, way.x, 0.0f}), up = cross(way, side);
    const Triple points = centre + side * ((to_floats(LANE & 3) - 1.5f) * (0.6f * lamp.size[0] + blur)) +
                          up * ((to_floats(LANE >> 2) - 1.5f) * (0.6f * lamp.size[1] + blur));
    Spot at = projected(p, points);
    EACH(round, 2) at = projected(p, points + triple(lamp.velocity) * delay_at(p, at), delay_at(p, at));
    const Ints pixel = pixel_at(p, at);
    const Floats open =
        1.0f - gathered(p.cover, pixel) * (1.0f - shows(gathered(p.distance, pixel), distance));
    // Past the picture's edge nothing is known to hide it.
    const Floats outside = most(most(-at.x, at.x - float(p.width)), most(-at.y, at.y - float(p.height)));
    const Floats shares = mixed(open, 1.0f, eased(0.0f, 0.15f, outside * p.pixel_angle));
    lamp.visible = 0.0f;
    EACH(lane, LANES) lamp.visible += lamp.size[0] > 0.0f ? shares[lane] / LANES : 0.0f;
}

// The lamps themselves, and the bloom that a lens spreads around them.
INLINE Triple glare(const Picture& p, const Sight& sight, Floats distance, Floats cover) {
    Triple sum = {};
    for (int i = 0; i < p.lamp_count; i++) {
        const Lamp& lamp = p.lamps[i];
        if (lamp.visible <= 0.0f) continue;
        const Triple offset = triple(lamp.position) + triple(lamp.velocity) * sight.delay - sight.origin;
        const Floats square = dot(offset, offset) + 0.01f, inverse = inverse_root(square),
                     range = square * inverse;
        const Triple way = offset * inverse, miss = sight.way - way;
        const Floats angle_squared = dot(miss, miss);
        if (!lanes_where(angle_squared < 0.25f)) continue;
        const Floats arriving = face_of(lamp, way * -1.0f) * clearness(p, range) / square;
        const Floats slant =
            lamp.beam == CONE_BEAM ? Floats(1.0f) : 0.4f + 0.6f * magnitude(dot(way, triple(lamp.axis)));
        const float blur = 0.6f * p.pixel_angle * p.pixel_angle;
        const Floats wide = squared(lamp.size[0] * slant * inverse) + blur,
                     tall = squared(lamp.size[1] * inverse) + blur;
        const Floats rise = least(miss.z * miss.z / most(1.0f - way.z * way.z, 0.05f), angle_squared);
        const Floats radii = (angle_squared - rise) / wide + rise / tall;
        const Floats open = 1.0f - cover * (1.0f - shows(distance, range));
        const Floats body = exponential(-radii * (1.0f + radii)) * inverse_root(wide * tall) * 0.25f * open;
        const Floats core = 0.6f * (wide + tall) + 2e-5f, spread = inverse_root(core + angle_squared);
        const Floats bloom = (0.05f * root(core) * spread * spread * spread + 0.0028f * spread * spread) *
                             eased(0.25f, 0.0f, angle_squared) * lamp.visible;
        sum += triple(lamp.colour) * (arriving * (body + bloom));
    }
    return sum;
}

// Stage 3: what level water on the ground would mirror, found by following each ray on through the picture.

constexpr int STEPS = 20, HALVINGS = 4, BLUR_TAPS = 6;

typedef float Mirrored __attribute__((ext_vector_type(4), aligned(4), may_alias));

INLINE int mirror_pitch(const Picture& p) { return (p.stride / 2 + LANES - 1) / LANES * LANES; }

INLINE Mirrored& mirrored_at(const Picture& p, float* image, int row, int column) {
    return reinterpret_cast<Mirrored*>(image)[i64(row) * mirror_pitch(p) + column];
}

// Marks a pixel that is not on the ground.
constexpr Mirrored DRY = {0.0f, 0.0f, 0.0f, -1.0f};

KERNEL void mirror(const Picture& p, int row, int worker) {
    for (int column = 0; column < mirror_pitch(p); column += LANES) {
        const Sight sight = sight_of<2>(p, 2 * row, 2 * column);
        const Ints own = pixel_at(p, sight.spot), wet = gathered(p.ground, own) > 0.0f;
        if (!lanes_where(wet)) {
            EACH(lane, LANES) mirrored_at(p, p.sharp, row, column + lane) = DRY;
            continue;
        }
        const Floats distance = gathered(p.distance, own);
        const Triple point = sight.at(distance), normal = floor_under(p, point).normal;
        const Triple way = sight.way - normal * (2.0f * dot(sight.way, normal));

        // Equal steps in `share` are about equal in the picture. At 1 the ray has gone for ever.
        auto travelled = [&](Floats share) { return distance * share / (1.001f - share); };
        auto is_blocked = [&](Floats share, Spot& at) {
            const Triple there = point + way * travelled(share);
            const Ints pixel = pixel_at(p, at = projected(p, there, sight.delay));
            const Floats found = gathered(p.distance, pixel), range = length(there);
            // What stands nearer than the water hides the ray, and does not stop it.
            return (found < range) & (found > 0.9f * distance) & (gathered(p.ground, pixel) < 0.5f) &
                   (gathered(p.cover, pixel) > 0.5f);
        };
        Floats high = 1.0f;
        Ints hit = 0;
        Spot at;
        for (int step = 1; step <= STEPS && lanes_where(wet & ~hit); step++) {
            const Ints blocked = is_blocked(float(step) / STEPS, at) & ~hit;
            high = blocked ? Floats(float(step) / STEPS) : high;
            hit |= blocked;
        }
        EACH(round, HALVINGS) {
            const Floats lower = high - 0.5f / STEPS / (1 << round);
            high = is_blocked(lower, at) & hit ? lower : high;
        }
        is_blocked(high, at);

        const Ints pixel = pixel_at(p, at);
        const Floats range = most(gathered(p.distance, pixel) - distance, 0.05f),
                     cover = gathered(p.cover, pixel);
        const Triple sky = veiled(p, sky_colour(p, way), way);
        Triple thing = gathered_planes(p, p.lit, pixel) * (1.0f / most(cover, 0.02f));
        // Past the picture's edge, what was last seen goes on, and gives way to something between it and sky.
        const Floats outside = most(most(-at.x, at.x - float(p.width)), most(-at.y, at.y - float(p.height)));
        thing = mixed(thing, triple(p.light) * 0.25f, eased(0.0f, 0.15f, outside * p.pixel_angle));
        const Triple colour =
            mixed(sky, mixed(fog_colour(p, way), thing, clearness(p, range)), only_where(hit, cover));
        const Floats nearness = only_where(hit, 1.0f / (range + distance));
        EACH(lane, LANES)
            mirrored_at(p, p.sharp, row, column + lane) =
                wet[lane] ? Mirrored{colour.x[lane], colour.y[lane], colour.z[lane], nearness[lane]} : DRY;
    }
}

// Asphalt under a film of water smears what it mirrors, and mostly up and down.
KERNEL void roughen(const Picture& p, int row, int worker) {
    constexpr float SMEAR = 0.05f / 2 / BLUR_TAPS, ASIDE = 0.12f;
    const int rows = (p.height + 1) / 2, columns = (p.width + 1) / 2;
    for (int first = 0; first < mirror_pitch(p); first += LANES) {
        const Spot up = upward(p, sight_of<2>(p, 2 * row, 2 * first).way);
        for (int lane = 0; lane < LANES; lane++) {
            const int column = first + lane;
            Mirrored sum = mirrored_at(p, p.sharp, row, column);
            float total = 1.0f;
            const float x = up.x[lane] * SMEAR, y = up.y[lane] * SMEAR;
            for (int tap = -BLUR_TAPS; tap <= BLUR_TAPS && sum.w >= 0.0f && x * x + y * y < 1e8f; tap++) {
                const float aside = ASIDE * BLUR_TAPS * ((tap + BLUR_TAPS) % 3 - 1);
                const int i = least(most(int(row + 0.5f + y * tap + x * aside), 0), rows - 1);
                const int j = least(most(int(column + 0.5f + x * tap - y * aside), 0), columns - 1);
                const Mirrored other = mirrored_at(p, p.sharp, i, j);
                const float weight = other.w < 0.0f ? 0.0f : BLUR_TAPS + 1 - most(tap, -tap);
                sum += other * weight, total += weight;
            }
            mirrored_at(p, p.rough, row, column) = sum / total;
        }
    }
}

struct Reflection {
    Triple colour;
    Floats nearness;
    Floats known;
};

// Between the four nearest pixels of `image` that are on the ground.
INLINE Reflection reflection_at(const Picture& p, float* image, Spot at) {
    const int rows = (p.height + 1) / 2, columns = (p.width + 1) / 2;
    const Floats x = clamped(0.5f * at.x - 0.25f, 0.0f, columns - 1.0f),
                 y = clamped(0.5f * at.y - 0.25f, 0.0f, rows - 1.0f);
    const Ints j = truncated(x), i = truncated(y);
    const Floats u = x - to_floats(j), v = y - to_floats(i);
    Reflection sum = {};
    EACH(k, 4) {
        const Ints pixel = 4 * ((i - (k / 2 ? i < rows - 1 : Ints(0))) * mirror_pitch(p) + j -
                                (k % 2 ? j < columns - 1 : Ints(0)));
        const Floats nearness = gathered(image + 3, pixel);
        const Floats weight =
            only_where(nearness >= 0.0f, (k % 2 ? u : 1.0f - u) * (k / 2 ? v : 1.0f - v) + 1e-3f);
        sum.colour +=
            Triple{gathered(image, pixel), gathered(image + 1, pixel), gathered(image + 2, pixel)} * weight;
        sum.nearness += nearness * weight, sum.known += weight;
    }
    const Floats each = 1.0f / most(sum.known, 1e-6f);
    return {sum.colour * each, sum.nearness * each, only_where(sum.known > 0.0f, 1.0f)};
}

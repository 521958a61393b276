// Where rays stop. See casting.py.

static_assert(KEPT == LANES);

template <class Vector>
INLINE Vector one_lane_on(Vector v, Vector first) {
    return __builtin_shufflevector(v, first, 16, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14);
}

// A ray's nearest meetings, in order, in registers.
struct Nearest {
    Floats range = FAR, left = 1.0f;  // the share of the ray that is left after each
    Ints slot = 0, part = 0;
    int stop = -1;  // the lane at which it stops

    __attribute__((always_inline)) void insert(float at, float alpha, int new_slot, int new_part) {
        const Floats ranges = one_lane_on(range, Floats(0.0f));
        const Ints behind = range > at, moves = ranges > at;
        range = behind ? most(ranges, at) : range;
        left = behind ? one_lane_on(left, Floats(1.0f)) * (1 - alpha) : left;
        slot = moves ? one_lane_on(slot, slot) : behind ? Ints(new_slot) : slot;
        part = moves ? one_lane_on(part, part) : behind ? Ints(new_part) : part;
    }
};

INLINE float window_at(float range) { return WINDOW_METRES + WINDOW_SHARE * range; }

INLINE Nearest nearest_meetings(const Sweep& sweep, const Ray& ray) {
    Nearest nearest;
    float limit = sweep.far;
    walk(sweep, ray, limit, [&](const Meetings& m) __attribute__((always_inline)) {
        for (u32 lanes = m.lanes; lanes; lanes &= lanes - 1) {
            const int lane = __builtin_ctz(lanes);
            nearest.insert(m.range[lane], m.alpha[lane], m.first_slot + lane, m.part);
        }
        if (const u32 spent = lanes_where(nearest.left < 0.5f)) {
            const float stop = nearest.range[nearest.stop = __builtin_ctz(spent)];
            limit = __builtin_fminf(sweep.far, stop + window_at(stop));
        }
    });
    return nearest;
}

// Calls take(slot, range, share) for the meetings that make the return. The shares add up to 1.
template <class Take>
INLINE void each_share(const Nearest& nearest, Take take) {
    const float stop = nearest.range[nearest.stop];
    const Ints counts =
        (magnitude(nearest.range - stop) < window_at(stop)) & (nearest.part == nearest.part[nearest.stop]);
    const Floats weights = only_where(counts, one_lane_on(nearest.left, Floats(1.0f)) - nearest.left);
    const Floats shares = weights / row_sums<1>(&weights)[0];
    for (u32 lanes = lanes_where(counts); lanes; lanes &= lanes - 1) {
        const int lane = __builtin_ctz(lanes);
        take(nearest.slot[lane], nearest.range[lane], shares[lane]);
    }
}

KERNEL void cast(const Sweep& sweep, int task, int worker) {
    for (int ray = task * RAYS_PER_TASK; ray < least((task + 1) * RAYS_PER_TASK, sweep.ray_count); ray++) {
        const Nearest nearest = nearest_meetings(sweep, ray_in_world(sweep, ray));
        float range = 0, intensity = 0, odds = 0;
        const int part = nearest.stop < 0 ? 0 : nearest.part[nearest.stop];
        if (nearest.stop >= 0)
            each_share(nearest, [&](int slot, float at, float share) {
                const float* traits = sweep.trees[part].traits + 2 * i64(slot);
                range += share * at, intensity += share * traits[0], odds += share * traits[1];
            });
        sweep.ranges[ray] = range, sweep.intensities[ray] = intensity;
        sweep.odds[ray] = odds, sweep.parts[ray] = part;
    }
}

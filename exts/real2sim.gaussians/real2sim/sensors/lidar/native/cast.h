// Where rays stop. See casting.py.

static_assert(KEPT == LANES);

template <class Vector>
INLINE Vector one_lane_on(Vector v, Vector first) {
    return __builtin_shufflevector(v, first, 16, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14);
}

// A ray's nearest meetings, in order.
struct Nearest {
    Floats range = FAR, left = 1.0f;  // the share of the ray that is left after each
    Ints slot = 0, part = 0;

    bool stops() const { return left[LANES - 1] < 0.5f; }
    int stop() const { return __builtin_ctz(lanes_where(left < 0.5f)); }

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

// Calls finish(bundle, lane, nearest) for each ray of a task.
template <class Finish>
INLINE void each_cast(const Sweep& sweep, int task, Finish finish) {
    each_bundle(sweep, task, [&](const Bundle& rays) __attribute__((always_inline)) {
        alignas(64) Nearest all[LANES];
        float limits[LANES];
        vector_at(limits) = sweep.far;
        walk(sweep, rays, limits, [&](int ray, const Meetings& m) __attribute__((always_inline)) {
            Nearest nearest = all[ray];
            const Floats alpha = power_of_two(m.log_alpha);
            EACH_BIT(lane, m.lanes)
                nearest.insert(lane_of(m.range, lane), lane_of(alpha, lane), m.first_slot + lane, m.part);
            all[ray] = nearest;
            const u32 spent = lanes_where(nearest.left < 0.5f);
            const float stop = lane_of(all[ray].range, __builtin_ctz(spent | 1u << (LANES - 1)));
            const float limit = stop + window_at(stop);
            limits[ray] = limit < sweep.far ? limit : sweep.far;
        });
        for (int ray = 0; ray < rays.count; ray++) finish(rays, ray, all[ray]);
    });
}

// Calls take(slot, range, share) for the meetings that make the return. The shares add up to 1.
template <class Take>
INLINE void each_share(const Nearest& nearest, Take take) {
    const float stop = nearest.range[nearest.stop()];
    const Ints counts =
        (magnitude(nearest.range - stop) < window_at(stop)) & (nearest.part == nearest.part[nearest.stop()]);
    const Floats weights = only_where(counts, one_lane_on(nearest.left, Floats(1.0f)) - nearest.left);
    const Floats shares = weights / row_sums<1>(&weights)[0];
    EACH_BIT(lane, lanes_where(counts)) take(nearest.slot[lane], lane_of(nearest.range, lane), lane_of(shares, lane));
}

KERNEL void cast(const Sweep& sweep, int task, int worker) {
    each_cast(sweep, task, [&](const Bundle& rays, int lane, const Nearest& nearest) {
        float range = 0, intensity = 0, odds = 0;
        const int ray = rays.rays[lane], part = nearest.stops() ? nearest.part[nearest.stop()] : 0;
        if (nearest.stops())
            each_share(nearest, [&](int slot, float at, float share) {
                const float* traits = sweep.trees[part].traits + 2 * i64(slot);
                range += share * at, intensity += share * traits[0], odds += share * traits[1];
            });
        sweep.ranges[ray] = range, sweep.intensities[ray] = intensity;
        sweep.odds[ray] = odds, sweep.parts[ray] = part;
    });
}

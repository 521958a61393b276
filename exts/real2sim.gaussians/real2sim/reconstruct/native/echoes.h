// What a log's rays say of each Gaussian. Sums are in fixed point, so their order changes nothing.

enum { EXPOSURE, STOPS, WEIGHT, SHIFT, BRIGHTNESS = SHIFT + 3, DROPS, RETURNS, TALLIES };
static_assert(TALLIES == TALLY_COUNT);

INLINE void tally(const Sweep& sweep, int part, int slot, int kind, float amount) {
    __atomic_fetch_add(sweep.trees[part].tallies + i64(slot) * TALLIES + kind, i64(amount * TALLY_UNIT),
                       __ATOMIC_RELAXED);
}

INLINE float slack_at(float range) { return SLACK_METRES + SLACK_SHARE * range; }

// The Gaussians at one ray's range.
struct Suspects {
    struct {
        int part, slot;
        float alpha, shift[3];
    } each[64];
    int count;
    float through;
};

INLINE void weigh_meetings(const Sweep& sweep, const Meetings& m, float range, Suspects& suspects) {
    // How the meeting's range changes with the Gaussian's place: for a disc, along its normal.
    Floats slope[3], steepness = 0.0f;
    EACH(k, 3) {
        slope[k] = 0.0f;
        EACH(i, 3) slope[k] += m.leaf[LEAF_WHITENING + 3 * i + k] * m.heading[i];
        slope[k] /= m.speed_squared, steepness += slope[k] * slope[k];
    }
    const float slack = slack_at(range);
    const Floats gap = range - m.range, alpha = power_of_two(m.log_alpha);
    const Floats density = power_of_two(m.log_alpha - m.leaf[LEAF_LOG_OPACITY]);
    const u32 at_range = lanes_where((gap * gap < slack * slack * steepness) & (gap < GRAZING * slack));
    EACH_BIT(lane, m.lanes & (at_range | lanes_where(gap > 0.0f))) {
        const bool stops = at_range >> lane & 1;
        if (stops && suspects.count == 64) continue;
        tally(sweep, m.part, m.first_slot + lane, EXPOSURE, density[lane]);
        if (!stops) continue;
        auto& suspect = suspects.each[suspects.count++] = {m.part, m.first_slot + int(lane), alpha[lane]};
        EACH(k, 3) suspect.shift[k] = gap[lane] * slope[k][lane] / steepness[lane];
        suspects.through *= 1 - suspect.alpha;
    }
}

// Any of the Gaussians at a ray's range may have stopped it, and none of those in front did.
KERNEL void weigh(const Sweep& sweep, int task, int worker) {
    each_bundle(sweep, task, [&](const Bundle& rays) __attribute__((always_inline)) {
        Suspects all[LANES];
        float ranges[LANES] = {}, limits[LANES] = {};
        for (int ray = 0; ray < rays.count; ray++) {
            all[ray].count = 0, all[ray].through = 1;
            if ((ranges[ray] = sweep.measured[2 * i64(rays.rays[ray])]))
                limits[ray] = ranges[ray] + GRAZING * slack_at(ranges[ray]);
        }
        walk(sweep, rays, limits, [&](int ray, const Meetings& m) __attribute__((always_inline)) {
            weigh_meetings(sweep, m, ranges[ray], all[ray]);
        });
        for (int ray = 0; ray < rays.count; ray++) {
            sweep.explained[rays.rays[ray]] = ranges[ray] ? 1 - all[ray].through : 1;
            for (int i = 0; i < all[ray].count; i++) {
                const auto& each = all[ray].each[i];
                tally(sweep, each.part, each.slot, STOPS, each.alpha / (1 - all[ray].through));
                tally(sweep, each.part, each.slot, WEIGHT, each.alpha);
                EACH(k, 3) tally(sweep, each.part, each.slot, SHIFT + k, each.alpha * each.shift[k]);
            }
        }
    });
}

// What is left wrong with the returns that the Gaussians now give, and which of them should be dropped.
KERNEL void compare(const Sweep& sweep, int task, int worker) {
    each_cast(sweep, task, [&](const Bundle& rays, int lane, const Nearest& nearest) {
        if (!nearest.stops()) return;
        const int part = nearest.part[nearest.stop()];
        const float* measured = sweep.measured + 2 * i64(rays.rays[lane]);
        float range = 0, growth = 1;
        each_share(nearest, [&](int, float at, float share) { range += share * at; });
        EACH(k, DROP_POWER) growth *= range / DROP_RANGE;
        const Bundle local = in_frame_of(sweep.trees[part], rays);
        const float gap = measured[0] - range, slack = 2 * slack_at(range);
        each_share(nearest, [&](int slot, float, float share) {
            if (measured[0] == 0) return tally(sweep, part, slot, DROPS, share);
            tally(sweep, part, slot, RETURNS, share * growth);
            if (gap < -slack) return;
            // Its opacity stays if it ends rays rightly, and falls by the share that it ends too soon.
            tally(sweep, part, slot, EXPOSURE, share);
            if (gap > slack) return;
            const Floats* leaf = sweep.trees[part].leaves + i64(slot / LANES) * LEAF_ROWS;
            tally(sweep, part, slot, STOPS, share * power_of_two(leaf[LEAF_LOG_OPACITY])[slot % LANES]);
            tally(sweep, part, slot, WEIGHT, share);
            tally(sweep, part, slot, BRIGHTNESS, share * measured[1]);
            EACH(k, 3) tally(sweep, part, slot, SHIFT + k, share * gap * lane_of(local.direction[k], lane));
        });
    });
}

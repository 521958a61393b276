// What a log's rays say of each Gaussian. Sums are in fixed point, so their order changes nothing.

enum { EXPOSURE, STOPS, WEIGHT, SHIFT, BRIGHTNESS = SHIFT + 3, DROPS, RETURNS, TALLIES };
static_assert(TALLIES == TALLY_COUNT);

INLINE void tally(const Sweep& sweep, int part, int slot, int kind, float amount) {
    __atomic_fetch_add(sweep.trees[part].tallies + i64(slot) * TALLIES + kind, i64(amount * TALLY_UNIT),
                       __ATOMIC_RELAXED);
}

// Any of the Gaussians at a ray's range may have stopped it, and none of those in front did.
INLINE float weigh_return(const Sweep& sweep, const Ray& ray, float range) {
    struct {
        int part, slot;
        float alpha, shift[3];
    } near[128];
    int count = 0;
    float through = 1;
    const float across = SLACK_METRES + SLACK_SHARE * range, along = GRAZING * across, limit = range + along;
    walk(sweep, ray, limit, [&](const Meetings& m) __attribute__((always_inline)) {
        // How the meeting's range changes with the Gaussian's place: for a disc, along its normal.
        Floats slope[3], steepness = 0.0f;
        EACH(k, 3) {
            slope[k] = 0.0f;
            EACH(i, 3) slope[k] += m.leaf[LEAF_WHITENING + 3 * i + k] * m.heading[i] / m.speed_squared;
            steepness += slope[k] * slope[k];
        }
        const Floats gap = range - m.range, density = m.alpha * power_of_two(-m.leaf[LEAF_LOG_OPACITY]);
        const u32 at_range = lanes_where((gap * gap < across * across * steepness) & (gap < along));
        for (u32 lanes = m.lanes & (at_range | lanes_where(gap > 0.0f)); lanes; lanes &= lanes - 1) {
            const int lane = __builtin_ctz(lanes), slot = m.first_slot + lane;
            const bool stops = at_range >> lane & 1;
            if (stops && count == 128) continue;
            tally(sweep, m.part, slot, EXPOSURE, density[lane]);
            if (!stops) continue;
            near[count] = {m.part, slot, m.alpha[lane]};
            EACH(k, 3) near[count].shift[k] = gap[lane] * slope[k][lane] / steepness[lane];
            count++, through *= 1 - m.alpha[lane];
        }
    });
    for (int i = 0; i < count; i++) {
        const auto& each = near[i];
        tally(sweep, each.part, each.slot, STOPS, each.alpha / (1 - through));
        tally(sweep, each.part, each.slot, WEIGHT, each.alpha);
        EACH(k, 3) tally(sweep, each.part, each.slot, SHIFT + k, each.alpha * each.shift[k]);
    }
    return 1 - through;
}

KERNEL void weigh(const Sweep& sweep, int task, int worker) {
    for (int ray = task * RAYS_PER_TASK; ray < least((task + 1) * RAYS_PER_TASK, sweep.ray_count); ray++) {
        const float range = sweep.measured[2 * i64(ray)];
        sweep.explained[ray] = range > 0 ? weigh_return(sweep, ray_in_world(sweep, ray), range) : 1;
    }
}

// What is left wrong with the returns that the Gaussians now give, and which of them should be dropped.
KERNEL void compare(const Sweep& sweep, int task, int worker) {
    for (int index = task * RAYS_PER_TASK; index < least((task + 1) * RAYS_PER_TASK, sweep.ray_count); index++) {
        const Ray ray = ray_in_world(sweep, index);
        const Nearest nearest = nearest_meetings(sweep, ray);
        if (nearest.stop < 0) continue;
        const int part = nearest.part[nearest.stop];
        const float* measured = sweep.measured + 2 * i64(index);
        float range = 0, growth = 1;
        each_share(nearest, [&](int, float at, float share) { range += share * at; });
        EACH(k, DROP_POWER) growth *= range / DROP_RANGE;
        const Ray local = carried(ray, sweep.trees[part].frames[0], sweep.trees[part].frames[1], ray.delay);
        const float gap = measured[0] - range, slack = 2 * (SLACK_METRES + SLACK_SHARE * range);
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
            EACH(k, 3) tally(sweep, part, slot, SHIFT + k, share * gap * local.direction[k]);
        });
    }
}

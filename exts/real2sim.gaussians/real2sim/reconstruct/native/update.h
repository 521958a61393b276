// The end of a training step: each visible block's gradient, its penalties and Adam, while it is in cache.

// One part's state and rules. See parts.py.
struct Optimiser {
    Floats* moments;
    Floats* statistics;
    float* rates;  // [channel]
    float low[3];
    float high[3];
    float max_log_scale;
    int calm;
};

struct Update {
    Raster* raster;
    Optimiser* optimisers;  // [part]
    float sky_rate;
    float sky_gain;
    float stamps[2];
};

INLINE void penalise_footprint(const Raster& raster, const Geometry& g, Floats* sums) {
    const Floats unit = PI / (float(raster.width) * raster.height * g.u_per_x * g.v_per_y);
    const Floats share = unit * most(log_two(g.opacity) - LOG_MIN_ALPHA, 0.0f);
    const Floats slope = FOOTPRINT_WEIGHT / (1.0f + share * (1 / FOOTPRINT_KNEE));
    sums[SUM_1] += slope * unit * LOG2_E;
    sums[SUM_UU] += slope * share * (0.5f * LOG2_E);
    sums[SUM_VV] += slope * share * (0.5f * LOG2_E);
}

INLINE void penalise_needles(const Floats* log_scale, Floats* d_log_scale) {
    EACH(k, 3) {
        const int i = (k + 1) % 3, j = (k + 2) % 3;
        const Floats excess = log_scale[k] - most(log_scale[i], log_scale[j]);
        const Floats push = only_where(excess > NEEDLE_LOG_RATIO, NEEDLE_WEIGHT);
        const Floats share = 0.5f + 0.5f * sign_of(log_scale[i] - log_scale[j]);
        d_log_scale[k] += push, d_log_scale[i] -= push * share, d_log_scale[j] -= push * (1.0f - share);
    }
}

INLINE void decay_colours(const Part& part, const float* rates, Ints visible, Floats* block) {
    Floats* colour = block + FIRST_COLOUR;
    const Floats totals = row_sums<3>(colour);
    Floats apart[3];
    EACH(c, 3) apart[c] = colour[c] - totals[c] * (1.0f / LANES);
    const Floats brighter = (apart[0] + apart[1] + apart[2]) * (1 / 3.0f);
    EACH(c, 3) {
        const Floats pull = HUE_DECAY * (apart[c] - brighter) + BRIGHTNESS_DECAY * brighter;
        colour[c] -= only_where(visible, rates[FIRST_COLOUR + c] * pull);
    }
    const int first_wave = part.channels - 3 * part.waves;
    for (int c = FIRST_COLOUR + 3; c < part.channels; c++)
        block[c] -= only_where(visible, rates[c] * (c < first_wave ? HARMONICS_DECAY : WAVES_DECAY) * block[c]);
}

// Returns Adam's direction, and updates the moments of the visible lanes.
INLINE Floats adam(Floats gradient, Ints visible, Floats* moments) {
    const Floats mean = MEAN_DECAY * moments[0] + (1 - MEAN_DECAY) * gradient;
    const Floats square = SQUARE_DECAY * moments[1] + (1 - SQUARE_DECAY) * gradient * gradient;
    moments[0] = visible ? mean : moments[0];
    moments[1] = visible ? square : moments[1];
    return mean * inverse_root(square + EPSILON_SQUARED);
}

KERNEL void update_gaussians(const Update& update, int task, int worker) {
    const Raster& raster = *update.raster;
    const int index = raster.chunks[task].part, channels = raster.parts[index].channels;
    const Optimiser optimiser = update.optimisers[index];
    Floats* table = raster.parts[index].table;

    auto penalise = [&](const Geometry& g, Floats* sums) { penalise_footprint(raster, g, sums); };
    chunk_backward(raster, task, penalise, [&](i64 b, const Geometry& g, BlockGradient& d) {
        Floats *block = table + b * channels, *moments = optimiser.moments + b * 2 * channels;
        Floats* statistics = optimiser.statistics + b * STATISTICS;
        const Ints visible = d.visible;
        penalise_needles(block + LOG_SCALE, d.channels + LOG_SCALE);
        turn_backward(g, d);

        statistics[PULL] +=
            only_where(visible, root(d.pull[0] * d.pull[0] + d.pull[1] * d.pull[1]) * raster.fx);
        statistics[SIGHTINGS] += only_where(visible, 1.0f);
        statistics[WEIGHT] = most(statistics[WEIGHT], only_where(visible, d.weight));
        const Ints shows = visible & (d.weight > SHOWING);
        EACH(k, 2) statistics[EARLINESS + k] = most(statistics[EARLINESS + k], only_where(shows, update.stamps[k]));
        statistics[NEARNESS] = most(statistics[NEARNESS], only_where(visible, g.inverse_depth));
        const Floats nearest = 1.0f / most(statistics[NEARNESS], 1e-6f);
        const Floats max_log_scale =
            least(LN_2 * log_two(MAX_SCALE_ANGLE * nearest), optimiser.max_log_scale);

        auto stepped = [&](int c, Floats reach) {
            __builtin_prefetch(block + channels + c, 1);
            __builtin_prefetch(moments + 2 * (channels + c), 1);
            __builtin_prefetch(moments + 2 * (channels + c) + 1, 1);
            return block[c] - optimiser.rates[c] * reach * adam(d.channels[c], visible, moments + 2 * c);
        };
        auto store = [&](int c, Floats value) { block[c] = visible ? value : block[c]; };
        for (int k = 0; k < 3; k++) {
            store(MEAN + k, clamped(stepped(MEAN + k, nearest), optimiser.low[k], optimiser.high[k]));
            store(LOG_SCALE + k, clamped(stepped(LOG_SCALE + k, 1.0f), MIN_LOG_SCALE, max_log_scale));
        }
        for (int c = ROTATION; c < ROTATION + 4; c++) store(c, stepped(c, 1.0f));
        store(OPACITY_LOGIT, least(stepped(OPACITY_LOGIT, 1.0f), MAX_OPACITY_LOGIT));
        if (optimiser.calm) decay_colours(raster.parts[index], optimiser.rates, visible, block);
        const Floats shown = least(d.weight * (1 / WELL_SHOWN), 1.0f);
        for (int c = FIRST_COLOUR; c < channels; c++) store(c, stepped(c, shown));
    });
}

// Also clears the gradient, for the next step to add to. One task.
KERNEL void update_sky(const Update& update, int task, int worker) {
    const Raster& raster = *update.raster;
    for (int i = 0; i < raster.sky_width * raster.sky_height * 3; i += LANES) {
        Floats& gradient = vector_at(raster.sky_gradient + i);
        if (!lanes_where(gradient != 0.0f)) continue;
        Floats& texels = vector_at(raster.sky + i);
        texels =
            clamped(texels - update.sky_rate * clamped(gradient * update.sky_gain, -1.0f, 1.0f), 0.0f, 1.0f);
        gradient = 0.0f;
    }
}

// Stage 5: blend a tile's splats front to back, and add the sky.

enum class Output { COLOUR, COLOUR_AND_DEPTH, LABELS, PLANES };

// A patch's values lie together. As separate planes they would be 4 KiB apart, where loads wait on stores.
struct Patch {
    Floats transmittance;
    Floats sums[4];  // of weight times red, green, blue and depth
};
using Canvas = Patch[PATCHES];

// Splats blended between two searches for patches that are full. Skipping those changes no pixel.
constexpr int SEARCH_INTERVAL = 48;

INLINE u64 open_patches(const Canvas& canvas) {
    u64 open = 0;
    for (int patch = 0; patch < PATCHES; patch++)
        open |= u64(lanes_where(canvas[patch].transmittance > MIN_TRANSMITTANCE) != 0) << patch;
    return open;
}

INLINE u64 patches_in_image(const Raster& raster, const Tile& tile) {
    const int columns = least((raster.width - tile.left + PATCH - 1) / PATCH, PATCHES_ACROSS);
    const int rows = least((raster.height - tile.top + PATCH - 1) / PATCH, PATCHES_ACROSS);
    return ((1u << columns) - 1) * 0x0101010101010101ull >> (PATCHES - rows * PATCHES_ACROSS);
}

template <int features, bool weighs_actor>
INLINE void blend_splat(const Splat splat, const Tile& tile, u64 patches, Canvas& canvas,
                        Floats* actor_weight) {
    const Falloff falloff = falloff_of(splat, tile);
    _Pragma("nounroll") do {
        const i64 patch = __builtin_ctzll(patches);
        const Floats transmittance = canvas[patch].transmittance;
        const Floats weight = fragment_of(falloff, patch, transmittance).alpha * transmittance;
        canvas[patch].transmittance = transmittance - weight;
        EACH(c, features) canvas[patch].sums[c] += weight * splat.features[c];
        if (weighs_actor) actor_weight[patch] += weight;
    }
    while (patches &= patches - 1);
}

// Shadows darken the colour and are no part of the labels, so from a tile's first shadow on, the labels have
// a transmittance of their own.
using Unshaded = Floats[PATCHES];

template <bool weighs_actor>
INLINE void blend_behind_shadow(const Splat splat, const Tile& tile, u64 patches, Canvas& canvas,
                                Floats* unshaded, Floats* actor_weight) {
    const Falloff falloff = falloff_of(splat, tile);
    _Pragma("nounroll") do {
        const i64 patch = __builtin_ctzll(patches);
        const Floats shaded = canvas[patch].transmittance, clear = unshaded[patch];
        const Floats alpha = fragment_of(falloff, patch, clear).alpha;
        const Floats tint = only_where(shaded > MIN_TRANSMITTANCE, alpha) * shaded, weight = alpha * clear;
        canvas[patch].transmittance = shaded - tint, unshaded[patch] = clear - weight;
        EACH(c, 3) canvas[patch].sums[c] += tint * splat.features[c];
        canvas[patch].sums[3] += weight * splat.features[3];
        if (weighs_actor) actor_weight[patch] += weight;
    }
    while (patches &= patches - 1);
}

// `shaded` has the patches in which a shadow was met.
INLINE void blend_with_labels(const Raster& raster, const Splat& splat, const Tile& tile, u64 patches,
                              int worker, Canvas& canvas, Floats* unshaded, u64& shaded) {
    const u64 plain = patches & ~shaded, behind = patches & shaded;
    if (splat.actor < 0) {
        for (u64 left = plain; left; left &= left - 1)
            unshaded[__builtin_ctzll(left)] = canvas[__builtin_ctzll(left)].transmittance;
        shaded |= patches;
        blend_splat<3, false>(splat, tile, patches, canvas, nullptr);
    } else if (splat.actor) {
        const i64 own = i64(worker) * raster.actor_count + splat.actor;
        Floats* weight = raster.actor_weights + own * PATCHES;
        if (!raster.actors_seen[own]) __builtin_memset(weight, 0, PATCHES * sizeof(Floats));
        raster.actors_seen[own] = true;
        if (plain) blend_splat<4, true>(splat, tile, plain, canvas, weight);
        if (behind) blend_behind_shadow<true>(splat, tile, behind, canvas, unshaded, weight);
    } else {
        if (plain) blend_splat<4, false>(splat, tile, plain, canvas, nullptr);
        if (behind) blend_behind_shadow<false>(splat, tile, behind, canvas, unshaded, nullptr);
    }
}

INLINE void add_sky(const Raster& raster, const Tile& tile, Canvas& canvas) {
    const int stride = sky_node_stride(raster);
    const SkyNode* first = raster.sky_nodes + tile.top / SKY_SPACING * stride + tile.left / SKY_SPACING;
    for (int patch = 0; patch < PATCHES; patch++) {
        const SkyNode* node = first + patch / PATCHES_ACROSS / 2 * stride + patch % PATCHES_ACROSS / 2;
        Floats weights[4];
        sky_weights(patch, weights);
        EACH(c, 3) {
            Floats sky = 0.0f;
            EACH(k, 4) sky += weights[k] * node[k / 2 * stride + k % 2].colour[c];
            canvas[patch].sums[c] += canvas[patch].transmittance * sky;
        }
    }
}

template <Output output>
INLINE void blend_tile(const Raster& raster, const Tile tile, int task, int worker, Canvas& canvas,
                       Floats* unshaded = nullptr) {
    for (int patch = 0; patch < PATCHES; patch++) {
        canvas[patch].transmittance = 1.0f;
        EACH(c, 4) canvas[patch].sums[c] = 0.0f;
    }
    if (output == Output::LABELS)
        __builtin_memset(raster.actors_seen + worker * raster.actor_count, 0, raster.actor_count);

    const DrawList list = sorted_draws(raster, tile, worker);
    const Splat* splats = raster.splats;
    u64 open = patches_in_image(raster, tile), shaded = 0;
    int drawn = 0;
    for (int first = 0; first < list.count && open; first += SEARCH_INTERVAL) {
        // Gathering a batch first keeps cache misses and hidden splats out of the blending loop.
        Draw batch[SEARCH_INTERVAL];
        int count = 0;
        for (int i = first; i < least(first + SEARCH_INTERVAL, list.count); i++) {
            Draw draw = list.draws[u32(list.order[i])];
            __builtin_prefetch(splats + draw.splat);
            draw.patches &= open;
            batch[count] = draw;
            count += draw.patches != 0;
        }
        for (int i = 0; i < count; i++) {
            const Splat& splat = splats[batch[i].splat];
            if (output == Output::PLANES) raster.draws[tile.first + drawn++] = batch[i];
            if (output == Output::LABELS) {
                blend_with_labels(raster, splat, tile, batch[i].patches, worker, canvas, unshaded, shaded);
            } else {
                blend_splat<output == Output::COLOUR ? 3 : 4, false>(splat, tile, batch[i].patches, canvas,
                                                                     nullptr);
            }
        }
        u64 unfilled = open_patches(canvas);
        for (u64 left = shaded & open & ~unfilled; left; left &= left - 1)
            if (lanes_where(unshaded[__builtin_ctzll(left)] > MIN_TRANSMITTANCE)) unfilled |= left & -left;
        open &= unfilled;
    }
    if (output == Output::LABELS)
        for (u64 left = ~shaded; left; left &= left - 1)
            unshaded[__builtin_ctzll(left)] = canvas[__builtin_ctzll(left)].transmittance;
    if (output == Output::PLANES) raster.draw_counts[task] = drawn;
}

// Stage 6: write a blended tile out, as a picture with or without labels, or as float planes.

// Calls store(pixel, count, row) for the runs of up to 16 pixels that lie in the image.
template <class Value, class Store>
INLINE void write_tile(const Raster& raster, const Tile& tile, Value value_of_patch, Store store) {
    for (int patch = 0; patch < PATCHES; patch += 4) {
        Floats rows[4];
        EACH(i, 4) rows[i] = value_of_patch(patch + i);
        exchange_patches_and_rows(rows);
        const int x = tile.left + patch % PATCHES_ACROSS * PATCH,
                  y = tile.top + patch / PATCHES_ACROSS * PATCH;
        EACH(i, 4)
            if (x < raster.width && y + i < raster.height)
                store(i64(y + i) * raster.width + x, least(LANES, raster.width - x), rows[i]);
    }
}

template <int pixel_bytes>
INLINE void copy_pixels(void* to, const void* from, int count) {
    if (count == LANES)
        __builtin_memcpy(to, from, LANES * pixel_bytes);
    else
        __builtin_memcpy(to, from, count * pixel_bytes);
}

INLINE Ints to_byte(Floats x) { return truncated(clamped(x, 0.0f, 1.0f) * 255.0f + 0.5f); }

// Red, green and blue, in each lane's first three bytes.
INLINE Ints exposed_colour(const Raster& raster, const Patch& patch) {
    Ints pixel = 0;
    EACH(c, 3) pixel |= to_byte(patch.sums[c] * raster.gain[c] + raster.bias[c]) << 8 * c;
    return pixel;
}

INLINE void write_colour(const Raster raster, const Tile& tile, const Canvas& canvas) {
    auto packed = [&](int patch) { return from_bits(exposed_colour(raster, canvas[patch])); };
    write_tile(raster, tile, packed, [&](i64 pixel, int count, Floats row) {
        typedef u8 Rgbx __attribute__((ext_vector_type(64)));
        const Rgbx wide = __builtin_bit_cast(Rgbx, row);
        const auto rgb =
            __builtin_shufflevector(wide, wide, 0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14, 16, 17, 18, 20, 21,
                                    22, 24, 25, 26, 28, 29, 30, 32, 33, 34, 36, 37, 38, 40, 41, 42, 44, 45,
                                    46, 48, 49, 50, 52, 53, 54, 56, 57, 58, 60, 61, 62);
        copy_pixels<3>(raster.rgb + 3 * pixel, &rgb, count);
    });
}

INLINE void write_labels(const Raster raster, const Tile& tile, int worker, const Canvas& canvas,
                         const Unshaded& unshaded) {
    auto alpha = [&](int patch) { return 1.0f - unshaded[patch]; };
    auto depth = [&](int patch) {
        return only_where(alpha(patch) >= 0.5f, canvas[patch].sums[3] / alpha(patch));
    };
    auto into = [](float* image) {
        return [image](i64 pixel, int count, Floats row) { copy_pixels<4>(image + pixel, &row, count); };
    };
    write_tile(raster, tile, alpha, into(raster.alpha));
    write_tile(raster, tile, depth, into(raster.depth));

    Floats best[PATCHES] = {}, total[PATCHES] = {};
    Ints winner[PATCHES] = {};
    for (int actor = 1; actor < raster.actor_count; actor++) {
        if (!raster.actors_seen[worker * raster.actor_count + actor]) continue;
        const Floats* weight = raster.actor_weights + (i64(worker) * raster.actor_count + actor) * PATCHES;
        for (int patch = 0; patch < PATCHES; patch++) {
            winner[patch] = weight[patch] > best[patch] ? Ints(raster.instances[actor]) : winner[patch];
            best[patch] = most(weight[patch], best[patch]);
            total[patch] += weight[patch];
        }
    }
    auto instance = [&](int patch) { return from_bits(winner[patch] & (best[patch] > 1.0f - total[patch])); };
    write_tile(raster, tile, instance, [&](i64 pixel, int count, Floats row) {
        const Shorts numbers = __builtin_convertvector(bits_of(row), Shorts);
        copy_pixels<2>(raster.instance + pixel, &numbers, count);
    });
}

KERNEL void blend_colour(const Raster& raster, int task, int worker) {
    alignas(64) Canvas canvas;
    const Tile tile = tile_of(raster, task);
    blend_tile<Output::COLOUR>(raster, tile, task, worker, canvas);
    add_sky(raster, tile, canvas);
    write_colour(raster, tile, canvas);
}

KERNEL void blend_labels(const Raster& raster, int task, int worker) {
    alignas(64) Canvas canvas;
    const Tile tile = tile_of(raster, task);
    alignas(64) Unshaded unshaded;
    blend_tile<Output::LABELS>(raster, tile, task, worker, canvas, unshaded);
    add_sky(raster, tile, canvas);
    write_colour(raster, tile, canvas);
    write_labels(raster, tile, worker, canvas, unshaded);
}

KERNEL void blend_planes(const Raster& raster, int task, int worker) {
    alignas(64) Canvas canvas;
    const Tile tile = tile_of(raster, task);
    blend_tile<Output::PLANES>(raster, tile, task, worker, canvas);
    add_sky(raster, tile, canvas);
    for (int plane = 0; plane < PLANES; plane++) {
        for (int patch = 0; patch < PATCHES; patch += 4) {
            Floats rows[4];
            EACH(i, 4)
                rows[i] = plane == ALPHA_PLANE ? 1.0f - canvas[patch + i].transmittance
                                               : canvas[patch + i].sums[plane];
            exchange_patches_and_rows(rows);
            float* out = raster.planes + plane * plane_size(raster) + plane_offset(raster, tile, patch);
            EACH(i, 4) vector_at(out + i * plane_stride(raster)) = rows[i];
        }
    }
}

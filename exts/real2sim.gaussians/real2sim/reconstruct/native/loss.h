// The loss of a picture and its gradient in one pass, over a region at a time. step.py defines the loss.
//
// Rows stream through two small rings: first the maps whose local means make up SSIM, then SSIM's
// derivatives by those means, which the same window spreads back over the pixels.

constexpr int HALO = LANES / 2;  // columns on each side: more than two window radii
constexpr int VECTORS = REGION_WIDTH / LANES + 1;
constexpr int RING = 8;
constexpr float WINDOW[] = {WINDOW_0, WINDOW_1, WINDOW_2, WINDOW_3};  // from its centre outward
static_assert(SSIM_RADIUS == 3);

struct Loss {
    int width;
    int height;
    int stride;  // of the planes, which are padded to whole tiles
    int padded_height;
    float* planes;
    float* gradients;
    u8* colour;
    u16* guide;
    int masked;
    float exposure[6];
    float depth_weight;  // of one return
    Floats* sums;        // [task]: the gradients of the exposure, then the loss
};

using Row = Floats[VECTORS];

// The part of a row of the image that starts at `left`, as floats, with zeros outside the image.
template <int count, class Pixel>
INLINE void read_row(const Loss& loss, const Pixel* row, int left, Floats* out) {
    typedef Pixel Pixels __attribute__((ext_vector_type(16), aligned(1), may_alias));
    Pixels padded[count];
    const Pixels* source = reinterpret_cast<const Pixels*>(row + left);
    if (left < 0 || left + count * LANES > loss.width) {
        EACH(v, count) padded[v] = 0;
        const int first = most(left, 0), last = least(left + count * LANES, loss.width);
        __builtin_memcpy((Pixel*)padded + first - left, row + first, sizeof(Pixel) * most(last - first, 0));
        source = padded;
    }
    EACH(v, count) out[v] = __builtin_convertvector(source[v], Floats);
}

template <int by>
INLINE Floats shifted(Floats low, Floats high) {
    return __builtin_shufflevector(low, high, by, by + 1, by + 2, by + 3, by + 4, by + 5, by + 6, by + 7,
                                   by + 8, by + 9, by + 10, by + 11, by + 12, by + 13, by + 14, by + 15);
}

// Row `y` of a map after the window. Its first and last three pixels mean nothing.
INLINE void blur(const Row* ring, int y, Floats* out) {
    Floats down[VECTORS];
    EACH(v, VECTORS) down[v] = WINDOW[0] * ring[y & (RING - 1)][v];
    UNROLL for (int k = 1; k <= SSIM_RADIUS; k++) {
        const Row &above = ring[(y - k) & (RING - 1)], &below = ring[(y + k) & (RING - 1)];
        EACH(v, VECTORS) down[v] += WINDOW[k] * (above[v] + below[v]);
    }
    EACH(v, VECTORS) {
        const Floats left = down[most(v - 1, 0)], here = down[v], right = down[least(v + 1, VECTORS - 1)];
        out[v] = WINDOW[0] * here + WINDOW[1] * (shifted<15>(left, here) + shifted<1>(here, right)) +
                 WINDOW[2] * (shifted<14>(left, here) + shifted<2>(here, right)) +
                 WINDOW[3] * (shifted<13>(left, here) + shifted<3>(here, right));
    }
}

struct Region {
    int left, top, bottom;
    Row in_image, owned;  // 1 in the columns that lie in the image, and in those that also lie in the region
};

INLINE void write_row(const Loss& loss, const Region& region, int plane, int y, const float* values) {
    float* out = loss.gradients + (i64(plane) * loss.padded_height + y) * loss.stride + region.left;
    for (int x = 0; x < least(REGION_WIDTH, loss.stride - region.left); x += LANES)
        vector_at(out + x) = values ? vector_at(values + x) : Floats(0.0f);
}

INLINE void colour_loss(const Loss& loss, const Region& region, int channel, Floats* sums) {
    enum { DRAWN, PHOTO, SQUARES, PRODUCT };
    alignas(64) Row maps[4][RING], slopes[3][RING], raw[RING], free[RING];
    const float gain = loss.exposure[channel], bias = loss.exposure[3 + channel];
    const float per_value = 1.0f / (3.0f * loss.width * loss.height);
    Floats total = 0.0f, d_gain = 0.0f, d_bias = 0.0f;

    for (int y = region.top - 2 * SSIM_RADIUS; y < region.bottom + 2 * SSIM_RADIUS; y++) {
        int slot = y & (RING - 1);
        if (y >= 0 && y < loss.height) {
            const float* drawn = loss.planes + (i64(channel) * loss.padded_height + y) * loss.stride;
            const u8* photo = loss.colour + (i64(channel) * loss.height + y) * loss.width;
            for (int v = 0; v <= VECTORS; v++)
                __builtin_prefetch(drawn + 3 * loss.stride + region.left + (v - 1) * LANES);
            for (int v = 0; v < 3; v++) __builtin_prefetch(photo + 3 * loss.width + region.left + v * 64);
            read_row<VECTORS>(loss, drawn, region.left - HALO, raw[slot]);
            read_row<VECTORS>(loss, photo, region.left - HALO, maps[PHOTO][slot]);
            alignas(64) Row guide;
            if (loss.masked) read_row<VECTORS>(loss, loss.guide + i64(y) * loss.width, region.left - HALO, guide);
            for (int v = 0; v < VECTORS; v++) {
                const Floats level = maps[PHOTO][slot][v], b = level * (1 / 255.0f);
                const Floats exposed = (raw[slot][v] * gain + bias) * region.in_image[v];
                Ints excused = ((level == 255.0f) & (exposed > 1.0f)) | ((level == 0.0f) & (exposed < 0.0f));
                if (loss.masked) excused |= guide[v] == float(GUIDE_MASKED);
                const Floats a = excused ? b : exposed;
                free[slot][v] = only_where(~excused, region.owned[v]);
                maps[DRAWN][slot][v] = a, maps[PHOTO][slot][v] = b;
                maps[SQUARES][slot][v] = a * a + b * b, maps[PRODUCT][slot][v] = a * b;
            }
        } else {
            for (auto& map : maps) __builtin_memset(map[slot], 0, sizeof(Row));
        }

        int row = y - SSIM_RADIUS;
        slot = row & (RING - 1);
        if (row < region.top - SSIM_RADIUS) continue;
        if (row >= 0 && row < loss.height) {
            alignas(64) Row means[4];
            for (int m = 0; m < 4; m++) blur(maps[m], row, means[m]);
            const float counted = row >= region.top && row < region.bottom ? SSIM_WEIGHT : 0.0f;
            for (int v = 0; v < VECTORS; v++) {
                const Floats a = means[DRAWN][v], b = means[PHOTO][v], level = a * a + b * b;
                const Floats top_1 = 2.0f * a * b + SSIM_C1,
                             top_2 = 2.0f * (means[PRODUCT][v] - a * b) + SSIM_C2;
                const Floats under_1 = level + SSIM_C1,
                             under_2 = most(means[SQUARES][v] - level, 0.0f) + SSIM_C2;
                const Floats inverse = region.in_image[v] / (under_1 * under_2),
                             ssim = top_1 * top_2 * inverse;
                slopes[0][slot][v] = (b * (top_2 - top_1) - a * ssim * (under_2 - under_1)) * inverse;
                slopes[1][slot][v] = -ssim * under_1 * inverse;
                slopes[2][slot][v] = top_1 * inverse;
                total += counted * region.owned[v] * (1.0f - ssim);
            }
        } else {
            for (auto& map : slopes) __builtin_memset(map[slot], 0, sizeof(Row));
        }

        row -= SSIM_RADIUS;
        slot = row & (RING - 1);
        if (row < region.top) continue;
        alignas(64) Row spread[3], gradient;
        for (int m = 0; m < 3; m++) blur(slopes[m], row, spread[m]);
        for (int v = 0; v < VECTORS; v++) {
            const Floats a = maps[DRAWN][slot][v], b = maps[PHOTO][slot][v];
            const Floats d_ssim = 2.0f * (spread[0][v] + a * spread[1][v] + b * spread[2][v]);
            const Floats d = (L1_WEIGHT * sign_of(a - b) - SSIM_WEIGHT * d_ssim) * free[slot][v] * per_value;
            total += L1_WEIGHT * magnitude(a - b) * region.owned[v];
            d_gain += d * raw[slot][v], d_bias += d;
            gradient[v] = d * gain;
        }
        write_row(loss, region, channel, row, (const float*)gradient + HALO);
    }
    sums[channel] = d_gain, sums[3 + channel] = d_bias, sums[6] += total * per_value;
}

INLINE Floats geometry_loss(const Loss& loss, const Region& region) {
    constexpr int COUNT = REGION_WIDTH / LANES;
    const float per_pixel = 1.0f / (float(loss.width) * loss.height);
    Floats total = 0.0f;
    for (int y = region.top; y < region.bottom; y++) {
        alignas(64) Floats guide[COUNT], depth[COUNT], alpha[COUNT], d_depth[COUNT], d_alpha[COUNT];
        const float* depths = loss.planes + (i64(DEPTH_PLANE) * loss.padded_height + y) * loss.stride;
        const float* alphas = loss.planes + (i64(ALPHA_PLANE) * loss.padded_height + y) * loss.stride;
        for (int v = 0; v < COUNT; v++) {
            __builtin_prefetch(depths + 4 * loss.stride + region.left + v * LANES);
            __builtin_prefetch(alphas + 4 * loss.stride + region.left + v * LANES);
            __builtin_prefetch(loss.guide + i64(y + 4) * loss.width + region.left + v * LANES);
        }
        read_row<COUNT>(loss, loss.guide + i64(y) * loss.width, region.left, guide);
        read_row<COUNT>(loss, depths, region.left, depth);
        read_row<COUNT>(loss, alphas, region.left, alpha);
        for (int v = 0; v < COUNT; v++) {
            const Ints is_sky = guide[v] == float(GUIDE_SKY),
                       is_solid = (guide[v] >= float(GUIDE_SOLID)) & ~is_sky;
            const Floats sky = only_where(is_sky, SKY_WEIGHT * per_pixel);
            const Floats solid = only_where(is_solid, SOLID_WEIGHT * per_pixel);
            const Floats weight = only_where(is_solid & (guide[v] > float(GUIDE_SOLID)), loss.depth_weight);
            const Floats measured = guide[v] * DEPTH_UNIT, expected = measured * alpha[v];
            const Floats inverse = 1.0f / (depth[v] + expected + DEPTH_SOFTENING);
            const Floats error = (depth[v] - expected) * inverse, slope = weight * sign_of(error) * inverse;
            total += sky * alpha[v] + solid * (1.0f - alpha[v]) + weight * magnitude(error);
            d_depth[v] = slope * (1.0f - error);
            d_alpha[v] = sky - solid - slope * (1.0f + error) * measured;
        }
        write_row(loss, region, DEPTH_PLANE, y, (const float*)d_depth);
        write_row(loss, region, ALPHA_PLANE, y, (const float*)d_alpha);
    }
    return total;
}

KERNEL void compare(const Loss& shared, int task, int worker) {
    const Loss loss = shared;
    const int across = (loss.stride + REGION_WIDTH - 1) / REGION_WIDTH;
    alignas(64) Region region;
    region.left = task % across * REGION_WIDTH;
    region.top = task / across * REGION_HEIGHT;
    region.bottom = least(region.top + REGION_HEIGHT, loss.height);
    for (int v = 0; v < VECTORS; v++) {
        const Ints offset = v * LANES - HALO + LANE, x = region.left + offset;
        region.in_image[v] = only_where((x >= 0) & (x < loss.width), 1.0f);
        region.owned[v] = only_where((offset >= 0) & (offset < REGION_WIDTH), region.in_image[v]);
    }

    Floats sums[7] = {};
    for (int channel = 0; channel < 3; channel++) colour_loss(loss, region, channel, sums);
    sums[6] += geometry_loss(loss, region);
    loss.sums[task] = row_sums<7>(sums);
    for (int y = region.bottom; y < least(region.top + REGION_HEIGHT, loss.padded_height); y++)
        for (int plane = 0; plane < PLANES; plane++) write_row(loss, region, plane, y, nullptr);
}

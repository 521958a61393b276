// One round of descent on the flow-warped difference between frames.
//
// A pixel is four bytes: red, green, blue and `moving_cover`. A pull is laid out alike, with 128 for none.
// All of one picture's arrays share a pitch, and have BORDER pixels or more all round.

constexpr int COVER = 3;
constexpr float NO_PULL = 128.0f, LEVELS_PER_PULL = 1.7321f / 127;  // times the strongest

struct Draft {
    const u32* low;  // the least and the most of the colours that were drawn around each pixel
    const u32* high;
    const u32* colour;
    int width;
    int height;
    int pitch;
};

// From one picture to the frame before or after it.
struct Link {
    const Draft* source;
    const Draft* target;
    const float* vectors;
    const u8* visible;
    u32* source_pull;
    u32* target_pull;
};

struct Comparison {
    const Link* links;
    float strongest;  // levels: a greater difference pulls no harder
    float* sums;      // [worker][sums_per_worker]: four for each pixel of a target
    i64 sums_per_worker;
};

struct Pull {
    const u32* pixels;
};

struct Descent {
    const Draft* draft;
    const Pull* pulls;
    int pull_count;
    float levels;  // by which the strongest pull moves a pixel
    u32* colour;
};

INLINE Ints& pixels_at(u32* address) { return *reinterpret_cast<Ints*>(address); }
INLINE Floats channel(Ints pixels, int c) { return to_floats(pixels >> 8 * c & 255); }
INLINE Floats channel(const u32* at, int c) { return channel(*reinterpret_cast<const Ints*>(at), c); }
INLINE Ints rounded(Floats level) { return truncated(clamped(level, 0.0f, 255.0f) + 0.5f); }

// The 4 x 4 pixels around each of sixteen positions, with the weights of Keys' cubic.
struct Taps {
    Ints corners;
    Floats across[4], down[4];
};

INLINE void cubic_weights(Floats t, Floats* weights) {
    weights[0] = CUBIC * t * (1.0f - t) * (1.0f - t);
    weights[1] = ((CUBIC + 2) * t - (CUBIC + 3)) * t * t + 1.0f;
    weights[3] = CUBIC * t * t * (1.0f - t);
    weights[2] = 1.0f - weights[0] - weights[1] - weights[3];
}

INLINE Taps taps_of(const Draft& target, const float* vectors, int row, int column) {
    const Floats first = vector_at(vectors), second = vector_at(vectors + LANES);
    Floats x, y;
    x.lo = first.even, x.hi = second.even, y.lo = first.odd, y.hi = second.odd;
    x = clamped(x + to_floats(LANE + column), 0.0f, float(target.width - 1));
    y = clamped(y + float(row), 0.0f, float(target.height - 1));
    const Ints left = truncated(x), top = truncated(y);
    Taps taps = {(top + BORDER - 1) * target.pitch + left + BORDER - 1};
    cubic_weights(x - to_floats(left), taps.across);
    cubic_weights(y - to_floats(top), taps.down);
    return taps;
}

INLINE void gather(const Draft& target, const Taps& taps, Floats* colour) {
    typedef float Four __attribute__((ext_vector_type(4), aligned(4), may_alias));
    Floats pixels[16];
    EACH(lane, LANES) {
        const u32* corner = target.colour + taps.corners[lane];
        const auto line = [&](int j) { return *reinterpret_cast<const Four*>(corner + j * target.pitch); };
        pixels[lane] = __builtin_shufflevector(__builtin_shufflevector(line(0), line(1), 0, 1, 2, 3, 4, 5, 6, 7),
                                               __builtin_shufflevector(line(2), line(3), 0, 1, 2, 3, 4, 5, 6, 7),
                                               0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    }
    transpose(pixels, pixels);
    EACH(c, 4) colour[c] = 0.0f;
    EACH(i, 16) EACH(c, 4) colour[c] += taps.across[i % 4] * taps.down[i / 4] * channel(bits_of(pixels[i]), c);
}

// The transpose of `gather`. It sharpens by about as much as that blurs.
INLINE void scatter(const Taps& taps, const Floats* values, int pitch, float* sums) {
    Floats lines[16];
    EACH(i, 16) lines[i] = values[i % 4] * taps.across[i / 4];
    transpose(lines, lines);
    EACH(i, LANES) {
        const int lane = i % 4 * 4 + i / 4;  // a neighbour's store would overlap this load, and stall it
        float* corner = sums + 4 * i64(taps.corners[lane]);
        EACH(j, 4) vector_at(corner + 4 * j * pitch) += lines[lane] * taps.down[j][lane];
    }
}

// Turns the target's colour into a pull toward it. A difference that the contrast around a pixel cannot
// explain is a change in the scene, and pulls not at all.
INLINE void weigh(const Draft& source, i64 at, float strongest, Floats* colour) {
    Floats square = 0.0f, tolerance = LEAST_TOLERANCE;
    EACH(c, 3) {
        colour[c] = clamped(colour[c], 0.0f, 255.0f) - channel(source.colour + at, c);
        square += colour[c] * colour[c] * (1 / 3.0f);
        const Floats low = channel(source.low + at, c), contrast = channel(source.high + at, c) - low;
        tolerance += (TOLERANCE_PER_LEVEL * low + TOLERANCE_PER_CONTRAST * contrast) * (1 / 3.0f);
    }
    tolerance = least(tolerance, MOST_TOLERANCE);
    const Floats cover = channel(source.colour + at, COVER);
    const Floats passing = (colour[COVER] - cover) / (COVER_TOLERANCE + TOLERANCE_PER_COVER * cover);
    const Floats likeness = most(1.0f - square / (tolerance * tolerance) - passing * passing, 0.0f);
    const Floats weight = likeness * likeness * inverse_root(most(square, strongest * strongest));
    EACH(c, 3) colour[c] *= weight * (1 / LEVELS_PER_PULL);
}

KERNEL void compare(const Comparison& comparison, int task, int worker) {
    const Link link = comparison.links[task];
    const Draft source = *link.source, target = *link.target;
    const i64 size = i64(target.height + 2 * BORDER) * target.pitch;
    float* sums = comparison.sums + worker * comparison.sums_per_worker;
    __builtin_memset(sums, 0, 4 * size * sizeof(float));

    for (int row = 0; row < source.height; row++)
        for (int column = 0; column < source.width; column += LANES) {
            const i64 at = i64(row + BORDER) * source.pitch + BORDER + column;
            const Ints visible = __builtin_convertvector(*reinterpret_cast<const Bytes*>(link.visible + at), Ints) != 0;
            Floats pull[4] = {};
            if (lanes_where(visible)) {
                const Taps taps = taps_of(target, link.vectors + 2 * at, row, column);
                gather(target, taps, pull);
                weigh(source, at, comparison.strongest, pull);
                pull[3] = 1.0f;
                EACH(c, 4) pull[c] = only_where(visible, pull[c]);
                scatter(taps, pull, target.pitch, sums);
            }
            Ints pixels = 0;
            EACH(c, 3) pixels |= rounded(NO_PULL + pull[c]) << 8 * c;
            pixels_at(link.source_pull + at) = pixels;
        }

    // Where many pixels land on one, it takes their mean.
    for (i64 at = 0; at < size; at += 4) {
        const Floats sum = vector_at(sums + 4 * at);
        const Floats count = __builtin_shufflevector(sum, sum, 3, 3, 3, 3, 7, 7, 7, 7, 11, 11, 11, 11, 15, 15, 15, 15);
        *reinterpret_cast<Bytes*>(link.target_pull + at) =
            __builtin_convertvector(rounded(NO_PULL - sum / most(count, 1.0f)), Bytes);
    }
}

KERNEL void descend_row(const Descent& descent, int row, int worker) {
    const Draft draft = *descent.draft;
    for (int column = 0; column < draft.width; column += LANES) {
        const i64 at = i64(row + BORDER) * draft.pitch + BORDER + column;
        Ints pixels = rounded(channel(draft.colour + at, COVER)) << 8 * COVER;
        EACH(c, 3) {
            Floats sum = 0.0f;
            for (int i = 0; i < descent.pull_count; i++) sum += channel(descent.pulls[i].pixels + at, c) - NO_PULL;
            const Floats moved = channel(draft.colour + at, c) + descent.levels * LEVELS_PER_PULL * sum;
            const Floats low = channel(draft.low + at, c) - MARGIN, high = channel(draft.high + at, c) + MARGIN;
            pixels |= rounded(clamped(moved, low, high)) << 8 * c;
        }
        pixels_at(descent.colour + at) = pixels;
    }
}

// One round of descent on the flow-warped difference between frames.
//
// A pixel is four bytes: red, green, blue and `moving_cover`. All of one picture's arrays share a pitch, and
// have BORDER pixels or more all round.

constexpr int COVER = 3;

// From one picture to the frame before or after it.
struct Link {
    const float* vectors;
    const u8* visible;
    u32* residuals;    // the other's colour less its own, weighted, with 128 for zero
    const u32* other;  // the other's colour to `compare_row`, and its residuals to `descend_row`
    int other_pitch;
    int other_width;
    int other_height;
};

struct Round {
    const u32* low;  // the least and the most, of the colours that were drawn around each pixel
    const u32* high;
    const u32* colour;
    u32* steadied;
    int width;
    int pitch;
    const Link* links;
    int link_count;
    float pull;  // levels: a greater difference pulls no harder
    float step;
};

INLINE Ints& pixels_at(u32* address) { return *reinterpret_cast<Ints*>(address); }
INLINE Floats channel(Ints pixels, int c) { return to_floats(pixels >> 8 * c & 255); }
INLINE Floats channel(const u32* address, int c) { return channel(*reinterpret_cast<const Ints*>(address), c); }
INLINE Ints in_channel(Floats value, int c) { return truncated(clamped(value, 0.0f, 255.0f) + 0.5f) << 8 * c; }
INLINE float levels_per_residual(const Round& round) { return round.pull * (1.7321f / 127); }

INLINE Ints visible_at(const Link& link, i64 at) {
    return __builtin_convertvector(*reinterpret_cast<const Bytes*>(link.visible + at), Ints) != 0;
}

// Keys' cubic, as in OpenCV, for the four taps around a position that is `t` past the second.
INLINE void cubic_weights(Floats t, Floats* weights) {
    constexpr float A = -0.75f;
    weights[0] = A * t * (1.0f - t) * (1.0f - t);
    weights[1] = ((A + 2) * t - (A + 3)) * t * t + 1.0f;
    weights[3] = A * t * t * (1.0f - t);
    weights[2] = 1.0f - weights[0] - weights[1] - weights[3];
}

// The other image, where the flow takes the pixels from `column` on.
template <int channels>
INLINE void sample(const Link& link, i64 at, int row, int column, Floats* colour) {
    const Floats first = vector_at(link.vectors + 2 * at), second = vector_at(link.vectors + 2 * at + LANES);
    Floats x, y, taps[16], across[4], down[4];
    x.lo = first.even, x.hi = second.even, y.lo = first.odd, y.hi = second.odd;
    x = clamped(x + to_floats(LANE + column), 0.0f, float(link.other_width - 1));
    y = clamped(y + float(row), 0.0f, float(link.other_height - 1));
    const Ints left = truncated(x), top = truncated(y);
    const Ints corners = (top + BORDER - 1) * link.other_pitch + left + BORDER - 1;
    EACH(lane, LANES) {
        typedef float Four __attribute__((ext_vector_type(4), aligned(4), may_alias));
        const u32* corner = link.other + corners[lane];
        const auto line = [&](int j) { return *reinterpret_cast<const Four*>(corner + j * link.other_pitch); };
        taps[lane] = __builtin_shufflevector(__builtin_shufflevector(line(0), line(1), 0, 1, 2, 3, 4, 5, 6, 7),
                                             __builtin_shufflevector(line(2), line(3), 0, 1, 2, 3, 4, 5, 6, 7),
                                             0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15);
    }
    transpose(taps, taps);
    cubic_weights(x - to_floats(left), across);
    cubic_weights(y - to_floats(top), down);
    EACH(c, channels) colour[c] = 0.0f;
    EACH(tap, 16) EACH(c, channels) colour[c] += across[tap % 4] * down[tap / 4] * channel(bits_of(taps[tap]), c);
}

// For the first link. A difference that the contrast around a pixel cannot explain is a change in the scene.
KERNEL void compare_row(const Round& round, int row, int worker) {
    const Link& link = round.links[0];
    for (int column = 0; column < round.width; column += LANES) {
        const i64 at = i64(row + BORDER) * round.pitch + BORDER + column;
        const Ints visible = visible_at(link, at);
        if (!lanes_where(visible)) continue;
        Floats difference[4], square = 0.0f, tolerance = LEAST_TOLERANCE;
        sample<4>(link, at, row, column, difference);
        EACH(c, 3) {
            difference[c] = clamped(difference[c], 0.0f, 255.0f) - channel(round.colour + at, c);
            square += difference[c] * difference[c] * (1 / 3.0f);
            const Floats low = channel(round.low + at, c), contrast = channel(round.high + at, c) - low;
            tolerance += (TOLERANCE_PER_LEVEL * low + TOLERANCE_PER_CONTRAST * contrast) * (1 / 3.0f);
        }
        tolerance = least(tolerance, MOST_TOLERANCE);
        const Floats cover = channel(round.colour + at, COVER);
        const Floats passing = (difference[COVER] - cover) / (COVER_TOLERANCE + TOLERANCE_PER_COVER * cover);
        const Floats likeness = most(1.0f - square / (tolerance * tolerance) - passing * passing, 0.0f);
        const Floats scale = inverse_root(most(square / (round.pull * round.pull), 1.0f));
        const Floats weight = only_where(visible, likeness * likeness * scale / levels_per_residual(round));
        Ints residuals = 0;
        EACH(c, 3) residuals |= in_channel(128.0f + weight * difference[c], c);
        pixels_at(link.residuals + at) = residuals;
    }
}

// A pixel's own residual blurs it, by as much as resampling blurred the other picture. The other's residual,
// carried back, sharpens it by about the same.
KERNEL void descend_row(const Round& round, int row, int worker) {
    for (int column = 0; column < round.width; column += LANES) {
        const i64 at = i64(row + BORDER) * round.pitch + BORDER + column;
        Floats sum[3] = {}, theirs[3];
        for (const Link* link = round.links; link < round.links + round.link_count; link++) {
            const Ints visible = visible_at(*link, at);
            if (!lanes_where(visible)) continue;
            sample<3>(*link, at, row, column, theirs);
            EACH(c, 3) sum[c] += only_where(visible, channel(link->residuals + at, c) - theirs[c]);
        }
        Ints steadied = in_channel(channel(round.colour + at, COVER), COVER);
        EACH(c, 3) {
            const Floats moved = channel(round.colour + at, c) + 0.5f * round.step * levels_per_residual(round) * sum[c];
            steadied |= in_channel(clamped(moved, channel(round.low + at, c) - MARGIN, channel(round.high + at, c) + MARGIN), c);
        }
        pixels_at(round.steadied + at) = steadied;
    }
}

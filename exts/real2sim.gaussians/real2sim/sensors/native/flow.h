// Each pixel's surface, carried to another picture and seen there as the rasteriser sees a Gaussian.

// What moves as one: the background, the sky or an actor.
struct Mover {
    float there_from_here[3][4];  // between the two cameras' frames, at the middle of their readouts
    float drift[4][3][4];         // during the first picture's readout, as Part::drift
    int lasts;                    // whether it is still there
};

struct Carry {
    const float* rays;  // [3][height + 1][ray_pitch]
    const float* depth;
    const u16* instance;
    const float* bends;  // [height][width][3] added to each point there, or null
    int width;
    int height;
    int ray_pitch;
    int rolls;
    float share_per_pixel[2];  // of the readout
    const u16* mover_of;       // [instance]
    const Mover* movers;
    const Part* parts;    // each mover's drift during the other picture's readout
    const Raster* other;  // its lens, depth and instances
    float* vectors;
    u8* visible;
};

template <class Vector, class Element>
INLINE Vector first_lanes(const Element* from, int count) {
    Vector lanes = 0;
    count == LANES ? __builtin_memcpy(&lanes, from, sizeof lanes)
                   : __builtin_memcpy(&lanes, from, count * sizeof *from);
    return lanes;
}

INLINE Floats applied(const float* row, const Floats* p) {
    return row[0] * p[0] + row[1] * p[1] + row[2] * p[2] + row[3];
}

// From where points were when `share` of the readout reached them, to where they were at its middle.
INLINE void undo_drift(const Mover& mover, Floats share, Floats* p) {
    const Floats seen[3] = {p[0], p[1], p[2]};
    for (int round = 0; round < SHUTTER_ROUNDS; round++) {
        Floats gained[3] = {};
        EACH(j, DRIFT_TERMS)
            EACH(a, 3) gained[a] = (gained[a] + applied(mover.drift[DRIFT_TERMS - 1 - j][a], p)) * share;
        EACH(a, 3) p[a] = seen[a] - gained[a];
    }
}

struct Landing {
    Floats x, y, depth;
};

INLINE Landing landed(const Raster& other, const Part& part, const Floats* p) {
    Sighted s;
    if (other.plain) {
        s.depth = p[2];
        EACH(i, 2) s.slope[i] = p[i] / most(p[2], NEAR_PLANE);
    } else {
        sight(other, part, p, s);
    }
    return {s.slope[0] * other.fx + other.cx, s.slope[1] * other.fy + other.cy, s.depth};
}

// On a road one pixel spans metres, so a point shows if its depth lies among those of the four around it.
INLINE Ints shows(const Raster& other, const Landing& at, Ints instance) {
    const float right = other.width - 1, bottom = other.height - 1;
    const auto column = [&](float aside) { return truncated(clamped(at.x + aside, 0.0f, right)); };
    const auto row = [&](float aside) { return truncated(clamped(at.y + aside, 0.0f, bottom)) * other.width; };
    const auto depth_at = [&](Ints pixel) {
        Floats depth;
        EACH(lane, LANES) depth[lane] = other.depth[pixel[lane]];
        return depth > 0.0f ? depth : Floats(SKY_DEPTH);
    };
    const Ints own = row(0) + column(0);
    Floats nearest = SKY_DEPTH, furthest = 0.0f;
    Ints shown = (at.x >= 0.0f) & (at.x < right + 1) & (at.y >= 0.0f) & (at.y < bottom + 1), found;
    EACH(corner, 4) {
        const Ints pixel = row(corner / 2 - 0.5f) + column(corner % 2 - 0.5f);
        const Floats depth = depth_at(pixel);
        nearest = least(nearest, depth), furthest = most(furthest, depth);
        shown &= (pixel != own) | (depth >= NEAR_PLANE);
    }
    EACH(lane, LANES) found[lane] = other.instance[own[lane]];
    const Floats depth = at.depth > 0.1f * SKY_DEPTH ? Floats(SKY_DEPTH) : at.depth;
    return shown & (found == instance) & (depth > NEAR_PLANE) &
           (depth < furthest * (1 + SAME_SHARE) + SAME_METRES) &
           (nearest < depth * (1 + SAME_SHARE) + SAME_METRES);
}

KERNEL void carry_row(const Carry& carry, int row, int worker) {
    for (int column = 0; column < carry.width; column += LANES) {
        const int count = least(LANES, carry.width - column);
        const i64 first = i64(row) * carry.width + column;
        const Floats depth = first_lanes<Floats>(carry.depth + first, count);
        const Ints instance = __builtin_convertvector(first_lanes<Shorts>(carry.instance + first, count), Ints);
        const Floats x = to_floats(LANE + column) + 0.5f, y = row + 0.5f;
        const Floats share = (x - 0.5f * carry.width) * carry.share_per_pixel[0] +
                             (y - 0.5f * carry.height) * carry.share_per_pixel[1];
        const Ints owner = depth > 0.0f ? instance : Ints(-1);

        Landing at = {};
        Ints lasts = 0;
        for (u32 left = lanes_where(LANE < count); left;) {
            const int number = owner[__builtin_ctz(left)], index = number < 0 ? SKY : carry.mover_of[number];
            const Mover& mover = carry.movers[index];
            Floats here[3], there[3];
            EACH(a, 3)
                here[a] = vector_at(carry.rays + (i64(a) * (carry.height + 1) + row) * carry.ray_pitch + column) *
                          (number < 0 ? Floats(SKY_DEPTH) : depth);
            if (carry.rolls) undo_drift(mover, share, here);
            EACH(a, 3) there[a] = applied(mover.there_from_here[a], here);
            for (int lane = 0; carry.bends && number > 0 && lane < count; lane++)
                EACH(a, 3) there[a][lane] += carry.bends[3 * (first + lane) + a];
            const Landing its = landed(*carry.other, carry.parts[index], there);
            const Ints mine = owner == number;
            at = {mine ? its.x : at.x, mine ? its.y : at.y, mine ? its.depth : at.depth};
            if (mover.lasts) lasts |= mine;
            left &= ~lanes_where(mine);
        }

        const Bytes visible = __builtin_convertvector(lasts & shows(*carry.other, at, instance) & 1, Bytes);
        const auto pairs =
            __builtin_shufflevector(at.x - x, at.y - y, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23, 8,
                                    24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
        __builtin_memcpy(carry.vectors + 2 * first, &pairs, 2 * count * sizeof(float));
        __builtin_memcpy(carry.visible + first, &visible, count);
    }
}

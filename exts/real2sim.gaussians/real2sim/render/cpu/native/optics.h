// Points as a lens that bends or rolls sees them. scene/lenses.py defines the lenses, and optics.py the rest.

INLINE Floats dot(const Floats* a, const Floats* b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

// atan2(y, x) / π, to 1e-6.
INLINE Floats half_turns(Floats y, Floats x) {
    Floats across = magnitude(x), up = magnitude(y);
    Floats t = least(across, up) / most(most(across, up), 1e-30f), tt = t * t;
    Floats series = -0.0117212f;
    constexpr float TERMS[] = {0.05265332f, -0.11643287f, 0.19354346f, -0.33262347f, 0.99997726f};
    for (float term : TERMS) series = series * tt + term;
    Floats angle = t * series * (1 / PI);
    angle = up > across ? 0.5f - angle : angle;
    angle = x < 0.0f ? 1.0f - angle : angle;
    return y < 0.0f ? -angle : angle;
}

struct Sighted {
    Floats depth;
    Floats outward[3];     // the direction in which depth grows
    Floats slope[2];       // focal lengths from the principal point
    Floats tangent[2][3];  // of the slope, by the position
};

INLINE void through_pinhole(const Raster& raster, const Floats* p, Sighted& s) {
    s.depth = p[2];
    EACH(k, 3) s.outward[k] = float(k == 2);
    const Floats inverse = 1.0f / most(p[2], NEAR_PLANE), aside = root(p[0] * p[0] + p[1] * p[1] + 1e-12f);
    const Floats stretch = most(aside * inverse * (1 / raster.lens_limit), 1.0f), shrink = inverse / stretch;
    const Floats at[2] = {p[0] * shrink, p[1] * shrink}, square = at[0] * at[0] + at[1] * at[1];
    const float *k = raster.lens_terms, shift[2] = {k[3], k[2]};
    const Floats under = 1.0f / (1.0f + square * (k[5] + square * (k[6] + square * k[7])));
    const Floats radial = (1.0f + square * (k[0] + square * (k[1] + square * k[4]))) * under;
    const Floats per_square = under * (k[0] + square * (2 * k[1] + square * 3 * k[4]) -
                                       radial * (k[5] + square * (2 * k[6] + square * 3 * k[7])));
    const Floats gain = radial + 2.0f * (shift[0] * at[0] + shift[1] * at[1]);
    EACH(i, 2) {
        s.slope[i] = stretch * (at[i] * gain + shift[i] * square);
        EACH(j, 2) {
            const Floats change = at[i] * (per_square * at[j] + shift[j]) + shift[i] * at[j];
            s.tangent[i][j] = inverse * (2.0f * change + (i == j ? gain : Floats(0.0f)));
        }
        s.tangent[i][2] = -s.tangent[i][0] * at[0] - s.tangent[i][1] * at[1];
    }
}

INLINE void through_fisheye(const Raster& raster, const Floats* p, Sighted& s) {
    s.depth = root(dot(p, p));
    const Floats inverse = 1.0f / most(s.depth, NEAR_PLANE), aside = root(p[0] * p[0] + p[1] * p[1] + 1e-12f);
    EACH(k, 3) s.outward[k] = p[k] * inverse;
    const Floats whole = PI * half_turns(aside, p[2]), angle = least(whole, raster.lens_limit);
    const Floats sine = whole > angle ? Floats(raster.limit_sine) : aside * inverse;
    const Floats cosine = whole > angle ? Floats(raster.limit_cosine) : s.outward[2];
    Floats gain = 0.0f, per_angle = 0.0f;
    EACH(k, 8) {
        gain = (gain + raster.lens_terms[7 - k]) * angle;
        per_angle = (per_angle + (9 - k) * raster.lens_terms[7 - k]) * angle;
    }
    const Floats round = (1.0f + gain) * angle / sine * inverse, out = (1.0f + per_angle) * inverse;
    const Floats unit[2] = {p[0] / aside, p[1] / aside};
    EACH(i, 2) {
        s.slope[i] = unit[i] * (1.0f + gain) * whole;
        EACH(j, 2) s.tangent[i][j] = unit[i] * unit[j] * (out * cosine - round) + (i == j ? round : Floats(0.0f));
        s.tangent[i][2] = -unit[i] * out * sine;
    }
}

// Not inlined: most pictures never come here.
static __attribute__((noinline, min_vector_width(512))) void sight(const Raster& raster, const Part& part,
                                                                   const Floats* position, Sighted& s) {
    const auto look = [&](const Floats* p) __attribute__((always_inline)) {
        raster.angular ? through_fisheye(raster, p, s) : through_pinhole(raster, p, s);
    };
    look(position);
    if (!raster.rolls) return;

    Floats terms[DRIFT_TERMS][3], share = 0.0f, flow[2], gain;
    EACH(j, DRIFT_TERMS) EACH(a, 3) {
        const float* row = part.drift[j][a];
        terms[j][a] = row[0] * position[0] + row[1] * position[1] + row[2] * position[2] + row[3];
    }
    const float* per_slope = raster.share_per_slope;
    for (int round = 0;; round++) {
        Floats velocity[3] = {}, moved[3] = {};
        EACH(j, DRIFT_TERMS) EACH(a, 3)
            velocity[a] = velocity[a] * share + float(DRIFT_TERMS - j) * terms[DRIFT_TERMS - 1 - j][a];
        EACH(i, 2) flow[i] = dot(s.tangent[i], velocity);
        gain = 1.0f / most(1.0f - per_slope[0] * flow[0] - per_slope[1] * flow[1], MIN_OVERTAKING);
        if (round == SHUTTER_ROUNDS) break;
        const Floats due = per_slope[0] * s.slope[0] + per_slope[1] * s.slope[1] + raster.share_on_axis;
        share = clamped(share + (due - share) * gain, -SHUTTER_REACH, SHUTTER_REACH);
        EACH(j, DRIFT_TERMS) EACH(a, 3) moved[a] = (moved[a] + terms[DRIFT_TERMS - 1 - j][a]) * share;
        EACH(a, 3) moved[a] += position[a];
        look(moved);
    }
    const Floats across = (s.slope[0] * raster.fx + raster.cx) * (1.0f / raster.width) - 0.5f;
    const Floats down = (s.slope[1] * raster.fy + raster.cy) * (1.0f / raster.height) - 0.5f;
    gain = only_where(most(magnitude(across), magnitude(down)) < SHUTTER_REACH, gain);
    EACH(a, 3) {
        const Floats later = gain * (per_slope[0] * s.tangent[0][a] + per_slope[1] * s.tangent[1][a]);
        EACH(i, 2) s.tangent[i][a] += flow[i] * later;
    }
}

// How each material answers to strain, for sixteen particles. law.py is the plain twin, and has the formulas.

constexpr int ROW[] = {0, 1, 2, 0, 0, 1}, COLUMN[] = {0, 1, 2, 1, 2, 2};  // of a symmetric tensor's entries
constexpr int ENTRY[3][3] = {{0, 3, 4}, {3, 1, 5}, {4, 5, 2}};

INLINE Floats determinant(const Floats m[3][3]) {
    return m[0][0] * (m[1][1] * m[2][2] - m[1][2] * m[2][1]) -
           m[0][1] * (m[1][0] * m[2][2] - m[1][2] * m[2][0]) +
           m[0][2] * (m[1][0] * m[2][1] - m[1][1] * m[2][0]);
}

INLINE void stretch_of(const Floats* strain, Floats stretch[3][3]) {
    EACH(i, 3)
        EACH(j, 3) stretch[i][j] = i == j ? strain[i] + 1.0f : strain[ENTRY[i][j]];
}

INLINE Floats squared_volume(const Floats* strain) {
    Floats stretch[3][3];
    stretch_of(strain, stretch);
    return most(determinant(stretch), 1e-4f);
}

INLINE Floats squared_norm(const Floats* t) {
    return t[0] * t[0] + t[1] * t[1] + t[2] * t[2] + 2.0f * (t[3] * t[3] + t[4] * t[4] + t[5] * t[5]);
}

INLINE void elastic_stress(const Floats* matter, const Floats* strain, Floats* stress) {
    EACH(k, 6) stress[k] = matter[SHEAR] * strain[k];
    const Floats lame = matter[LAME];
    if (!lanes_where(lame != 0.0f)) return;
    Floats tension = 0.5f * LN_2 * lame * log_two(squared_volume(strain));
    tension = lame < 0.0f ? clamped(tension, 0.3f * lame, -0.3f * lame) : tension;
    EACH(k, 3) stress[k] += tension;
}

INLINE void crush(const Floats* matter, Floats volume, Floats* strain) {
    Floats stress[6];
    elastic_stress(matter, strain, stress);
    const Floats load = squared_norm(stress), strength = matter[STRENGTH];
    if (!lanes_where(load > strength * strength)) return;
    const Floats hardened = strength * power_of_two(-matter[HARDENING] * log_two(least(volume, 1.0f)));
    const Floats kept = least(hardened * inverse_root(most(load, 1e-12f)), 1.0f);
    EACH(k, 6) strain[k] *= kept;
}

INLINE void slide(int law, const Floats* matter, Floats volume, Floats* strain) {
    Floats limit = matter[STRENGTH], distortion[6], relieved[6];
    if (law == SAND) limit *= (matter[LAME] + matter[SHEAR] * (2.0f / 3.0f)) * (1.0f - volume);
    const Floats mean = (strain[0] + strain[1] + strain[2]) * (1.0f / 3.0f);
    EACH(k, 6) distortion[k] = k < 3 ? strain[k] - mean : strain[k];
    const Floats shear = most(matter[SHEAR] * root(squared_norm(distortion)), 1e-12f);
    const Floats lost = 1.0f - clamped(limit / shear, 0.0f, 1.0f);
    EACH(k, 6) relieved[k] = strain[k] - distortion[k] * lost;
    const Floats wanted = volume * volume / squared_volume(relieved);
    Floats scale = power_of_two(log_two(wanted) * (1.0f / 3.0f));
    scale -= (scale - wanted / (scale * scale)) * (1.0f / 3.0f);  // one step of Newton's, for the last digits
    EACH(k, 6) {
        const Floats flowed = k < 3 ? relieved[k] * scale + (scale - 1.0f) : relieved[k] * scale;
        strain[k] = law == SAND ? only_where(volume < 1.0f, flowed) : (shear > limit ? flowed : strain[k]);
    }
}

// Strain a block by its velocity gradient for `dt`, and let it yield.
INLINE void deform(int law, const Floats* matter, Floats* state, float dt) {
    Floats change[3][3], step[3][3], stretch[3][3], half[3][3], strain[6];
    EACH(i, 3)
        EACH(j, 3) change[i][j] = state[GRADIENT + 3 * i + j] * dt;
    EACH(i, 3)
        EACH(j, 3) step[i][j] = i == j ? change[i][j] + 1.0f : change[i][j];
    EACH(j, 3) {
        Floats* f = state + DEFORMATION + j;
        const Floats x = f[0], y = f[3], z = f[6];
        EACH(i, 3) f[3 * i] = step[i][0] * x + step[i][1] * y + step[i][2] * z;
    }
    stretch_of(state + STRAIN, stretch);
    EACH(i, 3)
        EACH(j, 3) {
            half[i][j] =
                change[i][0] * stretch[0][j] + change[i][1] * stretch[1][j] + change[i][2] * stretch[2][j];
        }
    EACH(k, 6) {
        const int i = ROW[k], j = COLUMN[k];
        strain[k] = state[STRAIN + k] + half[i][j] + half[j][i];
        EACH(n, 3) strain[k] += half[i][n] * change[j][n];
    }
    Floats volume = most(state[VOLUME] * determinant(step), LEAST_VOLUME);
    if (law == SAND) volume = least(volume, LOOSEST_SAND);
    if (law == FOAM) crush(matter, volume, strain);
    if (law == METAL || law == SAND) slide(law, matter, volume, strain);
    EACH(k, 6) state[STRAIN + k] = strain[k];
    state[VOLUME] = volume;
}

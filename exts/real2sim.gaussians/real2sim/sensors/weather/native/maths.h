// Points and colours in packets of sixteen, and noise.

struct Triple {
    Floats x, y, z;
};

INLINE Triple triple(const float* a) { return {a[0], a[1], a[2]}; }
INLINE Triple grey(Floats a) { return {a, a, a}; }
INLINE Triple operator+(const Triple& a, const Triple& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
INLINE Triple operator-(const Triple& a, const Triple& b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
INLINE Triple operator*(const Triple& a, const Triple& b) { return {a.x * b.x, a.y * b.y, a.z * b.z}; }
INLINE Triple operator*(const Triple& a, Floats b) { return {a.x * b, a.y * b, a.z * b}; }
INLINE void operator+=(Triple& a, const Triple& b) { a = a + b; }
INLINE Floats dot(const Triple& a, const Triple& b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
INLINE Floats length(const Triple& a) { return root(dot(a, a)); }
INLINE Triple unit(const Triple& a) { return a * inverse_root(dot(a, a) + 1e-20f); }
INLINE Floats luminance(const Triple& a) { return 0.3f * a.x + 0.55f * a.y + 0.15f * a.z; }

INLINE Triple cross(const Triple& a, const Triple& b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

INLINE Floats squared(Floats x) { return x * x; }
INLINE Floats mixed(Floats a, Floats b, Floats share) { return a + (b - a) * share; }
INLINE Triple mixed(const Triple& a, const Triple& b, Floats share) { return a + (b - a) * share; }
INLINE Floats raised(Floats x, Floats power) { return power_of_two(log_two(most(x, 1e-12f)) * power); }
INLINE Triple raised(const Triple& a, float p) { return {raised(a.x, p), raised(a.y, p), raised(a.z, p)}; }

// 0 at `from` and 1 at `to`, whichever is the greater.
INLINE Floats eased(Floats from, Floats to, Floats x) {
    const Floats t = clamped((x - from) / (to - from), 0.0f, 1.0f);
    return t * t * (3.0f - 2.0f * t);
}

INLINE Ints floored(Floats x) {
    const Ints whole = truncated(x = clamped(x, -1e9f, 1e9f));
    return whole + (to_floats(whole) > x);
}

template <class Value>
INLINE Floats gathered(const Value* values, Ints at) {
    Floats result;
    EACH(lane, LANES) result[lane] = values[at[lane]];
    return result;
}

template <class Value>
INLINE Triple gathered_triple(const Value* values, Ints at) {
    return {gathered(values, 3 * at), gathered(values + 1, 3 * at), gathered(values + 2, 3 * at)};
}

// From 0 to 1.
INLINE Floats hashed(Ints i, Ints j, int seed) {
    typedef u32 Words __attribute__((ext_vector_type(16)));
    Words h = Words(i) * 0x8da6b343u + Words(j) * 0xd8163841u + u32(seed) * 0xcb1ab31fu;
    h = (h ^ h >> 15) * 0x2c1b3c6du;
    h = (h ^ h >> 13) * 0x297a2d39u;
    return to_floats(Ints(h >> 8)) * (1.0f / (1 << 24));
}

// From -0.5 to 0.5, with features of size 1.
INLINE Floats noise(Floats x, Floats y, int seed) {
    const Floats a = 0.8f * x + 0.6f * y, b = 0.8f * y - 0.6f * x;  // streets often follow the axes
    const Ints i = floored(a), j = floored(b);
    const Floats u = eased(0.0f, 1.0f, a - to_floats(i)), v = eased(0.0f, 1.0f, b - to_floats(j));
    const Floats near = mixed(hashed(i, j, seed), hashed(i + 1, j, seed), u);
    return mixed(near, mixed(hashed(i, j + 1, seed), hashed(i + 1, j + 1, seed), u), v) - 0.5f;
}

// The sky, and the air before it.

INLINE Triple sunset_glow(const Picture& p, const Triple& way) {
    const Floats toward = 0.5f + 0.5f * (way.x * p.sunset[0] + way.y * p.sunset[1]);
    return triple(p.glow) * (exponential(-6.0f * most(way.z, 0.0f)) * (0.45f + 0.55f * toward * toward));
}

// What endless fog looks like along `way`.
INLINE Triple fog_colour(const Picture& p, const Triple& way) {
    return (triple(p.horizon) + sunset_glow(p, way)) * (1.0f + 0.2f * way.z);
}

// The share of light that comes through so many metres of air.
INLINE Floats clearness(const Picture& p, Floats distance) { return exponential(-p.extinction * distance); }

INLINE Triple sky_colour(const Picture& p, const Triple& way) {
    const Floats height = most(way.z, 0.0f), scale = 1.0f / (height + 0.18f);
    const Floats x = way.x * scale, y = way.y * scale;
    const Floats clouds = noise(1.3f * x, 1.3f * y, p.seed) + 0.5f * noise(3.1f * y, 3.1f * x, p.seed) +
                          0.25f * noise(7.3f * x, 7.3f * y, p.seed);
    const Triple plain = mixed(triple(p.zenith), triple(p.horizon), exponential(-4.5f * height));
    return (plain + sunset_glow(p, way)) *
           (1.0f + clouds * (0.15f + 0.5f * p.overcast) * eased(0.0f, 0.15f, height));
}

// The sky through the layer of fog or rain, which a ray leaves sooner the more it climbs.
INLINE Triple veiled(const Picture& p, const Triple& sky, const Triple& way) {
    constexpr float LAYER = 150.0f;
    return mixed(fog_colour(p, way), sky, clearness(p, LAYER / most(way.z, LAYER / FAR)));
}

// Stage 6: from light to the camera's bytes.

KERNEL void develop(const Picture& p, int row, int worker) {
    const float knee = 0.999f - 0.6f * p.darkness, room = 1.0f - knee;
    // A camera's curve gives back some of the contrast that haze and an even light take.
    const float toe = (1.0f - p.sunshine) * (0.004f + 0.12f * p.horizon[1]);
    for (int column = 0; column < p.width; column += LANES) {
        const Triple seen = read_planes(p, p.seen + i64(row) * p.stride + column);
        // What overfills one colour of a sensor spills into the others, so a bright lamp has a pale core.
        const Floats spill = 0.006f * most(most(seen.x, most(seen.y, seen.z)) - 1.0f, 0.0f);
        const Floats channels[3] = {seen.x + spill, seen.y + spill, seen.z + 0.6f * spill};
        // Smooth dark gradients would show bands.
        const Floats dither = 0.5f + 0.9f * (hashed(LANE + column, row, 0) - 0.5f);
        u8* out = p.developed + 3 * (i64(row) * p.width + column);
        EACH(c, 3) {
            const Floats value = (1.0f + toe) * squared(channels[c]) / (channels[c] + toe + 1e-9f);
            const Floats over = most(value - knee, 0.0f);
            const Floats shown = raised(least(value, knee) + room * over / (over + room), 1 / GAMMA);
            const Ints bytes =
                truncated(clamped(shown * p.gain[c] + p.bias[c], 0.0f, 1.0f) * 255.0f + dither);
            for (int lane = 0; lane < least(LANES, p.width - column); lane++) out[3 * lane + c] = bytes[lane];
        }
    }
}

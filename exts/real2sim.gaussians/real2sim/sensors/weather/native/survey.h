// Stage 1: what each pixel shows, and how far away.

KERNEL void survey(const Picture& p, int row, int worker) {
    const Floor below = floor_under(p, {});
    for (int column = 0; column < p.stride; column += LANES) {
        const i64 at = i64(row) * p.stride + column;
        const Ints pixel = row * p.width + (LANE + column < p.width ? LANE + column : Ints(p.width - 1));
        const Sight sight = sight_of(p, row, column);
        const Floats alpha = gathered(p.alpha, pixel), depth = gathered(p.depth, pixel);
        const Triple shown = gathered_triple(p.rgb, pixel) * (1 / 255.0f);
        const Triple backdrop = gathered_triple(p.backdrop, pixel) * (1 / 255.0f);

        // Below the horizon, the backdrop stands for ground that was never reconstructed.
        const Floats descent = -dot(sight.way, below.normal);
        const Ints grounded = (below.height < 0.0f) & (below.height > -FAR);
        // So it does behind a thin place in a wall, from which no open sky is near.
        const Floats walled = eased(0.15f, 0.55f, gathered(p.least_alpha, pixel));
        const Floats cover =
            mixed(alpha, 1.0f, most(walled, only_where(grounded, eased(0.0f, 0.02f, descent))));
        const Floats unknown =
            (grounded & (descent > 0.0f)) ? least(-below.height / descent, 150.0f) : Floats(150.0f);
        Floats distance = depth < 1e8f ? least(depth * sight.per_depth, FAR) : unknown;

        const Triple point = sight.at(distance);
        const Floor floor = floor_under(p, point);
        const Floats above = point.z - floor.height, slack = 0.1f + 0.004f * distance;
        const Floats level = eased(0.35f, 0.8f, in_world(p, read_planes(p, p.normals + at)).z);
        const Floats falling = -dot(sight.way, floor.normal);
        Floats ground = eased(slack * (1.2f + 2.0f * level), slack * (0.4f + 1.2f * level), above);
        const Ints scenery = gathered(p.instance, pixel) == 0.0f;
        ground = only_where(scenery, ground * eased(0.0f, 0.012f, falling));
        // The ground's own surface is smoother than the depth of its splats, and the same from every side.
        const Floats onward = clamped(above / most(falling, 0.01f), -0.8f * distance, 0.5f * distance);
        distance += onward * ground;

        const Triple own = (shown - backdrop * (1.0f - cover)) * (1.0f / most(cover, 0.02f));
        const Triple colour = raised({least(own.x, 1.0f), least(own.y, 1.0f), least(own.z, 1.0f)}, GAMMA);
        vector_at(p.distance + at) = distance;
        vector_at(p.cover + at) = cover;
        vector_at(p.ground + at) = ground;
        vector_at(p.height_above + at) = (scenery & (above < FAR)) ? above : Floats(2.0f);
        vector_at(p.tone + at) = ground > 0.3f ? luminance(colour) : Floats(1.0f);
        write_planes(p, p.colour + at, colour);
    }
}

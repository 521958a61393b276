// What every stage reads. Positions are metres from the camera along the world's axes. Light is linear.

struct Lamp {
    float position[3];
    float velocity[3];
    float axis[3];
    float side[3];
    float up[3];
    float colour[3];  // on a white surface that faces it from one metre
    float size[2];
    float cone;
    float reach;
    float visible;  // the share of it that the camera sees
    int beam;
};

struct Footprint {
    float centre[3];
    float heading[2];
    float half_size[2];
};

struct Drop {
    float position[3];
    float ends[2][2];
    float width;
    float strength;
    float colour[3];
    float distance;
};

struct Picture {
    // The clear picture, [height][width].
    const u8* rgb;
    const u8* backdrop;  // its sky alone
    const float* alpha;
    const float* least_alpha;  // nearby
    const float* depth;
    const u16* instance;
    u8* developed;

    // Planes of [height][stride].
    const float* normals;
    float* distance;      // along the ray
    float* cover;         // the share that is not sky
    float* ground;        // how surely it is the ground
    float* height_above;  // the ground; actors count as neither low nor high
    float* tone;          // the ground's luminance
    float* colour;        // as recorded, without the sky
    float* lit;           // the same in the new light, times `cover`
    float* seen;          // what reaches the lens

    // What the ground mirrors, at half the size: red, green, blue, and 1 / the distance to it.
    float* sharp;
    float* rough;

    int width;
    int height;
    int stride;
    float fx;
    float fy;
    float cx;
    float cy;
    float pixel_angle;
    const float* rays;
    const float* gains;
    float readout[2];
    float axes[3][3];  // world from camera
    float eye[3];
    float velocity[3];
    float spin[3];
    float gain[3];
    float bias[3];

    // See `Palette` and `Weather`.
    float light[3];
    float zenith[3];
    float horizon[3];
    float glow[3];
    float sunset[2];
    float overcast;
    float sunshine;
    float recorded_sky;
    float darkness;
    float extinction;
    float wetness;
    float rain;
    float time;
    int seed;

    const float* terrain;
    float terrain_corner[3];
    Lamp* lamps;
    int lamp_count;
    const Footprint* footprints;
    int footprint_count;
    Drop* drops;
    int drop_count;
};

constexpr float FAR = 2000.0f;

INLINE i64 plane_size(const Picture& p) { return i64(p.height) * p.stride; }

INLINE Triple read_planes(const Picture& p, const float* at) {
    return {vector_at(at), vector_at(at + plane_size(p)), vector_at(at + 2 * plane_size(p))};
}

INLINE void write_planes(const Picture& p, float* at, const Triple& a) {
    vector_at(at) = a.x, vector_at(at + plane_size(p)) = a.y, vector_at(at + 2 * plane_size(p)) = a.z;
}

INLINE Triple gathered_planes(const Picture& p, const float* planes, Ints at) {
    return {gathered(planes, at), gathered(planes + plane_size(p), at),
            gathered(planes + 2 * plane_size(p), at)};
}

INLINE Triple in_world(const Picture& p, const Triple& a) {
    return {dot(triple(p.axes[0]), a), dot(triple(p.axes[1]), a), dot(triple(p.axes[2]), a)};
}

struct Spot {
    Floats x, y;  // in the image
};

INLINE Floats delay_at(const Picture& p, Spot at) {
    return (clamped(at.x / float(p.width), 0.0f, 1.0f) - 0.5f) * p.readout[0] +
           (clamped(at.y / float(p.height), 0.0f, 1.0f) - 0.5f) * p.readout[1];
}

// Where the camera would see `point`, if it stood still.
INLINE Spot projected(const Picture& p, const Triple& point) {
    const Triple a =
        unit(triple(p.axes[0]) * point.x + triple(p.axes[1]) * point.y + triple(p.axes[2]) * point.z);
    const Floats half_sine = root(clamped(0.5f - 0.5f * a.z, 0.0f, 0.9999f));
    const Floats gain = gathered(p.gains, truncated(half_sine * float(GAINS)));
    return {a.x * gain * p.fx + p.cx, a.y * gain * p.fy + p.cy};
}

INLINE Spot projected(const Picture& p, const Triple& point, Floats delay) {
    return projected(p, point - (triple(p.velocity) + cross(triple(p.spin), point)) * delay);
}

// The nearest pixel's place in a plane.
INLINE Ints pixel_at(const Picture& p, Spot at) {
    return truncated(clamped(at.y, 0.0f, p.height - 1.0f)) * p.stride +
           truncated(clamped(at.x, 0.0f, p.width - 1.0f));
}

// The rays of sixteen pixels, at the moments when they are read.
struct Sight {
    Spot spot;
    Floats delay;
    Triple origin, way;
    Floats per_depth;  // metres along the ray

    Triple at(Floats distance) const { return origin + way * distance; }
};

template <int step = 1>
INLINE Sight sight_of(const Picture& p, int row, int column) {
    const int pitch = p.stride + LANES;
    const i64 size = i64(p.height + 1) * pitch;
    const float* rays = p.rays + i64(row) * pitch + column;
    auto read = [](const float* at) { return step == 1 ? vector_at(at) : gathered(at, LANE * step); };
    const Triple ray = {read(rays), read(rays + size), read(rays + 2 * size)}, way = in_world(p, unit(ray));
    const Spot spot = {to_floats(LANE * step + column) + 0.5f, row + 0.5f};
    const Floats delay = delay_at(p, spot);
    return {spot, delay, triple(p.velocity) * delay, unit(way + cross(triple(p.spin), way) * delay),
            length(ray)};
}

// Pixels for each radian by which a ray is raised.
INLINE Spot upward(const Picture& p, const Triple& way) {
    constexpr float NUDGE = 0.04f;
    const Triple up = unit(Triple{0.0f, 0.0f, 1.0f} - way * way.z) * NUDGE;
    const Spot high = projected(p, way + up), low = projected(p, way - up);
    return {(high.x - low.x) * (0.5f / NUDGE), (high.y - low.y) * (0.5f / NUDGE)};
}

struct Floor {
    Floats height;
    Triple normal;
};

INLINE Floor floor_under(const Picture& p, const Triple& point) {
    const Floats x = (point.x - p.terrain_corner[0]) * (1 / CELL),
                 y = (point.y - p.terrain_corner[1]) * (1 / CELL);
    const Floats near_x = clamped(x, 0.0f, NODES - 1.01f), near_y = clamped(y, 0.0f, NODES - 1.01f);
    const Ints i = truncated(near_x), j = truncated(near_y), at = i * NODES + j;
    auto along_y = [&](Ints first) {
        return mixed(gathered_triple(p.terrain, first), gathered_triple(p.terrain, first + 1),
                     near_y - to_floats(j));
    };
    const Triple node = mixed(along_y(at), along_y(at + NODES), near_x - to_floats(i));
    const Floats beyond = (node.y * (x - near_x) + node.z * (y - near_y)) * CELL;
    return {node.x + beyond + p.terrain_corner[2], unit({-node.y, -node.z, 1.0f})};
}

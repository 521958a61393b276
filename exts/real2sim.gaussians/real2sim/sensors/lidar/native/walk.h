// Rays' way through the parts of a scene, to the Gaussians that they meet.
//
// Sixteen neighbours go as a bundle, which shares the branches. Each is still tested alone, against sixteen
// boxes or Gaussians, so its result is the same in any bundle.

// One set of Gaussians, and where it stands.
struct Tree {
    const Floats* leaves;
    const Floats* nodes;
    const float* traits;  // [slot][2]
    i64* tallies;         // [slot][TALLIES], for learning
    int levels;
    int level_starts[9];
    float frames[2][3][4];  // local_from_world at the sweep's time, and its change in a second
    float sphere[4];        // the centre and the squared radius that hold it throughout the sweep
};

struct Sweep {
    const Tree* trees;
    int tree_count;
    const float* rays;  // [ray][7]: origin, direction and delay
    const int* order;   // of the rays, with neighbours together
    int ray_count;
    float path[9][3][4];
    float poses_per_second;
    float near;
    float far;

    float* ranges;
    float* intensities;
    float* odds;
    int* parts;

    // Learning reads and writes these.
    const float* measured;  // [ray][2]: the range, or 0 for a ray that was dropped, and the intensity
    float* explained;       // [ray]: the share of it that Gaussians at its range would stop
};

struct Bundle {
    Floats origin[3], direction[3], delay;
    const int* rays;
    int count;
};

// Where a ray meets the sixteen Gaussians of a leaf.
struct Meetings {
    Floats range, log_alpha;
    Floats heading[3], speed_squared;  // the ray's direction, where each Gaussian is a unit sphere
    u32 lanes;                         // those that count
    const Floats* leaf;
    int part, first_slot;
};

#define EACH_BIT(i, bits) for (u32 rest_##i = (bits), i; rest_##i && (i = __builtin_ctz(rest_##i), true); rest_##i &= rest_##i - 1)

// Adds `weight` times the bundle `in` under a 3 x 4 transform.
INLINE void add_carried(Bundle& out, const Bundle& in, const float (*transform)[4], Floats weight) {
    EACH(i, 3) {
        const float* row = transform[i];
        out.origin[i] += weight * (row[0] * in.origin[0] + row[1] * in.origin[1] + row[2] * in.origin[2] + row[3]);
        out.direction[i] += weight * (row[0] * in.direction[0] + row[1] * in.direction[1] + row[2] * in.direction[2]);
    }
}

INLINE Bundle in_frame_of(const Tree& tree, const Bundle& in_world) {
    Bundle local = {{}, {}, in_world.delay, in_world.rays, in_world.count};
    add_carried(local, in_world, tree.frames[0], 1.0f);
    add_carried(local, in_world, tree.frames[1], in_world.delay);
    return local;
}

// Calls work(bundle) for those of one task, in the world.
template <class Work>
INLINE void each_bundle(const Sweep& sweep, int task, Work work) {
    const int end = least((task + 1) * RAYS_PER_TASK, sweep.ray_count);
    for (int first = task * RAYS_PER_TASK; first < end; first += LANES) {
        Bundle own = {{}, {}, 0.0f, sweep.order + first, least(LANES, end - first)};
        for (int lane = 0; lane < own.count; lane++) {
            const float* ray = sweep.rays + 7 * i64(own.rays[lane]);
            EACH(k, 7) reinterpret_cast<float*>(&own)[k * LANES + lane] = ray[k];
        }
        Bundle in_world = {{}, {}, own.delay, own.rays, own.count};
        for (int pose = 0; pose < 9; pose++) {
            const Floats weight = most(1.0f - magnitude(own.delay * sweep.poses_per_second + float(4 - pose)), 0.0f);
            if (lanes_where(weight > 0.0f)) add_carried(in_world, own, sweep.path[pose], weight);
        }
        work(in_world);
    }
}

// Read from memory, where indexing a vector would copy all of it first.
INLINE float lane_of(const Floats& values, int lane) { return reinterpret_cast<const float*>(&values)[lane]; }

INLINE Meetings meet(const Bundle& rays, int ray, const Floats* leaf, float near, float limit) {
    Meetings m;
    Floats offset[3], start[3], along = 0.0f, miss = 0.0f;
    float direction[3];
    EACH(k, 3) offset[k] = leaf[LEAF_MEAN + k] - lane_of(rays.origin[k], ray), direction[k] = lane_of(rays.direction[k], ray);
    m.speed_squared = 0.0f;
    EACH(i, 3) {
        const Floats* row = leaf + LEAF_WHITENING + 3 * i;
        start[i] = row[0] * offset[0] + row[1] * offset[1] + row[2] * offset[2];
        m.heading[i] = row[0] * direction[0] + row[1] * direction[1] + row[2] * direction[2];
        along += start[i] * m.heading[i], m.speed_squared += m.heading[i] * m.heading[i];
    }
    m.range = along / m.speed_squared;
    EACH(i, 3) miss += (start[i] - m.range * m.heading[i]) * (start[i] - m.range * m.heading[i]);
    const Floats exponent = leaf[LEAF_LOG_OPACITY] - 0.5f * LOG2_E * miss;
    m.lanes = lanes_where((exponent > LOG_MIN_ALPHA) & (m.range > near) & (m.range < limit));
    m.log_alpha = exponent, m.leaf = leaf;
    return m;
}

// Nearer boxes come first, and visit(ray, meetings) may bring that ray's limit nearer.
template <class Visit>
INLINE void walk_tree(const Sweep& sweep, int part, const Bundle& in_world, u32 wanted, const float* limits, Visit visit) {
    const Tree& tree = sweep.trees[part];
    const Bundle rays = in_frame_of(tree, in_world);
    float slopes[3][LANES], starts[3][LANES];
    EACH(k, 3) {
        vector_at(slopes[k]) = 1.0f / (magnitude(rays.direction[k]) > 1e-6f ? rays.direction[k] : Floats(1e-6f));
        vector_at(starts[k]) = rays.origin[k] * vector_at(slopes[k]);
    }
    struct Box {
        float range;
        int index, level;
        u32 rays;
    } stack[8 * LANES];
    stack[0] = {0, 0, tree.levels - 1, wanted};
    for (int height = 1; height;) {
        const Box box = stack[--height];
        const u32 open = box.rays & lanes_where(vector_at(limits) > box.range);
        if (box.level < 0) {
            // Meeting all first keeps the branches on what was met out of the arithmetic.
            Meetings met[LANES];
            int owners[LANES], count = 0;
            EACH_BIT(ray, open) {
                met[count] = meet(rays, ray, tree.leaves + i64(box.index) * LEAF_ROWS, sweep.near, limits[ray]);
                owners[count] = ray, count += met[count].lanes != 0;
            }
            for (int i = 0; i < count; i++) {
                met[i].part = part, met[i].first_slot = box.index * LANES;
                visit(owners[i], met[i]);
            }
            continue;
        }
        const Floats* node = tree.nodes + i64(tree.level_starts[box.level] + box.index) * NODE_ROWS;
        Floats nearest = FAR;
        Ints crossing = 0;
        EACH_BIT(ray, open) {
            Floats enters = sweep.near, leaves = limits[ray];
            EACH(k, 3) {
                const Floats low = node[k] * slopes[k][ray] - starts[k][ray], high = node[3 + k] * slopes[k][ray] - starts[k][ray];
                enters = most(least(low, high), enters), leaves = least(most(low, high), leaves);
            }
            crossing = enters <= leaves ? crossing | int(1u << ray) : crossing;
            nearest = enters <= leaves ? least(enters, nearest) : nearest;
        }
        // Each child's place on the stack is the number of those behind it. Lane numbers break ties.
        const Ints crossed = (crossing != 0) & (node[0] <= node[3]), keys = crossed & ((bits_of(nearest) & -LANES) | LANE);
        int own_keys[LANES], own_rays[LANES];
        *(Ints*)own_keys = keys, *(Ints*)own_rays = crossing;
        const u32 children = lanes_where(crossed);
        EACH_BIT(child, children) {
            const int key = own_keys[child], index = box.index * LANES + child;
            // Reading it from memory takes longer than testing it.
            const Floats* rows = box.level ? tree.nodes + i64(tree.level_starts[box.level - 1] + index) * NODE_ROWS
                                           : tree.leaves + i64(index) * LEAF_ROWS;
            for (int row = 0; row < (box.level ? NODE_ROWS : LEAF_ROWS); row++) __builtin_prefetch(rows + row);
            stack[height + __builtin_popcount(lanes_where(keys > key))] = {
                __builtin_bit_cast(float, key & -LANES), index, box.level - 1, u32(own_rays[child])};
        }
        height += __builtin_popcount(children);
    }
}

// From the last part to the first: actors follow the background, and are cheaper ways to end a ray.
template <class Visit>
INLINE void walk(const Sweep& sweep, const Bundle& rays, const float* limits, Visit visit) {
    for (int part = sweep.tree_count - 1; part >= 0; part--) {
        const float* sphere = sweep.trees[part].sphere;
        Floats along = 0.0f, squared = 0.0f;
        EACH(k, 3) {
            const Floats offset = sphere[k] - rays.origin[k];
            along += offset * rays.direction[k], squared += offset * offset;
        }
        along = most(along, 0.0f);
        if (const u32 near = lanes_where((squared - along * along < sphere[3]) & (LANE < rays.count)))
            walk_tree(sweep, part, rays, near, limits, visit);
    }
}

// A ray's way through the parts of a scene, to the Gaussians that it meets.

// One set of Gaussians, and where it stands.
struct Tree {
    const Floats* leaves;
    const Floats* nodes;
    const float* traits;  // [slot][2]
    i64* tallies;         // [slot][TALLIES], for learning
    int levels;
    int level_starts[9];
    float frames[2][3][4];  // local_from_world at the sweep's time, and its change in a second
};

struct Sweep {
    const Tree* trees;
    const Floats* spheres;  // [group of 16 trees][4]: the centre and the squared radius that hold each
    int groups;
    const float* rays;  // [ray][7]: origin, direction and delay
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

struct Ray {
    float origin[3], direction[3], delay;
};

// Where a ray meets the sixteen Gaussians of a leaf.
struct Meetings {
    Floats range, alpha;
    Floats heading[3], speed_squared;  // the ray's direction, where each Gaussian is a unit sphere
    u32 lanes;                         // those that count
    const Floats* leaf;
    int part, first_slot;
};

// `from` and `change` are 3 x 4 transforms.
INLINE Ray carried(const Ray& ray, const float (*from)[4], const float (*change)[4], float amount) {
    Ray result = {{}, {}, ray.delay};
    EACH(i, 3) {
        result.origin[i] = from[i][3] + amount * change[i][3];
        EACH(j, 3) {
            const float factor = from[i][j] + amount * change[i][j];
            result.origin[i] += factor * ray.origin[j], result.direction[i] += factor * ray.direction[j];
        }
    }
    return result;
}

INLINE Ray ray_in_world(const Sweep& sweep, int index) {
    const Ray ray = reinterpret_cast<const Ray*>(sweep.rays)[index];
    const float place = ray.delay * sweep.poses_per_second + 4;
    const int before = most(0, least(int(place), 7));
    float change[3][4];
    EACH(i, 3) EACH(j, 4) change[i][j] = sweep.path[before + 1][i][j] - sweep.path[before][i][j];
    return carried(ray, sweep.path[before], change, place - before);
}

INLINE Meetings meet(const Ray& ray, const Floats* leaf, float near, float limit) {
    Meetings m;
    Floats offset[3], start[3], along = 0.0f, miss = 0.0f;
    EACH(k, 3) offset[k] = leaf[LEAF_MEAN + k] - ray.origin[k];
    m.speed_squared = 0.0f;
    EACH(i, 3) {
        const Floats* row = leaf + LEAF_WHITENING + 3 * i;
        start[i] = row[0] * offset[0] + row[1] * offset[1] + row[2] * offset[2];
        m.heading[i] = row[0] * ray.direction[0] + row[1] * ray.direction[1] + row[2] * ray.direction[2];
        along += start[i] * m.heading[i], m.speed_squared += m.heading[i] * m.heading[i];
    }
    m.range = along / m.speed_squared;
    EACH(i, 3) miss += (start[i] - m.range * m.heading[i]) * (start[i] - m.range * m.heading[i]);
    const Floats exponent = leaf[LEAF_LOG_OPACITY] - 0.5f * LOG2_E * miss;
    m.lanes = lanes_where((exponent > LOG_MIN_ALPHA) & (m.range > near) & (m.range < limit));
    m.alpha = power_of_two(exponent), m.leaf = leaf;
    return m;
}

// Nearer boxes come first, and `visit` may bring `limit` nearer.
template <class Visit>
INLINE void walk_tree(const Sweep& sweep, int part, const Ray& in_world, const float& limit, Visit visit) {
    const Tree& tree = sweep.trees[part];
    const Ray ray = carried(in_world, tree.frames[0], tree.frames[1], in_world.delay);
    float slope[3];
    int entry[3];
    EACH(k, 3) {
        slope[k] = 1 / (__builtin_fabsf(ray.direction[k]) > 1e-9f ? ray.direction[k] : 1e-9f);
        entry[k] = slope[k] > 0 ? k : 3 + k;
    }
    struct Box {
        float range;
        int index : 28, level : 4;
    } stack[8 * LANES];
    stack[0] = {0, 0, tree.levels - 1};
    for (int height = 1; height;) {
        const Box box = stack[--height];
        if (box.range > limit) continue;
        if (box.level < 0) {
            Meetings meetings = meet(ray, tree.leaves + i64(box.index) * LEAF_ROWS, sweep.near, limit);
            meetings.part = part, meetings.first_slot = box.index * LANES;
            if (meetings.lanes) visit(meetings);
            continue;
        }
        const Floats* node = tree.nodes + i64(tree.level_starts[box.level] + box.index) * NODE_ROWS;
        Floats enters = sweep.near, leaves = limit;
        EACH(k, 3) {
            enters = most((node[entry[k]] - ray.origin[k]) * slope[k], enters);
            leaves = least((node[3 + 2 * k - entry[k]] - ray.origin[k]) * slope[k], leaves);
        }
        // Each child's place on the stack is the number of those behind it. Lane numbers break ties.
        const Ints crossed = enters <= leaves, keys = crossed & ((bits_of(enters) & -LANES) | LANE);
        const u32 children = lanes_where(crossed);
        for (u32 left = children; left; left &= left - 1) {
            const int child = __builtin_ctz(left), key = keys[child];
            stack[height + __builtin_popcount(lanes_where(keys > key))] = {
                __builtin_bit_cast(float, key & -LANES), box.index * LANES + child, box.level - 1};
        }
        height += __builtin_popcount(children);
    }
}

// From the last part to the first: actors follow the background, and are cheaper ways to end a ray.
template <class Visit>
INLINE void walk(const Sweep& sweep, const Ray& ray, const float& limit, Visit visit) {
    for (int group = sweep.groups - 1; group >= 0; group--) {
        const Floats* sphere = sweep.spheres + 4 * group;
        Floats along = 0.0f, squared = 0.0f;
        EACH(k, 3) {
            const Floats offset = sphere[k] - ray.origin[k];
            along += offset * ray.direction[k], squared += offset * offset;
        }
        along = most(along, 0.0f);
        for (u32 near = lanes_where(squared - along * along < sphere[3]); near;) {
            const int lane = 31 - __builtin_clz(near);
            near ^= 1u << lane;
            walk_tree(sweep, group * LANES + lane, ray, limit, visit);
        }
    }
}

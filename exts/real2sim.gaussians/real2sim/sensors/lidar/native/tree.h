// A bounding volume hierarchy with sixteen children to a node, and sixteen Gaussians to a leaf.
//
// It has no pointers: the children of node i are nodes 16 i to 16 i + 15 of the level below. One vector holds
// one value of all sixteen, so a ray tests them at once.

enum { LEAF_MEAN = 0, LEAF_LOG_OPACITY = 3, LEAF_WHITENING = 4, LEAF_ROWS = 13, NODE_ROWS = 6 };
constexpr float FAR = 1e30f;
constexpr int SAMPLE = 256;
typedef float Quad __attribute__((ext_vector_type(4), aligned(4), may_alias));

// What the order of the leaves depends on.
struct Item {
    float keys[4];  // the mean, then its size: one large Gaussian would swell the box of many small ones
    float halves[4];  // of its box, and 0
    int row;
};

struct Growth {
    const float* values;  // [count][LEAF_ROWS]
    const float* halves;  // [count][3]
    int count;
    Item* items;    // [count], which ends in the order of the leaves
    float* leaves;  // [leaf][LEAF_ROWS][LANES]
    float* nodes;   // [node][NODE_ROWS][LANES]: lower corners, then upper ones
    int levels;
    int level_starts[9];  // the first node of each level from the lowest, then their number
};

// Afterwards no item before `rank` has a greater key than any from there on.
static void divide(Item* items, int count, int rank, int key) {
    for (int low = 0, high = count - 1; low < high;) {
        const float pivot = items[low + (high - low) / 2].keys[key];
        int i = low, j = high;
        while (i <= j) {
            while (items[i].keys[key] < pivot) i++;
            while (items[j].keys[key] > pivot) j--;
            if (i > j) break;
            const Item held = items[i];
            items[i++] = items[j], items[j--] = held;
        }
        if (rank <= j) high = j;
        else if (rank >= i) low = i;
        else return;
    }
}

// In proportion to the chance that a ray crosses the box round them all.
static float area_of(const Item* items, int count) {
    Quad low = FAR, high = -FAR;
    for (int i = 0; i < count; i++) {
        low = __builtin_elementwise_min(low, *(const Quad*)items[i].keys - *(const Quad*)items[i].halves);
        high = __builtin_elementwise_max(high, *(const Quad*)items[i].keys + *(const Quad*)items[i].halves);
    }
    const Quad sides = high - low;
    return sides.x * sides.y + sides.y * sides.z + sides.z * sides.x;
}

// Halves them by the key that leaves the smallest boxes, judged on a sample.
static void arrange(Item* items, int count) {
    if (count <= LANES) return;
    int half = LANES, best = 0;
    while (2 * half < count) half *= 2;
    Item sample[SAMPLE];
    const int size = least(count, SAMPLE), rank = least(int(i64(size) * half / count), size - 1);
    for (int i = 0; i < size; i++) sample[i] = items[i64(i) * count / size];
    float smallest = FAR;
    for (int key = 0; key < 4; key++) {
        divide(sample, size, rank, key);
        const float cost = rank * area_of(sample, rank) + (size - rank) * area_of(sample + rank, size - rank);
        if (cost < smallest) smallest = cost, best = key;
    }
    divide(items, count, half, best);
    arrange(items, half);
    arrange(items + half, count - half);
}

// Widens the box of one child of `node`.
INLINE void enclose(float* node, int child, int axis, float low, float high) {
    float &lower = node[axis * LANES + child], &upper = node[(3 + axis) * LANES + child];
    lower = low < lower ? low : lower, upper = high > upper ? high : upper;
}

KERNEL void grow(const Growth& tree, int task, int worker) {
    for (int row = 0; row < tree.count; row++) {
        const float *mean = tree.values + i64(row) * LEAF_ROWS, *half = tree.halves + i64(row) * 3;
        const float wider = half[0] > half[1] ? half[0] : half[1];
        tree.items[row] = {{mean[0], mean[1], mean[2], wider > half[2] ? wider : half[2]}, {half[0], half[1], half[2]}, row};
    }
    arrange(tree.items, tree.count);

    auto node_at = [&](int level, int index) {
        return tree.nodes + i64(tree.level_starts[level] + index) * NODE_ROWS * LANES;
    };
    for (int node = 0; node < tree.level_starts[tree.levels]; node++)
        EACH(k, NODE_ROWS) vector_at(node_at(0, node) + k * LANES) = k < 3 ? FAR : -FAR;
    for (int slot = 0; slot < (tree.count + LANES - 1) / LANES * LANES; slot++) {
        const int row = tree.items[least(slot, tree.count - 1)].row, leaf = slot / LANES;
        const float *values = tree.values + i64(row) * LEAF_ROWS, *half = tree.halves + i64(row) * 3;
        float* lane = tree.leaves + i64(leaf) * LEAF_ROWS * LANES + slot % LANES;
        EACH(k, LEAF_ROWS) lane[k * LANES] = values[k];
        if (slot >= tree.count) lane[LEAF_LOG_OPACITY * LANES] = -100;
        EACH(k, 3) enclose(node_at(0, leaf / LANES), leaf % LANES, k, values[k] - half[k], values[k] + half[k]);
    }
    for (int level = 1; level < tree.levels; level++)
        for (int child = 0; child < tree.level_starts[level] - tree.level_starts[level - 1]; child++) {
            const float* below = node_at(level - 1, child);
            for (int i = 0; i < 3 * LANES; i++)
                enclose(node_at(level, child / LANES), child % LANES, i / LANES, below[i], below[i + 3 * LANES]);
        }
}

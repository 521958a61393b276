// One substep of each body, on one worker each. transfer.py is the plain twin.
//
// A node is four floats, so three nodes along z fit one vector, and a stencil is nine vectors. Particles are
// sorted by cell, and a stencil stays in registers for as long as they share it.

struct Solid {
    float* state;
    const float* matter;
    const float* drive;
    float* grid;  // with room for four nodes more
    int blocks;
    int law;
    int shape[3];
    float low[3];  // where the first node is
};

// The counters only grow, and each body's substep is one task.
struct Substep {
    const Solid* solids;
    i64 posted;
    i64 taken;
    i64 done;
    int count;
    int wanted;  // whether helpers should stand by
    float cell;
    float dt;
};

typedef float Node __attribute__((ext_vector_type(4), aligned(4), may_alias));

struct Stencils {
    int corner[LANES];         // floats from the start of the grid
    float level[3][3][LANES];  // weights along x times those along y
    float up[3][LANES];
    Floats place[3];  // cells past the corner
};

INLINE void locate(const Solid& solid, const Floats* state, float cell, Stencils& s) {
    Ints node = 0;
    Floats weight[3][3];
    EACH(a, 3) {
        const Floats wanted = (state[POSITION + a] - solid.low[a]) * (1.0f / cell);
        const Floats cells = clamped(wanted, 0.5f, solid.shape[a] - 1.501f);
        const Ints first = truncated(cells - 0.5f);
        const Floats place = s.place[a] = cells - to_floats(first);
        node = node * solid.shape[a] + first;
        weight[a][0] = 0.5f * (1.5f - place) * (1.5f - place);
        weight[a][1] = 0.75f - (place - 1.0f) * (place - 1.0f);
        weight[a][2] = 0.5f * (place - 0.5f) * (place - 0.5f);
    }
    EACH(i, 3)
        EACH(j, 3) vector_at(s.level[i][j]) = weight[0][i] * weight[1][j];
    EACH(k, 3) vector_at(s.up[k]) = weight[2][k];
    *reinterpret_cast<Ints*>(s.corner) = 4 * node;
}

INLINE Floats for_each_node(const float* four) {
    const Node n = *reinterpret_cast<const Node*>(four);
    return __builtin_shufflevector(n, n, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3);
}

INLINE Floats weights_along_z(const Stencils& s, int p) {
    const Floats last = only_where(LANE < 12, s.up[2][p]);
    return LANE < 4 ? Floats(s.up[0][p]) : LANE < 8 ? Floats(s.up[1][p]) : last;
}

// For each particle: momentum and mass at its stencil's corner, then momentum's growth along x, y and z.
INLINE void momenta(const Solid& solid, int block, const Stencils& s, float cell, float dt, Floats* records) {
    const Floats* state = reinterpret_cast<const Floats*>(solid.state) + block * STATE_FIELDS;
    const Floats* matter = reinterpret_cast<const Floats*>(solid.matter) + block * MATTER_FIELDS;
    const float *drive = solid.drive, *w = drive + SWIRL;
    const float swirl[3][3] = {{0, -w[2], w[1]}, {w[2], 0, -w[0]}, {-w[1], w[0], 0}};
    const Floats mass = matter[MASS], kick = matter[REST_VOLUME] * (4.0f * dt / cell);
    Floats stress[6], rows[16] = {};
    elastic_stress(matter, state + STRAIN, stress);
    EACH(i, 3) {
        Floats velocity = drive[KEEP] * state[VELOCITY + i] + (drive[PUSH + i] - drive[DRIFT + i]);
        EACH(j, 3)
            if (i != j) velocity += swirl[i][j] * state[POSITION + j];
        rows[i] = mass * velocity;
        EACH(j, 3) {
            const Floats gradient = drive[KEEP] * state[GRADIENT + 3 * i + j] + swirl[i][j];
            rows[4 + 4 * j + i] = gradient * (mass * cell) - stress[ENTRY[i][j]] * kick;
            rows[i] -= rows[4 + 4 * j + i] * s.place[j];
        }
    }
    rows[3] = mass;
    transpose(rows, records);
}

// A sixteenth of a block. A body is larger than the second cache, and a block's rows are read out of order.
INLINE void prefetch(const Solid& solid, int block, int part) {
    EACH(row, 2) __builtin_prefetch(solid.state + (block * STATE_FIELDS + 2 * part + row) * LANES);
    __builtin_prefetch(solid.matter + block * MATTER_FIELDS * LANES + part * MATTER_FIELDS);
}

INLINE void scatter(const Solid& solid, float cell, float dt) {
    const int along_y = 4 * solid.shape[2], along_x = along_y * solid.shape[1];
    const Floats nodes_up = to_floats(LANE >> 2);
    float* const grid = solid.grid;
    for (int block = 0; block < solid.blocks; block++) {
        Stencils s;
        Floats records[LANES];
        locate(solid, reinterpret_cast<const Floats*>(solid.state) + block * STATE_FIELDS, cell, s);
        momenta(solid, block, s, cell, dt, records);
        for (int p = 0; p < LANES;) {
            const int corner = s.corner[p];
            Floats sums[3][3] = {};
            do {
                const float* record = reinterpret_cast<const float*>(records + p);
                const Floats wz = weights_along_z(s, p);
                prefetch(solid, block + 1, p);
                const Floats per_x = wz * for_each_node(record + 4), per_y = wz * for_each_node(record + 8);
                Floats row = wz * (for_each_node(record) + nodes_up * for_each_node(record + 12));
                EACH(j, 3) {
                    Floats node = row;
                    EACH(i, 3) sums[i][j] += node * s.level[i][j][p], node += per_x;
                    row += per_y;
                }
            } while (++p < LANES && s.corner[p] == corner);
            EACH(i, 3)
                EACH(j, 3) vector_at(grid + corner + i * along_x + j * along_y) += sums[i][j];
        }
    }
}

INLINE void to_velocities(float* grid, int floats) {
    for (int at = 0; at < floats; at += LANES) {
        const Floats n = vector_at(grid + at);
        const Floats mass =
            __builtin_shufflevector(n, n, 3, 3, 3, 3, 7, 7, 7, 7, 11, 11, 11, 11, 15, 15, 15, 15);
        vector_at(grid + at) = only_where(mass > 1e-12f, n / most(mass, 1e-12f));
    }
}

// The sums of neighbouring nodes: two from `a`, then two from `b`.
INLINE Floats node_sums(Floats a, Floats b) {
    return __builtin_shufflevector(a, b, 0, 1, 2, 3, 8, 9, 10, 11, 16, 17, 18, 19, 24, 25, 26, 27) +
           __builtin_shufflevector(a, b, 4, 5, 6, 7, 12, 13, 14, 15, 20, 21, 22, 23, 28, 29, 30, 31);
}

// For each particle: the mean velocity of its stencil, then that one's moments along x, y and z.
INLINE void sample(const Solid& solid, int block, const Stencils& s, Floats* records) {
    const int along_y = 4 * solid.shape[2], along_x = along_y * solid.shape[1];
    const Floats nodes_up = to_floats(LANE >> 2);
    const float* const grid = solid.grid;
    for (int p = 0; p < LANES;) {
        const int corner = s.corner[p];
        Floats nodes[3][3];
        EACH(i, 3)
            EACH(j, 3) nodes[i][j] = vector_at(grid + corner + i * along_x + j * along_y);
        do {
            prefetch(solid, block + 1, p);
            Floats rows[3], columns[3];
            EACH(i, 3)
                EACH(j, 3) {
                    const Floats share = nodes[i][j] * s.level[i][j][p];
                    rows[i] = j ? rows[i] + share : share;
                    columns[j] = i ? columns[j] + share : share;
                }
            const Floats wz = weights_along_z(s, p), mean = (rows[0] + rows[1] + rows[2]) * wz;
            const Floats by_x = (rows[1] + 2.0f * rows[2]) * wz, by_y = (columns[1] + 2.0f * columns[2]) * wz;
            records[p] = node_sums(node_sums(mean, by_x), node_sums(by_y, mean * nodes_up));
        } while (++p < LANES && s.corner[p] == corner);
    }
}

INLINE void gather(const Solid& solid, float cell, float dt) {
    for (int block = 0; block < solid.blocks; block++) {
        Floats* state = reinterpret_cast<Floats*>(solid.state) + block * STATE_FIELDS;
        Stencils s;
        Floats records[LANES];
        locate(solid, state, cell, s);
        sample(solid, block, s, records);
        transpose(records, records);
        EACH(i, 3) {
            state[POSITION + i] += records[i] * dt;
            state[VELOCITY + i] = records[i] + solid.drive[DRIFT + i];
            EACH(j, 3) {
                state[GRADIENT + 3 * i + j] =
                    (records[4 + 4 * j + i] - records[i] * s.place[j]) * (4.0f / cell);
            }
        }
        deform(solid.law, reinterpret_cast<const Floats*>(solid.matter) + block * MATTER_FIELDS, state, dt);
    }
}

static __attribute__((noinline, min_vector_width(512))) void step_solid(const Solid solid, float cell,
                                                                        float dt) {
    const int floats = 4 * (solid.shape[0] * solid.shape[1] * solid.shape[2] + 1);
    for (int at = 0; at < floats; at += LANES) vector_at(solid.grid + at) = 0.0f;
    scatter(solid, cell, dt);
    to_velocities(solid.grid, floats);
    gather(solid, cell, dt);
}

INLINE void take_a_task(Substep& step) {
    i64 task = __atomic_load_n(&step.taken, __ATOMIC_RELAXED);
    const i64 posted = __atomic_load_n(&step.posted, __ATOMIC_ACQUIRE);
    if (task >= posted) return relax();
    if (!__atomic_compare_exchange_n(&step.taken, &task, task + 1, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        return;
    step_solid(step.solids[step.count - (posted - task)], step.cell, step.dt);
    __atomic_fetch_add(&step.done, 1, __ATOMIC_RELEASE);
}

KERNEL void substep(const Substep& shared, int task, int worker) {
    Substep& step = const_cast<Substep&>(shared);
    const i64 posted = __atomic_add_fetch(&step.posted, step.count, __ATOMIC_RELEASE);
    while (__atomic_load_n(&step.done, __ATOMIC_ACQUIRE) < posted) take_a_task(step);
}

// Waking a thread takes a good part of a substep, so helpers stay awake for a run of them.
KERNEL void stand_by(const Substep& shared, int task, int worker) {
    Substep& step = const_cast<Substep&>(shared);
    while (__atomic_load_n(&step.wanted, __ATOMIC_RELAXED)) take_a_task(step);
}

// What the stages hand to each other.
//
// Projection turns blocks of 16 Gaussians into splats on the screen. Binning lists the splats of each tile
// of 32 x 32 pixels. One worker then sorts and blends a whole tile inside its first-level cache, a patch of
// 4 x 4 pixels at a time, so that a splat's coverage of a tile is one 64-bit mask. Every sum runs in an
// order that the input fixes, which makes results the same on any number of threads.

constexpr int PATCH = 4;
constexpr int PATCHES_ACROSS = TILE / PATCH;
constexpr int PATCHES = PATCHES_ACROSS * PATCHES_ACROSS;
constexpr int SKY_NODES_ACROSS = TILE / SKY_SPACING + 1;
static_assert(PATCHES == 64 && SKY_SPACING == 2 * PATCH && MAX_WAVES == 16 && DRIFT_TERMS == 4);

// The planes of a float image: colour over the sky, the weighted sum of depths, and alpha.
enum { DEPTH_PLANE = 3, ALPHA_PLANE = 4 };

// One table of Gaussians, and how it is seen in this frame.
struct Part {
    Floats* table;
    float* bounds;  // see block_bounds in table.py, or null
    int channels;
    int degree;
    int waves;
    int actor;  // index into Raster::instances; 0 is the background, and -1 a shadow
    float camera_from_local[3][4];
    float eye[3];  // the camera's position in the local frame
    float wave_weights[16];
    float dilation;
    float drift[4][3][4];
};

// A run of one part's blocks: the task of every per-Gaussian stage.
struct Chunk {
    int part;
    int first_block;  // within the part's table
    int blocks;
    int first_frame_block;  // among the blocks of all parts
};

// A projected Gaussian, in one cache line. At a pixel that lies (dx, dy) from its centre, with
// u = u_per_x * dx + u_per_y * dy and v = v_per_y * dy, its alpha is 2^(log_opacity - u² - v²).
struct Splat {
    float x;
    float y;
    float u_per_x;
    float u_per_y;
    float v_per_y;
    float log_opacity;
    float features[4];  // red, green, blue, depth
    float x_per_u;
    float rightmost_dy;  // where its outline reaches furthest right
    int actor;
    int unused[3];
};

// The tiles that a block's splats may touch. Bounds are inclusive.
struct Footprints {
    u16 left[16];
    u16 right[16];
    u16 top[16];
    u16 bottom[16];
    u32 depth_bits[16];
};

// A splat in a tile's list. Pairs of splat and tile are numbered in the order of the splats.
struct Entry {
    u32 depth_bits;
    int splat;
    int pair;
};

// A splat that a tile blends, and the patches that it blends into.
struct Draw {
    u64 patches;
    int splat;
    int pair;
};

// A sample of the sky, and the four texels that it was mixed from.
struct SkyNode {
    float colour[3];
    int texels[4];
    float weights[4];
};

struct Raster {
    int width;
    int height;
    float fx;
    float fy;
    float cx;
    float cy;
    int plain;  // a pinhole without distortion or readout, which needs none of the next eight
    int angular;
    int rolls;
    float lens_terms[8];
    float lens_limit;
    float limit_sine;
    float limit_cosine;
    float share_per_slope[2];  // the share of the readout at which a slope is read
    float share_on_axis;
    int tiles_across;
    int tiles_down;

    Part* parts;
    Chunk* chunks;
    int chunk_count;

    float* sky;  // [sky_height][sky_width][3]
    int sky_width;
    int sky_height;
    float sky_from_camera[3][3];
    Floats* sky_rays;  // [row of nodes][3][vectors across], in the camera's frame
    SkyNode* sky_nodes;

    // Projection writes these, for each block.
    u16* visible;  // a bit for each lane
    Splat* splats;
    Footprints* footprints;

    // Binning writes these.
    int* cursors;      // [chunk][tiles_down + 1][tiles_across + 1]: counts, then where its entries go
    i64* tile_starts;  // [tile + 1]
    i64* chunk_pairs;  // [chunk]: counts, then each chunk's first pair
    Entry* entries;

    // Blending sorts with these. Each worker has `longest_list` elements of the first, and twice that of the
    // other.
    int longest_list;
    Draw* unsorted;
    u64* sort_keys;

    // The picture. Labels are optional.
    float gain[3];
    float bias[3];
    u8* rgb;
    float* alpha;
    float* depth;
    u16* instance;
    u16* instances;  // the number of each actor
    int actor_count;
    Floats* actor_weights;  // [worker][actor][patch]
    u8* actors_seen;        // [worker][actor]

    // A viewport's picture is this instead.
    u8* rgba;
    float* occluder;  // [occluder_height][occluder_width], or null
    int occluder_width;
    int occluder_height;
    int has_sky;
    u16* kept_visible;  // as `visible` and `footprints`, before they are cut to the window
    Footprints* kept_footprints;
    int* changed_chunks;
    int* changed_bounds;  // [changed chunk][4], or null
    int window[4];        // the tiles to draw: left, top, right and bottom, inclusive

    // A pass that will be differentiated writes these instead.
    float* planes;     // [PLANES][tiles_down * TILE][tiles_across * TILE]
    Draw* draws;       // each tile's, front to back, from its tile_start
    int* draw_counts;  // [tile]
    int* block_pairs;  // [block][2]: its first pair, and one past its last
    u8* pair_lanes;    // [pair]
    int* pair_rows;    // [pair]: its row of draw_gradients; row 0 stays zero, for pairs never drawn

    // The backward pass.
    float* plane_gradients;
    Floats* draw_gradients;
    float* sky_node_gradients;  // [tile][SKY_NODES_ACROSS][SKY_NODES_ACROSS][3]
    float* sky_gradient;
    Floats* pose_gradients;  // [chunk]: 12 lanes for camera_from_local, then 3 for the eye
    float* gradients;        // each part's, shaped like its table, one after another
    i64* gradient_starts;    // [part]
};

INLINE int plane_stride(const Raster& raster) { return raster.tiles_across * TILE; }
INLINE i64 plane_size(const Raster& raster) { return i64(plane_stride(raster)) * raster.tiles_down * TILE; }
INLINE int sky_node_stride(const Raster& raster) { return raster.tiles_across * (SKY_NODES_ACROSS - 1) + 1; }

INLINE int* chunk_cursors(const Raster& raster, int chunk) {
    return raster.cursors + i64(chunk) * (raster.tiles_down + 1) * (raster.tiles_across + 1);
}

// Backward stage 2: from the gradients of a block's draws to those of its Gaussians and of its part's pose.

constexpr int MAX_CHANNELS = FIRST_COLOUR + 3 * (16 + MAX_WAVES);
constexpr int POSE_VALUES = 15;

struct BlockGradient {
    Ints visible;
    Floats pull[2];  // on the centre, per pixel, with no cancelling between pixels
    Floats weight;   // the pixels' worth that it shows
    Floats turn[3];  // the gradient of a small rotation about each of the Gaussian's own axes
    Floats channels[MAX_CHANNELS];
};

// Sums each Gaussian's draws. Afterwards sums[k] holds lane k of those sums, for all 16 Gaussians.
INLINE void gather_draws(const Raster& raster, int index, int last_pair, Floats* sums) {
    EACH(lane, LANES) sums[lane] = 0.0f;
    const Floats* gradients = raster.draw_gradients;
    const int* rows = raster.pair_rows;
    const u8* lanes = raster.pair_lanes;
    for (int pair = raster.block_pairs[2 * index], end = raster.block_pairs[2 * index + 1]; pair < end;
         pair++) {
        __builtin_prefetch(gradients + rows[least(pair + 32, last_pair)]);
        sums[lanes[pair]] += gradients[rows[pair]];
    }
    transpose(sums, sums);
}

// The gradient of Geometry::axes, through the covariance on the screen.
INLINE void axes_backward(const Geometry& g, const Floats* sums, Floats (*d_axes)[3]) {
    EACH(k, 3) {
        const Floats u = g.u_per_x * g.axes[0][k] + g.u_per_y * g.axes[1][k], v = g.v_per_y * g.axes[1][k];
        const Floats du = 4 * LN_2 * LN_2 * (sums[SUM_UU] * u + sums[SUM_UV] * v);
        const Floats dv = 4 * LN_2 * LN_2 * (sums[SUM_UV] * u + sums[SUM_VV] * v);
        d_axes[0][k] = g.u_per_x * du;
        d_axes[1][k] = g.u_per_y * du + g.v_per_y * dv;
    }
}

// Adds what the filter's dimming gives. `d_log_opacity` is the gradient of the dimmed opacity's logarithm.
INLINE void dimming_backward(const Part& part, const Geometry& g, Floats d_log_opacity, Floats (*d_axes)[3]) {
    const Floats own = d_log_opacity / g.own_determinant, filtered = d_log_opacity / g.determinant;
    const Floats by_area = own - filtered, by_length = part.dilation * own - BLUR * filtered;
    EACH(k, 3) {
        const int next = (k + 1) % 3, last = (k + 2) % 3;
        EACH(i, 2) {
            const Floats turned = g.areas[k] * g.axes[1 - i][next] - g.areas[last] * g.axes[1 - i][last];
            d_axes[i][k] += (i ? -by_area : by_area) * turned + by_length * g.axes[i][k];
        }
    }
}

// Fills the quaternion's gradient from `turn`.
INLINE void turn_backward(const Geometry& g, BlockGradient& d) {
    const Floats w = g.quaternion[0], *v = g.quaternion + 1, scale = 2.0f * g.inverse_length;
    d.channels[ROTATION] = -scale * dot(v, d.turn);
    EACH(i, 3) {
        const int j = (i + 1) % 3, k = (i + 2) % 3;
        d.channels[ROTATION + 1 + i] = scale * (w * d.turn[i] + v[j] * d.turn[k] - v[k] * d.turn[j]);
    }
}

// Fills all of `d` but the quaternion's channels, and adds to `d_pose`.
INLINE void block_backward(const Raster& raster, const Part& part, const Floats* block, const Geometry& g,
                           const Floats* sums, BlockGradient& d, Floats* d_pose) {
    d.channels[OPACITY_LOGIT] = only_where(g.own_opacity < MAX_ALPHA, sums[SUM_1] * (1.0f - g.own_opacity));
    d.weight = sums[SUM_WEIGHT];
    d.pull[0] = 2 * LN_2 * g.u_per_x * sums[PULL_X];
    d.pull[1] = 2 * LN_2 * sums[PULL_Y];

    Floats d_axes[2][3], d_unit_axes[2][3], unit_axes[2][3];
    axes_backward(g, sums, d_axes);
    if (part.dilation < BLUR) dimming_backward(part, g, sums[SUM_1], d_axes);
    EACH(k, 3) {
        d.channels[LOG_SCALE + k] = d_axes[0][k] * g.axes[0][k] + d_axes[1][k] * g.axes[1][k];
        const Floats column[3] = {g.rotation[0][k], g.rotation[1][k], g.rotation[2][k]};
        EACH(i, 2) {
            d_unit_axes[i][k] = d_axes[i][k] * g.scale[k];
            unit_axes[i][k] = dot(g.screen_from_local[i], column);
        }
    }
    EACH(a, 3) {
        const int b = (a + 1) % 3, c = (a + 2) % 3;
        d.turn[a] = 0.0f;
        EACH(i, 2) d.turn[a] += unit_axes[i][c] * d_unit_axes[i][b] - unit_axes[i][b] * d_unit_axes[i][c];
    }

    const float focal[2] = {raster.fx, raster.fy};
    const Floats d_centre[2] = {2 * LN_2 * g.u_per_x * sums[SUM_U],
                                2 * LN_2 * (g.u_per_y * sums[SUM_U] + g.v_per_y * sums[SUM_V])};
    Floats d_position[3] = {};   // in the camera's frame
    Floats d_linear[3][3] = {};  // of camera_from_local
    Floats d_screen_from_local[2][3], d_depth = sums[SUM_FEATURES + 3];
    EACH(i, 2) {
        EACH(j, 3) d_screen_from_local[i][j] = dot(d_unit_axes[i], g.rotation[j]);
        d_depth -= dot(d_screen_from_local[i], g.screen_from_local[i]) * g.inverse_depth;
    }
    if (raster.plain) {
        d_position[2] = d_depth;
        EACH(i, 2) {
            Floats d_bounded_slope = 0.0f;
            EACH(j, 3) {
                d_linear[i][j] = d_screen_from_local[i][j] * focal[i] * g.inverse_depth;
                d_linear[2][j] -= d_linear[i][j] * g.bounded_slope[i];
                d_bounded_slope -= d_linear[i][j] * part.camera_from_local[2][j];
            }
            const Floats d_slope =
                focal[i] * d_centre[i] + only_where(g.slope[i] == g.bounded_slope[i], d_bounded_slope);
            d_position[i] = d_slope * g.inverse_depth;
            d_position[2] -= d_position[i] * g.slope[i];
        }
    } else {
        EACH(a, 3) {
            d_position[a] = d_depth * g.sighted.outward[a];
            EACH(i, 2) {
                const Floats tangent = focal[i] * g.sighted.tangent[i][a];
                d_position[a] += tangent * d_centre[i];
                EACH(j, 3) d_linear[a][j] += tangent * d_screen_from_local[i][j];
            }
        }
    }

    Shading shading;
    shade(part, block, shading);
    Floats d_colour[3], d_offset[3];
    EACH(c, 3) d_colour[c] = only_where(shading.colour[c] > 0.0f, sums[SUM_FEATURES + c]);
    shade_backward(part, block, shading, d_colour, d.channels, d_offset);

    EACH(j, 3) {
        d.channels[MEAN + j] = d_offset[j];
        EACH(i, 3) {
            d.channels[MEAN + j] += part.camera_from_local[i][j] * d_position[i];
            d_pose[4 * i + j] += only_where(d.visible, d_linear[i][j] + d_position[i] * block[MEAN + j]);
        }
        d_pose[4 * j + 3] += only_where(d.visible, d_position[j]);
        d_pose[12 + j] -= only_where(d.visible, d_offset[j]);
    }
}

// Calls use(block's index in its table, geometry, gradient) for each of a chunk's blocks that is in view.
// `use` finishes the gradient with turn_backward, and must ignore the lanes that are not visible.
// Before that, penalise(geometry, sums) may add a loss on the splats themselves to the sums of their draws.
template <class Penalise, class Use>
INLINE void chunk_backward(const Raster& raster, int task, Penalise penalise, Use use) {
    const Chunk chunk = raster.chunks[task];
    const Part part = raster.parts[chunk.part];
    const int last_pair = raster.block_pairs[2 * (chunk.first_frame_block + chunk.blocks) - 1] - 1;
    Floats d_pose[POSE_VALUES] = {};
    for (int b = 0; b < chunk.blocks; b++) {
        const int index = chunk.first_frame_block + b;
        if (!raster.visible[index]) continue;
        const Floats* block = part.table + i64(chunk.first_block + b) * part.channels;
        alignas(64) Floats sums[LANES];
        gather_draws(raster, index, last_pair, sums);
        Geometry geometry;
        place(raster, part, block, geometry);
        shape(part, block, geometry);
        penalise(geometry, sums);
        alignas(64) BlockGradient gradient;
        gradient.visible = (Ints(raster.visible[index]) & (1 << LANE)) != 0;
        block_backward(raster, part, block, geometry, sums, gradient, d_pose);
        use(chunk.first_block + b, geometry, gradient);
    }
    raster.pose_gradients[task] = row_sums<POSE_VALUES>(d_pose);
}

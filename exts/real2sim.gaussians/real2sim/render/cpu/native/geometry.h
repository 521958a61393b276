// A block of Gaussians as one camera sees it (EWA splatting). Both passes compute this afresh.

// Makes 2^-(u² + v²) the Gaussian exp(-d² / 2).
constexpr float WHITENING = 0.8493218003f;

struct Geometry {
    Floats depth, inverse_depth;
    Floats slope[2];          // x / z and y / z
    Floats bounded_slope[2];  // kept near the image, where the projection's tangent is a fair stand-in
    Floats screen_from_local[2][3];
    Floats quaternion[4], inverse_length;
    Floats rotation[3][3];
    Floats scale[3];
    Floats axes[2][3];  // the scaled principal axes, in pixels
    Floats variance_x, variance_y, covariance;
    Floats u_per_x, u_per_y, v_per_y;
    Floats areas[3], own_determinant, determinant;  // of the covariance, before and after the filter
    Floats own_opacity, opacity;                    // likewise
    Sighted sighted;                                // unless the lens is plain
};

INLINE Floats camera_coordinate(const Part& part, const Floats* block, int axis) {
    const float* row = part.camera_from_local[axis];
    return row[0] * block[MEAN] + row[1] * block[MEAN + 1] + row[2] * block[MEAN + 2] + row[3];
}

INLINE void find_rotation(const Floats* quaternion, Geometry& g) {
    Floats squares = dot(quaternion + 1, quaternion + 1) + quaternion[0] * quaternion[0];
    g.inverse_length = 1.0f / root(most(squares, 1e-24f));
    EACH(i, 4) g.quaternion[i] = quaternion[i] * g.inverse_length;
    const Floats w = g.quaternion[0], *v = g.quaternion + 1;
    EACH(i, 3) {
        int j = (i + 1) % 3, k = (i + 2) % 3;
        g.rotation[i][i] = 1.0f - 2.0f * (v[j] * v[j] + v[k] * v[k]);
        g.rotation[i][j] = 2.0f * (v[i] * v[j] - w * v[k]);
        g.rotation[j][i] = 2.0f * (v[i] * v[j] + w * v[k]);
    }
}

// Sets the depth, the slopes and screen_from_local.
INLINE void place(const Raster& raster, const Part& part, const Floats* block, Geometry& g) {
    const float focal[2] = {raster.fx, raster.fy}, centre[2] = {raster.cx, raster.cy};
    const float size[2] = {float(raster.width), float(raster.height)};
    const auto& pose = part.camera_from_local;
    Floats position[3];
    EACH(k, 3) position[k] = camera_coordinate(part, block, k);
    if (raster.plain) {
        g.depth = position[2], g.inverse_depth = 1.0f / most(g.depth, NEAR_PLANE);
        EACH(i, 2) {
            g.slope[i] = position[i] * g.inverse_depth;
            float low = (-TANGENT_MARGIN * size[i] - centre[i]) / focal[i];
            float high = ((1 + TANGENT_MARGIN) * size[i] - centre[i]) / focal[i];
            g.bounded_slope[i] = clamped(g.slope[i], low, high);
            EACH(j, 3)
                g.screen_from_local[i][j] = focal[i] * g.inverse_depth * (pose[i][j] - g.bounded_slope[i] * pose[2][j]);
        }
        return;
    }
    // Through copies, so that the plain path's values can stay in registers.
    const Floats copy[3] = {position[0], position[1], position[2]};
    Sighted sighted;
    sight(raster, part, copy, sighted);
    g.sighted = sighted;
    g.depth = sighted.depth, g.inverse_depth = 1.0f / most(g.depth, NEAR_PLANE);
    EACH(i, 2) {
        const Floats* t = sighted.tangent[i];
        g.slope[i] = sighted.slope[i];
        EACH(j, 3) g.screen_from_local[i][j] = focal[i] * (t[0] * pose[0][j] + t[1] * pose[1][j] + t[2] * pose[2][j]);
    }
}

// Sets the rest, after `place`.
INLINE void shape(const Part& part, const Floats* block, Geometry& g) {
    find_rotation(block + ROTATION, g);
    EACH(k, 3) g.scale[k] = exponential(block[LOG_SCALE + k]);
    EACH(i, 2) EACH(k, 3) {
        const Floats* row = g.screen_from_local[i];
        g.axes[i][k] = (row[0] * g.rotation[0][k] + row[1] * g.rotation[1][k] + row[2] * g.rotation[2][k]) * g.scale[k];
    }

    const float blur = part.dilation > BLUR ? part.dilation : BLUR;
    const Floats xx = dot(g.axes[0], g.axes[0]), yy = dot(g.axes[1], g.axes[1]);
    g.variance_x = xx + blur, g.variance_y = yy + blur, g.covariance = dot(g.axes[0], g.axes[1]);
    // As a sum of squares, because xx * yy - covariance² cancels to noise on long thin splats.
    EACH(k, 3) g.areas[k] = g.axes[0][k] * g.axes[1][(k + 1) % 3] - g.axes[1][k] * g.axes[0][(k + 1) % 3];
    g.determinant = dot(g.areas, g.areas) + blur * (xx + yy + blur);
    g.own_determinant = dot(g.areas, g.areas) + part.dilation * (xx + yy + part.dilation);
    g.opacity = g.own_opacity = least(1.0f / (1.0f + exponential(-block[OPACITY_LOGIT])), MAX_ALPHA);
    if (part.dilation < BLUR) g.opacity *= root(g.own_determinant / g.determinant);

    Floats inverse_variance_y = 1.0f / g.variance_y;
    g.u_per_x = WHITENING * root(g.variance_y / g.determinant);
    g.u_per_y = -g.u_per_x * g.covariance * inverse_variance_y;
    g.v_per_y = WHITENING * root(inverse_variance_y);
}

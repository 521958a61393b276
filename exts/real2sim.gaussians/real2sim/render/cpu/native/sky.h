// Stage 3: sample the sky at a row of nodes, one every SKY_SPACING pixels.

KERNEL void sample_sky(const Raster& raster, int row, int worker) {
    const int stride = sky_node_stride(raster), width = raster.sky_width, height = raster.sky_height;
    const int vectors = (stride + LANES - 1) / LANES;
    for (int first = 0; first < stride; first += LANES) {
        const Floats* seen = raster.sky_rays + 3 * row * vectors + first / LANES;
        Floats ray[3];
        EACH(i, 3) {
            const float* axis = raster.sky_from_camera[i];
            ray[i] = axis[0] * seen[0] + axis[1] * seen[vectors] + axis[2] * seen[2 * vectors];
        }
        // In texels, plus one so that truncation rounds down.
        const Floats u = (0.5f - 0.5f * half_turns(ray[1], ray[0])) * float(width) + 0.5f;
        const Floats v = half_turns(root(ray[0] * ray[0] + ray[1] * ray[1]), ray[2]) * float(height) + 0.5f;
        const Ints column = truncated(clamped(u, 0.0f, float(width)));
        const Ints line = truncated(clamped(v, 0.0f, float(height)));
        for (int lane = 0; lane < least(LANES, stride - first); lane++) {
            const int columns[2] = {column[lane] ? column[lane] - 1 : width - 1,
                                    column[lane] < width ? column[lane] : 0};
            const int lines[2] = {most(line[lane] - 1, 0), least(line[lane], height - 1)};
            const float right = u[lane] - column[lane], lower = v[lane] - line[lane];
            SkyNode node = {};
            EACH(k, 4) {
                node.texels[k] = lines[k / 2] * width + columns[k % 2];
                node.weights[k] = (k % 2 ? right : 1 - right) * (k / 2 ? lower : 1 - lower);
                EACH(c, 3) node.colour[c] += node.weights[k] * raster.sky[i64(node.texels[k]) * 3 + c];
            }
            raster.sky_nodes[row * stride + first + lane] = node;
        }
    }
}

// Attention kernels in which a block keeps a tile of queries and streams their keys past it with a running softmax.
// The grid is tiles, key/value heads, and splits of the keys.

// Queries `first..end` of the run that starts at `row` and `position`, and that run's views.
struct Tile {
  int row, position, first, end, view, view_end;
};

DEVICE Queries queries_of(const Attention& a, Tile tile) {
  return {tile.row, tile.position, tile.first, tile.end, (int)blockIdx.y * a.group(), a.group()};
}

// At most STEP keys of one view; none once the walk has ended.
struct Chunk {
  int store, slot, count, position, turn;
};

// Goes through the keys that any query of a tile sees. Splits take its chunks in turn.
struct Walk {
  int view, view_end, lowest, highest, key = 0, end = 0, skip = blockIdx.z;

  DEVICE Walk(const Attention& a, Tile tile)
      : view(tile.view - 1), view_end(tile.view_end), lowest(tile.position + tile.first / a.group()),
        highest(tile.position + (tile.end - 1) / a.group()) {}

  DEVICE Chunk next(const Attention& a) {
    do {
      for (key += STEP; key >= end;) {
        if (++view >= view_end) return {};
        key = max(0, lowest - a.views[view].position + 1 - a.window);
        end = min(a.views[view].len, highest - a.views[view].position + 1);
      }
    } while (skip-- > 0);
    skip = gridDim.z - 1;
    View seen = a.views[view];
    return {seen.store, seen.slot + key, min(STEP, end - key), seen.position + key, seen.turn};
  }

  DEVICE bool sees_all(const Attention& a, Chunk chunk) const {
    return chunk.count == STEP && chunk.position + STEP - 1 <= lowest && highest - chunk.position < a.window;
  }
};

DEVICE void fetch_keys(bf16* tile, const Attention& a, Chunk chunk) {
  if (chunk.count) fetch<STEP>(tile, a.plane(chunk.store, blockIdx.y, chunk.slot), chunk.count);
}

DEVICE void fetch_values(bf16* tile, const Attention& a, Chunk chunk) {
  fetch<STEP>(tile, a.plane(chunk.store, a.shared_heads + blockIdx.y, chunk.slot), chunk.count);
}

template <int M> DEVICE void mask(float (&scores)[M][STEP / 8][4], const Attention& a, Queries queries, Chunk chunk) {
  UNROLL for (int m = 0; m < M; m++) UNROLL for (int i = 0; i < 4; i++) {
    int position = queries.position(line_of(M, m, i));
    UNROLL for (int part = 0; part < STEP / 8; part++) {
      int key = column_of(part, i);
      bool seen = (key < chunk.count) & a.sees(position, chunk.position + key);
      scores[m][part][i] = seen ? scores[m][part][i] : MINUS_INFINITY;
    }
  }
}

// Writes the queries' `log_sums`, and if MIX their weighted values. Values arrive while scores are computed, and the
// next keys while values are mixed.
template <int M, bool MIX> DEVICE void stream_keys(const Attention& a, Tile tile, const Matrix& out) {
  bf16 *kept = (bf16*)shared_memory(), *keys = kept + M * TILE * PITCH, *values = keys + STEP * PITCH;
  Queries queries = queries_of(a, tile);
  bool busy = queries.has(warp() * M * 16);
  // Peaks start finite, so that a line that has seen no key yet never subtracts infinity from itself.
  float mixed[M][WIDTH / 8][4] = {}, sums[M][2] = {}, peaks[M][2];
  UNROLL for (int m = 0; m < M; m++) peaks[m][0] = peaks[m][1] = -1e30f;

  Walk walk(a, tile);
  Chunk chunk = walk.next(a);
  fetch_keys(keys, a, chunk);
  for (int turn = NOT_MOVED - 1; chunk.count;) {
    if (chunk.turn != turn) stage<M * TILE, false>(kept, a, a.queries, queries, turn = chunk.turn);
    await_copies();
    __syncthreads();
    if (MIX) fetch_values(values, a, chunk);
    float scores[M][STEP / 8][4] = {};
    if (busy) add_products(scores, kept, keys);
    if (busy && !walk.sees_all(a, chunk)) mask(scores, a, queries, chunk);
    await_copies();
    __syncthreads();
    chunk = walk.next(a);
    fetch_keys(keys, a, chunk);
    if (!busy) continue;

    UNROLL for (int m = 0; m < M; m++) UNROLL for (int lower = 0; lower < 2; lower++) {
      float peak = MINUS_INFINITY;
      UNROLL for (int part = 0; part < STEP / 8; part++) {
        peak = fmaxf(peak, fmaxf(scores[m][part][2 * lower], scores[m][part][2 * lower + 1]));
      }
      peak = fmaxf(peaks[m][lower], across_lanes<4>(peak, Most()) * a.log2_scale());
      float fade = quick_exp2(peaks[m][lower] - peak);
      peaks[m][lower] = peak;
      sums[m][lower] *= fade;
      UNROLL for (int i = 2 * lower; i < 2 * lower + 2; i++) {
        UNROLL for (int part = 0; part < STEP / 8; part++) {
          sums[m][lower] += scores[m][part][i] = quick_exp2(scores[m][part][i] * a.log2_scale() - peak);
        }
        UNROLL for (int part = 0; part < WIDTH / 8; part++) mixed[m][part][i] *= fade;
      }
    }
    if (MIX) add_weighted(mixed, scores, values);
  }

  queries.first_row += blockIdx.z * a.queries.rows;
  UNROLL for (int m = 0; m < M; m++) UNROLL for (int lower = 0; lower < 2; lower++) {
    float sum = across_lanes<4>(sums[m][lower], Sum());
    int line = line_of(M, m, 2 * lower);
    if (!queries.has(line)) continue;
    if (lane() % 4 == 0) a.log_sums[queries.index(line, a.heads)] = peaks[m][lower] + log2f(sum);
    if (MIX) save_line(out, queries.row(line), queries.head(line), a.dim, mixed[m], lower, sum == 0 ? 0 : 1 / sum);
  }
}

KERNEL attend(Attention a, const Tile* tiles, Matrix out) { stream_keys<BANDS, true>(a, tiles[blockIdx.x], out); }

// The read-out and the gradient begin with this, and then compute any weight from its score alone.
KERNEL survey(Attention a, const Tile* tiles) { stream_keys<1, false>(a, tiles[blockIdx.x], Matrix()); }

// Also writes `means`, `[row, head]`: a softmax passes on only what differs from its output times that one's gradient.
KERNEL query_gradient(Attention a, const Tile* tiles, Matrix mixed, Matrix gradient, float* means, Matrix out) {
  bf16 *kept = (bf16*)shared_memory(), *slopes = kept + TILE * PITCH;
  bf16 *keys = slopes + TILE * PITCH, *values = keys + STEP * PITCH;
  Tile tile = tiles[blockIdx.x];
  Queries queries = queries_of(a, tile);
  stage<TILE>(kept, a, a.queries, queries, NOT_MOVED);
  stage<TILE>(slopes, a, gradient, queries, NOT_MOVED);
  __syncthreads();

  float sums[1][WIDTH / 8][4] = {}, mean[2] = {}, log_sum[2] = {};
  UNROLL for (int lower = 0; lower < 2; lower++) {
    int line = line_of(1, 0, 2 * lower), row = queries.row(line), first = queries.head(line) * a.dim;
    for (int col = lane() % 4; col < a.dim && queries.has(line); col += 4) {
      mean[lower] += low_half(slopes[line * PITCH + col]) * load(mixed, row, first + col);
    }
    mean[lower] = across_lanes<4>(mean[lower], Sum());
    if (!queries.has(line)) continue;
    log_sum[lower] = a.log_sums[queries.index(line, a.heads)];
    if (lane() % 4 == 0) means[queries.index(line, a.heads)] = mean[lower];
  }

  Walk walk(a, tile);
  for (Chunk chunk = walk.next(a); chunk.count; chunk = walk.next(a)) {
    fetch_keys(keys, a, chunk);
    fetch_values(values, a, chunk);
    await_copies();
    __syncthreads();
    float scores[1][STEP / 8][4] = {}, by_weights[1][STEP / 8][4] = {};
    add_products(scores, kept, keys);
    add_products(by_weights, slopes, values);
    if (!walk.sees_all(a, chunk)) mask(scores, a, queries, chunk);
    UNROLL for (int part = 0; part < STEP / 8; part++) UNROLL for (int i = 0; i < 4; i++) {
      float weight = quick_exp2(scores[0][part][i] * a.log2_scale() - log_sum[i / 2]);
      scores[0][part][i] = weight * (by_weights[0][part][i] - mean[i / 2]);
    }
    add_weighted(sums, scores, keys);
    __syncthreads();
  }
  UNROLL for (int lower = 0; lower < 2; lower++) {
    int line = line_of(1, 0, 2 * lower);
    if (queries.has(line)) save_line(out, queries.row(line), queries.head(line), a.dim, sums[0], lower, a.scale);
  }
}

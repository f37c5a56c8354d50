// Attention kernels in which a block keeps a tile of keys and streams their queries past it. All that a key receives
// is added in a fixed order, so there are no atomics and a run can be repeated to the bit.

// Some rows of a run, and the part of one of its views that lies in the tile. `column` is that part's in the read-out.
struct Visit {
  int row, rows, position, column;
  View view;
};

struct Tap {
  int head, channel;
  float weight;
};

// What is known of a streamed query. It lies in its line's spare bytes, as the widest heads leave no other room.
struct Note {
  float log_sum, mean;
  int position;
};

DEVICE Note& note_of(bf16* tile, int line) { return *(Note*)(tile + line * PITCH + WIDTH); }

// The queries that may see any of the visit's keys.
DEVICE Queries queries_of(const Attention& a, Visit visit, int first_head, int group) {
  int ahead = visit.view.position - visit.position;
  int end = min(visit.rows, ahead + visit.view.len - 1 + a.window);
  return {visit.row, visit.position, min(max(ahead, 0), visit.rows) * group, max(end, 0) * group, first_head, group};
}

// Lines without a query get a position before every key.
DEVICE void stage_queries(bf16* tile, const Attention& a, Queries queries, int turn, const float* means) {
  stage<STEP>(tile, a, a.queries, queries, turn);
  int line = threadIdx.x;
  if (line >= STEP) return;
  Note note = {0, 0, -1};
  if (queries.has(line)) {
    Offset index = queries.index(line, a.heads);
    note = {a.log_sums[index], means ? means[index] : 0, queries.position(line)};
  }
  note_of(tile, line) = note;
}

// `[key, query]`. The view begins at line `first` of the keys.
DEVICE void weigh(float (&weights)[1][STEP / 8][4], const Attention& a, const bf16* keys, bf16* streamed, View view,
                  int first) {
  add_products(weights, keys, streamed);
  UNROLL for (int part = 0; part < STEP / 8; part++) UNROLL for (int i = 0; i < 4; i++) {
    Note note = note_of(streamed, column_of(part, i));
    int key = line_of(1, 0, i) - first;
    bool seen = (key >= 0) & (key < view.len) & a.sees(note.position, view.position + key);
    weights[0][part][i] = seen ? quick_exp2(weights[0][part][i] * a.log2_scale() - note.log_sum) : 0;
  }
}

// The grid is visits and channels. The taps of the `c`th channel are `taps[starts[c]..starts[c + 1]]`.
KERNEL read_out(Attention a, const Visit* visits, const int* starts, const Tap* taps, Matrix totals) {
  bf16 *keys = (bf16*)shared_memory(), *streamed = keys + TILE * PITCH;
  Visit visit = visits[blockIdx.x];
  float sums[2] = {};
  for (int index = starts[blockIdx.y], fetched = -1; index < starts[blockIdx.y + 1]; index++) {
    Tap tap = taps[index];
    for (Queries queries = queries_of(a, visit, tap.head, 1); queries.has(0); queries.first += STEP) {
      if (fetched != tap.head / a.group()) {
        fetched = tap.head / a.group();
        fetch<TILE>(keys, a.plane(visit.view.store, fetched, visit.view.slot), visit.view.len);
      }
      stage_queries(streamed, a, queries, visit.view.turn, nullptr);
      await_copies();
      __syncthreads();
      float weights[1][STEP / 8][4] = {};
      weigh(weights, a, keys, streamed, visit.view, 0);
      UNROLL for (int part = 0; part < STEP / 8; part++) UNROLL for (int i = 0; i < 4; i++) {
        sums[i / 2] += tap.weight * weights[0][part][i];
      }
      __syncthreads();
    }
  }
  UNROLL for (int lower = 0; lower < 2; lower++) {
    float mean = across_lanes<4>(sums[lower], Sum()) / visit.rows;
    int key = line_of(1, 0, 2 * lower), channel = taps[starts[blockIdx.y]].channel;
    if (lane() % 4 == 0 && key < visit.view.len) *totals.floats(channel, visit.column + key) += mean;
  }
}

// The grid is shares, key/value heads, and keys or values: the sums for both would not fit in a thread's registers.
// Share `s` is `visits[starts[s]..starts[s + 1]]`, all to one tile of store zero, and fills the `s`th tile of `shares`.
KERNEL key_value_gradient(Attention a, const int* starts, const Visit* visits, Matrix gradient, const float* means,
                          Matrix shares) {
  bf16 *keys = (bf16*)shared_memory(), *values = keys + TILE * PITCH;
  bf16 *streamed = values + TILE * PITCH, *slopes = streamed + STEP * PITCH;
  int slot = visits[starts[blockIdx.x]].view.slot / TILE * TILE, head = blockIdx.y;
  int count = min(TILE, (int)a.stores[0].slots - slot);
  bool of_keys = blockIdx.z == 0;
  fetch<TILE>(keys, a.plane(0, head, slot), count);
  fetch<TILE>(values, a.plane(0, a.shared_heads + head, slot), count);
  await_copies();

  float sums[1][WIDTH / 8][4] = {};
  for (int index = starts[blockIdx.x]; index < starts[blockIdx.x + 1]; index++) {
    Visit visit = visits[index];
    for (Queries queries = queries_of(a, visit, head * a.group(), a.group()); queries.has(0); queries.first += STEP) {
      stage_queries(streamed, a, queries, NOT_MOVED, means);
      stage<STEP>(slopes, a, gradient, queries, NOT_MOVED);
      __syncthreads();
      float weights[1][STEP / 8][4] = {};
      weigh(weights, a, keys, streamed, visit.view, visit.view.slot - slot);
      if (of_keys) {
        float by_weights[1][STEP / 8][4] = {};
        add_products(by_weights, values, slopes);
        UNROLL for (int part = 0; part < STEP / 8; part++) UNROLL for (int i = 0; i < 4; i++) {
          // A slot that no view names may hold NaN.
          float& weight = weights[0][part][i];
          if (weight != 0) weight *= by_weights[0][part][i] - note_of(streamed, column_of(part, i)).mean;
        }
      }
      add_weighted(sums, weights, of_keys ? streamed : slopes);
      __syncthreads();
    }
  }
  int first = (blockIdx.z * a.shared_heads + head) * a.dim;
  UNROLL for (int part = 0; part < WIDTH / 8; part++) UNROLL for (int i = 0; i < 4; i++) {
    int row = blockIdx.x * TILE + line_of(1, 0, i), col = column_of(part, i);
    if (col < a.dim) *shares.floats(row, first + col) = sums[0][part][i] * (of_keys ? a.scale : 1);
  }
}

// Operations on one row at a time, each beside its gradient. A block takes a row.

#define EACH_QUAD(col, cols) for (int col = 4 * threadIdx.x; col < (cols); col += 4 * THREADS)
#define EACH_OF_FOUR(i) UNROLL for (int i = 0; i < 4; i++)

// Without `rows` this is a copy, which may change the width of the numbers.
KERNEL gather(Matrix x, const int* rows, Matrix out) {
  int row = blockIdx.x, from = rows ? rows[row] : row;
  EACH_QUAD(col, x.cols) save_quad(out, row, col, load_quad(x, from, col));
}

KERNEL scatter_add(Matrix x, const int* rows, Matrix out) {
  int row = blockIdx.x;
  for (int col = threadIdx.x; col < x.cols; col += THREADS) atomicAdd(out.floats(rows[row], col), load(x, row, col));
}

KERNEL scale_rows(Matrix x, const float* factors) {
  int row = blockIdx.x;
  for (int col = threadIdx.x; col < x.cols; col += THREADS) save(x, row, col, load(x, row, col) * factors[row]);
}

// `bounds` has the start and the end of each span.
KERNEL sum_columns(Matrix x, const int* bounds, Matrix out) {
  int row = blockIdx.x;
  for (int span = threadIdx.x; span < out.cols; span += THREADS) {
    float sum = 0;
    for (int col = bounds[2 * span]; col < bounds[2 * span + 1]; col++) sum += load(x, row, col);
    *out.floats(row, span) = sum;
  }
}

KERNEL add_bias(Matrix x, Matrix bias) {
  int row = blockIdx.x;
  EACH_QUAD(col, x.cols) {
    Quad sum = load_quad(x, row, col), added = load_quad(bias, 0, col);
    EACH_OF_FOUR(i) sum.at[i] += added.at[i];
    save_quad(x, row, col, sum);
  }
}

KERNEL rms_norm(Matrix x, Matrix gain, float epsilon, Matrix out) {
  int row = blockIdx.x;
  float squares = 0;
  EACH_QUAD(col, x.cols) {
    Quad value = load_quad(x, row, col);
    EACH_OF_FOUR(i) squares += value.at[i] * value.at[i];
  }
  float scale = rsqrtf(across_block(squares, Sum()) / x.cols + epsilon);
  EACH_QUAD(col, x.cols) {
    Quad value = load_quad(x, row, col), by = load_quad(gain, 0, col);
    EACH_OF_FOUR(i) value.at[i] *= scale * by.at[i];
    save_quad(out, row, col, value);
  }
}

KERNEL rms_norm_gradient(Matrix x, Matrix gain, float epsilon, Matrix gradient, Matrix out) {
  int row = blockIdx.x;
  float squares = 0, along = 0;
  EACH_QUAD(col, x.cols) {
    Quad value = load_quad(x, row, col), by = load_quad(gain, 0, col), slope = load_quad(gradient, row, col);
    EACH_OF_FOUR(i) {
      squares += value.at[i] * value.at[i];
      along += value.at[i] * by.at[i] * slope.at[i];
    }
  }
  float scale = rsqrtf(across_block(squares, Sum()) / x.cols + epsilon);
  along = across_block(along, Sum()) * scale * scale / x.cols;
  EACH_QUAD(col, x.cols) {
    Quad value = load_quad(x, row, col), by = load_quad(gain, 0, col), slope = load_quad(gradient, row, col);
    Quad sum = load_quad(out, row, col);
    EACH_OF_FOUR(i) sum.at[i] += scale * (by.at[i] * slope.at[i] - value.at[i] * along);
    save_quad(out, row, col, sum);
  }
}

DEVICE float sigmoid(float x) { return 1 / (1 + quick_exp2(-1.44269504f * x)); }

// Rows of gates then ups, seen as twice as many rows that alternate between the two.
DEVICE Matrix in_halves(Matrix pairs) { return {pairs.data, 2 * pairs.rows, pairs.cols / 2, pairs.narrow}; }

KERNEL gate(Matrix pairs, Matrix out) {
  int row = blockIdx.x;
  Matrix halves = in_halves(pairs);
  EACH_QUAD(col, out.cols) {
    Quad gates = load_quad(halves, 2 * row, col), ups = load_quad(halves, 2 * row + 1, col);
    EACH_OF_FOUR(i) ups.at[i] *= gates.at[i] * sigmoid(gates.at[i]);
    save_quad(out, row, col, ups);
  }
}

KERNEL gate_gradient(Matrix gradient, Matrix pairs) {
  int row = blockIdx.x;
  Matrix halves = in_halves(pairs);
  EACH_QUAD(col, gradient.cols) {
    Quad gates = load_quad(halves, 2 * row, col), ups = load_quad(halves, 2 * row + 1, col);
    Quad slope = load_quad(gradient, row, col);
    EACH_OF_FOUR(i) {
      float open = sigmoid(gates.at[i]), silu = gates.at[i] * open;
      gates.at[i] = slope.at[i] * ups.at[i] * (open + silu * (1 - open));
      ups.at[i] = slope.at[i] * silu;
    }
    save_quad(halves, 2 * row, col, gates);
    save_quad(halves, 2 * row + 1, col, ups);
  }
}

// Cosines then sines. The angle is rounded to f32 first, as it was when these models were trained.
KERNEL write_turns(const float* positions, const float* frequencies, Matrix turns) {
  int row = blockIdx.x, half = turns.cols / 2;
  for (int pair = threadIdx.x; pair < half; pair += THREADS) {
    sincosf(positions[row] * frequencies[pair], turns.floats(row, half + pair), turns.floats(row, pair));
  }
}

DEVICE float head_scale(const Matrix& x, int row, int first, int dim, float epsilon) {
  float squares = 0;
  for (int col = first + lane(); col < first + dim; col += 32) squares += load(x, row, col) * load(x, row, col);
  return rsqrtf(across_lanes<32>(squares, Sum()) / dim + epsilon);
}

// A warp takes a head. Heads are normed first if `gain` has a row.
KERNEL rotate(Matrix x, int heads, Matrix gain, float epsilon, Matrix turns) {
  int row = blockIdx.x, dim = turns.cols, half = dim / 2;
  for (int first = warp() * dim; first < heads * dim; first += THREADS / 32 * dim) {
    float scale = gain.rows ? head_scale(x, row, first, dim, epsilon) : 1;
    __syncwarp();
    for (int pair = lane(); pair < half; pair += 32) {
      float low = load(x, row, first + pair), high = load(x, row, first + half + pair);
      if (gain.rows) low *= scale * load(gain, 0, pair), high *= scale * load(gain, 0, half + pair);
      float cosine = *turns.floats(row, pair), sine = *turns.floats(row, half + pair);
      save(x, row, first + pair, low * cosine - high * sine);
      save(x, row, first + half + pair, high * cosine + low * sine);
    }
  }
}

KERNEL rotate_gradient(Matrix x, int heads, Matrix gain, float epsilon, Matrix turns, Matrix gradient) {
  int row = blockIdx.x, dim = turns.cols, half = dim / 2;
  for (int first = warp() * dim; first < heads * dim; first += THREADS / 32 * dim) {
    for (int pair = lane(); pair < half; pair += 32) {
      float low = load(gradient, row, first + pair), high = load(gradient, row, first + half + pair);
      float cosine = *turns.floats(row, pair), sine = *turns.floats(row, half + pair);
      save(gradient, row, first + pair, low * cosine + high * sine);
      save(gradient, row, first + half + pair, high * cosine - low * sine);
    }
    if (!gain.rows) continue;
    __syncwarp();
    float scale = head_scale(x, row, first, dim, epsilon), along = 0;
    for (int i = lane(); i < dim; i += 32) {
      along += load(x, row, first + i) * load(gain, 0, i) * load(gradient, row, first + i);
    }
    along = across_lanes<32>(along, Sum()) * scale * scale / dim;
    for (int i = lane(); i < dim; i += 32) {
      float gained = load(gain, 0, i) * load(gradient, row, first + i);
      save(gradient, row, first + i, scale * (gained - load(x, row, first + i) * along));
    }
  }
}

// Rows from `row` on go to planes of `[slots, width]`, from `to` on. `block` is the first block that does this part.
struct Part {
  bf16* to;
  int slots, row, block, width;
};

// Heads are padded with zeros to the width of the attention kernels.
KERNEL store(Matrix x, int dim, const Part* parts, int count) {
  int block = blockIdx.x, low = 0;
  for (int high = count; high - low > 1;) {
    int middle = (low + high) / 2;
    if (parts[middle].block <= block) low = middle;
    else high = middle;
  }
  Part part = parts[low];
  int slot = block - part.block, row = part.row + slot;
  for (int cell = 2 * threadIdx.x; cell < x.cols / dim * part.width; cell += 2 * THREADS) {
    int plane = cell / part.width, i = cell % part.width, col = plane * dim + i;
    unsigned both = i < dim ? pack(load(x, row, col), load(x, row, col + 1)) : 0;
    *(unsigned*)(part.to + ((Offset)plane * part.slots + slot) * part.width + i) = both;
  }
}

// Joins attention that was split by keys. `parts` and `log_sums` hold all rows of one split, then of the next.
KERNEL join_splits(Matrix parts, const float* log_sums, int splits, Matrix out) {
  int row = blockIdx.x, head = blockIdx.y, heads = gridDim.y, dim = out.cols / heads;
  const float* own = log_sums + (Offset)row * heads + head;
  Offset stride = (Offset)out.rows * heads;
  for (int col = head * dim + threadIdx.x; col < (head + 1) * dim; col += THREADS) {
    float peak = MINUS_INFINITY, total = 0, sum = 0;
    for (int split = 0; split < splits; split++) peak = fmaxf(peak, own[split * stride]);
    for (int split = 0; split < splits; split++) {
      float weight = quick_exp2(own[split * stride] - peak);
      total += weight;
      sum += weight * *parts.floats(split * out.rows + row, col);
    }
    save(out, row, col, sum / total);
  }
}

// Adds tiles `starts[t]..starts[t + 1]` of `shares` to tile `t` of `out`. A tile is `size` rows.
KERNEL add_shares(Matrix shares, const int* starts, int size, Matrix out) {
  int row = blockIdx.x, tile = row / size;
  EACH_QUAD(col, out.cols) {
    Quad sum = load_quad(out, row, col);
    for (int share = starts[tile]; share < starts[tile + 1]; share++) {
      Quad added = load_quad(shares, share * size + row % size, col);
      EACH_OF_FOUR(i) sum.at[i] += added.at[i];
    }
    save_quad(out, row, col, sum);
  }
}

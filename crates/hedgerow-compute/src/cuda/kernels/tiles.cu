// What the attention kernels share: tiles in shared memory, and their products on the tensor cores.
//
// A block keeps one tile, 16 rows or a multiple for each warp, and streams the other operand past it STEP rows at a
// time. The host defines STEP, BANDS (such multiples, in `attend`) and WIDTH (a head's, padded with zeros).

constexpr int TILE = THREADS / 32 * 16;
// The spare 16 bytes put the eight rows of a matrix in different banks.
constexpr int PITCH = WIDTH + 8;

// One layer, as `[keys then values, head, slots, WIDTH]`.
struct Store {
  const bf16* data;
  Offset slots;
};

// `turn` is the row of the turns that takes queries to where the keys were encoded, or NOT_MOVED.
struct View {
  int store, slot, len, position, turn;
};
constexpr int NOT_MOVED = -1;

struct Attention {
  Matrix queries, turns;
  const Store* stores;
  const View* views;
  // `[row, head]`: the logarithm to base two of the softmax's denominator.
  float* log_sums;
  int heads, shared_heads, dim, window;
  float scale;

  DEVICE int group() const { return heads / shared_heads; }
  DEVICE float log2_scale() const { return scale * 1.44269504f; }
  DEVICE bool sees(int query, int key) const { return (unsigned)(query - key) < (unsigned)window; }
  DEVICE const bf16* plane(int store, int index, int slot) const {
    return stores[store].data + (index * stores[store].slots + slot) * WIDTH;
  }
};

// Queries `first..end` of a run, counted through `group` heads of one row and then of the next. Heads that share keys
// so share a tile, and one decoded row fills several of its lines.
struct Queries {
  int first_row, first_position, first, end, first_head, group;

  DEVICE bool has(int line) const { return first + line < end; }
  DEVICE int row(int line) const { return first_row + (first + line) / group; }
  DEVICE int head(int line) const { return first_head + (first + line) % group; }
  DEVICE int position(int line) const { return first_position + (first + line) / group; }
  DEVICE Offset index(int line, int heads) const { return (Offset)row(line) * heads + head(line); }
};

// Where element `i` of a lane's four sums lies, in band `band` of the warp and the `part`th eight columns.
DEVICE int line_of(int bands, int band, int i) { return (warp() * bands + band) * 16 + lane() / 4 + i / 2 * 8; }
DEVICE int column_of(int part, int i) { return part * 8 + lane() % 4 * 2 + i % 2; }

// Starts copying `count` keys or values. The other lines become zero, since whatever lay there might be NaN.
template <int LINES> DEVICE void fetch(bf16* tile, const bf16* from, int count) {
  constexpr int APART = THREADS / (WIDTH / 8);
  int first = threadIdx.x / (WIDTH / 8), col = threadIdx.x % (WIDTH / 8) * 8;
  tile += first * PITCH + col;
  if (count == LINES) {
    from += threadIdx.x * 8;
    UNROLL for (int line = 0; line < LINES; line += APART) start_copy(tile + line * PITCH, from + line * WIDTH, true);
    return;
  }
  ROLLED for (int line = first; line < LINES; line += APART, tile += APART * PITCH) {
    start_copy(tile, from + min(line, count - 1) * WIDTH + col, line < count);
  }
}

// Rounds the queries' heads of `from`, which is wide, into a tile, and turns them on the way. Lines without a query
// repeat the last: with no branch between them, a thread's loads are under way together. Unless WHOLE, most of those
// lines are left as they were, which suits a kernel that never mixes one line with another.
template <int LINES, bool WHOLE = true>
DEVICE void stage(bf16* tile, const Attention& a, const Matrix& from, Queries queries, int turn) {
  constexpr int TOGETHER = 4;
  int lines = WHOLE ? LINES : queries.end - queries.first;
  auto head_of = [&](int line) {
    return from.floats(0, 0) + queries.index(min(line, queries.end - queries.first - 1), a.heads) * a.dim;
  };
  if (a.dim == WIDTH && turn == NOT_MOVED) {
    constexpr int APART = THREADS / (WIDTH / 4);
    int col = threadIdx.x % (WIDTH / 4) * 4;
    ROLLED for (int line = threadIdx.x / (WIDTH / 4); line < lines; line += TOGETHER * APART) {
      Quad quads[TOGETHER];
      UNROLL for (int i = 0; i < TOGETHER; i++) quads[i] = *(const Quad*)(head_of(line + i * APART) + col);
      UNROLL for (int i = 0; i < TOGETHER; i++) {
        *(NarrowQuad*)(tile + (line + i * APART) * PITCH + col) = narrowed(quads[i]);
      }
    }
    return;
  }
  constexpr int APART = THREADS / (WIDTH / 2);
  int own = threadIdx.x % (WIDTH / 2), half = a.dim / 2, pair = min(own, half - 1);
  float cosine = 1, sine = 0;
  if (turn != NOT_MOVED) cosine = *a.turns.floats(turn, pair), sine = *a.turns.floats(turn, half + pair);
  ROLLED for (int line = threadIdx.x / (WIDTH / 2); line < lines; line += TOGETHER * APART) {
    unsigned pairs[TOGETHER];
    UNROLL for (int i = 0; i < TOGETHER; i++) {
      float low = head_of(line + i * APART)[pair], high = head_of(line + i * APART)[half + pair];
      pairs[i] = pack(low * cosine - high * sine, high * cosine + low * sine);
    }
    // Threads past the head's own pairs write the padding.
    UNROLL for (int i = 0; i < TOGETHER; i++) {
      bf16* cells = tile + (line + i * APART) * PITCH;
      cells[own < half ? own : 2 * own] = own < half ? (bf16)pairs[i] : 0;
      cells[own < half ? half + own : 2 * own + 1] = own < half ? (bf16)(pairs[i] >> 16) : 0;
    }
  }
}

// `sums[line, streamed line] +=` the product of the warp's lines of `kept` with each line of `streamed`.
template <int M> DEVICE void add_products(float (&sums)[M][STEP / 8][4], const bf16* kept, const bf16* streamed) {
  kept += (warp() * M * 16 + lane() % 16) * PITCH + lane() / 16 * 8;
  streamed += (lane() / 16 * 8 + lane() % 8) * PITCH + lane() / 8 % 2 * 8;
  UNROLL for (int depth = 0; depth < WIDTH; depth += 16) {
    unsigned a[M][4], b[4];
    UNROLL for (int m = 0; m < M; m++) load_matrices(a[m], kept + m * 16 * PITCH + depth);
    UNROLL for (int part = 0; part < STEP / 8; part += 2) {
      load_matrices(b, streamed + part * 8 * PITCH + depth);
      UNROLL for (int m = 0; m < M; m++) {
        mma(sums[m][part], a[m], b[0], b[1]);
        mma(sums[m][part + 1], a[m], b[2], b[3]);
      }
    }
  }
}

// `sums[line, column] +=` the lines of `streamed`, weighted. Two parts of sums lie as one left operand does, so the
// weights never leave their registers.
template <int M>
DEVICE void add_weighted(float (&sums)[M][WIDTH / 8][4], const float (&weights)[M][STEP / 8][4], const bf16* streamed) {
  streamed += lane() % 16 * PITCH + lane() / 16 * 8;
  UNROLL for (int depth = 0; depth < STEP / 8; depth += 2) {
    unsigned a[M][4], b[4];
    UNROLL for (int m = 0; m < M; m++) UNROLL for (int i = 0; i < 4; i++) {
      a[m][i] = pack(weights[m][depth + i / 2][i % 2 * 2], weights[m][depth + i / 2][i % 2 * 2 + 1]);
    }
    UNROLL for (int part = 0; part < WIDTH / 8; part += 2) {
      load_transposed(b, streamed + depth * 8 * PITCH + part * 8);
      UNROLL for (int m = 0; m < M; m++) {
        mma(sums[m][part], a[m], b[0], b[1]);
        mma(sums[m][part + 1], a[m], b[2], b[3]);
      }
    }
  }
}

// Writes the upper or lower of a lane's two lines, times `factor`, to one head of `out`.
DEVICE void save_line(const Matrix& out, int row, int head, int dim, const float (&sums)[WIDTH / 8][4], int lower,
                      float factor) {
  UNROLL for (int part = 0; part < WIDTH / 8; part++) {
    if (column_of(part, 0) >= dim) continue;
    int col = head * dim + column_of(part, 0);
    float left = sums[part][2 * lower] * factor, right = sums[part][2 * lower + 1] * factor;
    if (out.narrow) *(unsigned*)out.halves(row, col) = pack(left, right);
    else *out.floats(row, col) = left, *out.floats(row, col + 1) = right;
  }
}

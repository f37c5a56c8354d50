// What the attention kernels share: their operands, and the way into and out of tiles.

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

// Where element `i` of a lane's four sums lies, in the `band`th kept tile and the `part`th eight columns.
DEVICE int line_of(int band, int i) { return band * TILE + warp() * 16 + lane() / 4 + i / 2 * 8; }
DEVICE int column_of(int part, int i) { return part * 8 + lane() % 4 * 2 + i % 2; }

// Starts copying `count` keys or values. The other lines become zero, since whatever lay there might be NaN.
template <int LINES> DEVICE void fetch(bf16* tile, const bf16* from, int count) {
  constexpr int APART = THREADS / (WIDTH / 8);
  int first = threadIdx.x / (WIDTH / 8), col = threadIdx.x % (WIDTH / 8) * 8;
  if (count == LINES) {
    tile += cell(first, col), from += threadIdx.x * 8;
    UNROLL for (int line = 0; line < LINES; line += APART) start_copy(tile + cell(line, 0), from + line * WIDTH, true);
    return;
  }
  ROLLED for (int line = first; line < LINES; line += APART) {
    start_copy(tile + cell(line, col), from + min(line, count - 1) * WIDTH + col, line < count);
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
        *(NarrowQuad*)(tile + cell(line + i * APART, col)) = narrowed(quads[i]);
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
      tile[cell(line + i * APART, own < half ? own : 2 * own)] = own < half ? (bf16)pairs[i] : 0;
      tile[cell(line + i * APART, own < half ? half + own : 2 * own + 1)] = own < half ? (bf16)(pairs[i] >> 16) : 0;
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

// Tiles in shared memory, and their products on the tensor cores of any GPU. Hopper has its own, in hopper.cu.
//
// A block keeps one tile or a few, with 16 lines of each for a warp, and streams the other operand past them STEP lines
// at a time. The host defines STEP, BANDS (the tiles that `attend` keeps) and WIDTH (a head's, padded with zeros).

constexpr int TILE = THREADS / 32 * 16;
// The room for a line, of which 16 bytes are spare.
constexpr int PITCH = WIDTH + 8;

// Two parts of sums lie as one left operand does, so weights never leave their registers.
DEVICE void as_operand(unsigned (&to)[4], const float (&weights)[STEP / 8][4], int part) {
  UNROLL for (int i = 0; i < 4; i++) {
    to[i] = pack(weights[part + i / 2][i % 2 * 2], weights[part + i / 2][i % 2 * 2 + 1]);
  }
}

#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && WIDTH >= 64 && STEP == 64
#define HOPPER
#else

// The spare bytes put the eight rows of a matrix in different banks.
DEVICE int cell(int line, int col) { return line * PITCH + col; }
DEVICE int spare_cell(int line) { return cell(line, WIDTH); }

// The first line of those that this thread multiplies together with others.
DEVICE int first_line() { return warp() * 16; }

// Makes what any thread has stored or copied into tiles ready for products.
DEVICE void share_tiles() {
  await_copies();
  __syncthreads();
}

// `sums[line, streamed line] +=` the product of the warp's lines of `kept` with each line of `streamed`.
template <int M> DEVICE void add_products(float (&sums)[M][STEP / 8][4], const bf16* kept, const bf16* streamed) {
  kept += cell(warp() * 16 + lane() % 16, lane() / 16 * 8);
  streamed += cell(lane() / 16 * 8 + lane() % 8, lane() / 8 % 2 * 8);
  UNROLL for (int depth = 0; depth < WIDTH; depth += 16) {
    unsigned a[M][4], b[4];
    UNROLL for (int m = 0; m < M; m++) load_matrices(a[m], kept + cell(m * TILE, depth));
    UNROLL for (int part = 0; part < STEP / 8; part += 2) {
      load_matrices(b, streamed + cell(part * 8, depth));
      UNROLL for (int m = 0; m < M; m++) {
        mma(sums[m][part], a[m], b[0], b[1]);
        mma(sums[m][part + 1], a[m], b[2], b[3]);
      }
    }
  }
}

// `sums[line, column] +=` the lines of `streamed`, weighted.
template <int M>
DEVICE void add_weighted(float (&sums)[M][WIDTH / 8][4], const float (&weights)[M][STEP / 8][4], const bf16* streamed) {
  streamed += cell(lane() % 16, lane() / 16 * 8);
  UNROLL for (int depth = 0; depth < STEP / 8; depth += 2) {
    unsigned a[M][4], b[4];
    UNROLL for (int m = 0; m < M; m++) as_operand(a[m], weights[m], depth);
    UNROLL for (int part = 0; part < WIDTH / 8; part += 2) {
      load_transposed(b, streamed + cell(depth * 8, part * 8));
      UNROLL for (int m = 0; m < M; m++) {
        mma(sums[m][part], a[m], b[0], b[1]);
        mma(sums[m][part + 1], a[m], b[2], b[3]);
      }
    }
  }
}
#endif

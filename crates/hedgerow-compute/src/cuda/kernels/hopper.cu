// The functions of products.cu with `wgmma`, by which a block's four warps multiply straight from shared memory.
#ifdef HOPPER

// A tile is panels of 64 by 64, then its spare bytes. In a panel's line, the 16-byte pieces are shuffled by its number.
DEVICE int cell(int line, int col) {
  unsigned row = line, column = col;
  return row / TILE * TILE * PITCH + column / 64 * TILE * 64 + row % TILE * 64 + (column % 64 ^ row % 8 * 8);
}
DEVICE int spare_cell(int line) { return TILE * WIDTH + line * 8; }

DEVICE int first_line() { return 0; }

DEVICE void share_tiles() {
  await_copies();
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
  __syncthreads();
}

// The matrix descriptor of a panel from `line` and `col` on: the 128-byte swizzle, and eight lines to 1,024 bytes.
DEVICE unsigned long long panel(const bf16* tile, int line, int col) {
  unsigned start = (shared_address(tile) & 0x3ffff) / 16 + cell(line, col) / 8;
  return 1ull << 62 | 64ull << 32 | (start + (1 << 16));
}

#define SUMS                                                                                          \
  "wgmma.mma_async.sync.aligned.m64n64k16.f32.bf16.bf16 {%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, " \
  "%11, %12, %13, %14, %15, %16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31}, "
#define PART(part) "+f"((part)[0]), "+f"((part)[1]), "+f"((part)[2]), "+f"((part)[3])
#define FOUR_PARTS(parts) PART((parts)[0]), PART((parts)[1]), PART((parts)[2]), PART((parts)[3])

// Keeps the compiler from moving a use of the sums past this point, as it does not know when the products are done.
template <int M, int PARTS> DEVICE void pin(float (&sums)[M][PARTS][4]) {
  UNROLL for (int m = 0; m < M; m++) UNROLL for (int part = 0; part < PARTS; part++) {
    asm volatile("" : PART(sums[m][part])::"memory");
  }
}

template <class Sums> DEVICE void begin_products(Sums& sums) {
  pin(sums);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

template <class Sums> DEVICE void await_products(Sums& sums) {
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(sums);
}

template <int M> DEVICE void add_products(float (&sums)[M][STEP / 8][4], const bf16* kept, const bf16* streamed) {
  begin_products(sums);
  UNROLL for (int depth = 0; depth < WIDTH; depth += 16) UNROLL for (int m = 0; m < M; m++) {
    asm volatile(SUMS "%32, %33, 1, 1, 1, 0, 0;"
                 : FOUR_PARTS(sums[m]), FOUR_PARTS(sums[m] + 4)
                 : "l"(panel(kept, m * TILE, depth)), "l"(panel(streamed, 0, depth)));
  }
  await_products(sums);
}

template <int M>
DEVICE void add_weighted(float (&sums)[M][WIDTH / 8][4], const float (&weights)[M][STEP / 8][4], const bf16* streamed) {
  unsigned operands[STEP / 16][M][4];
  UNROLL for (int depth = 0; depth < STEP / 16; depth++) UNROLL for (int m = 0; m < M; m++) {
    as_operand(operands[depth][m], weights[m], 2 * depth);
    UNROLL for (int i = 0; i < 4; i++) asm volatile("" : "+r"(operands[depth][m][i]));
  }
  begin_products(sums);
  UNROLL for (int depth = 0; depth < STEP / 16; depth++) UNROLL for (int m = 0; m < M; m++) {
    const unsigned(&a)[4] = operands[depth][m];
    UNROLL for (int part = 0; part < WIDTH / 8; part += 8) {
      // The last number says that the panel is transposed.
      asm volatile(SUMS "{%32, %33, %34, %35}, %36, 1, 1, 1, 1;"
                   : FOUR_PARTS(sums[m] + part), FOUR_PARTS(sums[m] + part + 4)
                   : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(panel(streamed, depth * 16, part * 8)));
    }
  }
  await_products(sums);
}
#endif

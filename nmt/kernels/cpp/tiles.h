// Defines the core of the AVX-512 matmuls: a tile of sums that stays in registers.

#pragma once

#include "amx.h"

#ifdef HAS_TILES
#define EACH_ROW(r) _Pragma("GCC unroll 12") for (int r = 0; r < ROWS; r++)

namespace {

// A tile of 12 × 32 sums fills 24 of the 32 vector registers.
constexpr int64_t TILE_ROWS = 12;

// With the intrinsics, GCC copies the sums from register to register, and then runs out of registers.
AVX512 INLINE Floats add_products(Floats sums, __m512i inputs, __m512i weights) {
  asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
  return sums;
}
AVX512 INLINE Integers add_products(Integers sums, __m512i inputs, __m512i unsigned_weights) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_weights), "v"(inputs));
  return sums;
}

// Brings the next panel into the second cache while the tiles of this one pass, a little with each word.
struct FetchAhead {
  const char* next;
  int64_t step;

  INLINE FetchAhead(const word* panel, int64_t rows)
      : next((const char*)panel), step(4 * PANEL / std::max<int64_t>(1, (rows + TILE_ROWS - 1) / TILE_ROWS)) {}
  INLINE void operator()() { __builtin_prefetch(next, 0, 2), next += step; }
};
struct FetchNothing {
  INLINE void operator()() {}
};

template <class Sums, int ROWS>
struct Tile {
  Sums left[ROWS], right[ROWS];

  template <class Fetch = FetchNothing>
  AVX512 INLINE Tile(const word* rows, int64_t row_stride, int64_t word_stride, const word* panel, int64_t depth,
                     Fetch&& fetch = {}) {
    EACH_ROW(r) left[r] = right[r] = Sums{};
    for (int64_t i = 0; i < depth; i++, rows += word_stride, panel += PANEL) {
      fetch();
      __m512i left_weights = _mm512_loadu_si512(panel), right_weights = _mm512_loadu_si512(panel + 16);
      EACH_ROW(r) {
        __m512i inputs = _mm512_set1_epi32(rows[r * row_stride]);
        left[r] = add_products(left[r], inputs, left_weights);
        right[r] = add_products(right[r], inputs, right_weights);
      }
    }
  }
};

// Covers `count` rows with few tiles of nearly equal height, since a low one waits for its sums.
// TILE(ROWS) starts at `row`, which counts from 0.
static_assert(TILE_ROWS == 12, "each height has a case");
#define IF_HEIGHT(ROWS, TILE) case ROWS: TILE(ROWS); row += ROWS; break;
#define IN_TILES(row, count, TILE)                                                   \
  for (int64_t left = ((count) + TILE_ROWS - 1) / TILE_ROWS; left; left--)           \
    switch (((count) - row) / left) {                                                \
      IF_HEIGHT(1, TILE) IF_HEIGHT(2, TILE) IF_HEIGHT(3, TILE) IF_HEIGHT(4, TILE)    \
      IF_HEIGHT(5, TILE) IF_HEIGHT(6, TILE) IF_HEIGHT(7, TILE) IF_HEIGHT(8, TILE)    \
      IF_HEIGHT(9, TILE) IF_HEIGHT(10, TILE) IF_HEIGHT(11, TILE) IF_HEIGHT(12, TILE) \
    }

INLINE __mmask32 real_columns(int64_t first, int64_t outputs) {
  return (uint64_t(1) << std::min(PANEL, outputs - first)) - 1;
}

template <class Sums, int ROWS, class Finish, class Fetch>
AVX512 INLINE void finish_tile(const word* rows, int64_t row, int64_t stride, const word* panel, int64_t depth,
                               const Finish& finish, Fetch& fetch) {
  Tile<Sums, ROWS> tile(rows + row * stride, stride, 1, panel, depth, fetch);
  EACH_ROW(r) finish(row + r, tile.left[r], tile.right[r]);
}

// Multiplies rows [count, depth + gap] by one panel, and hands each row's sums to `finish(row, left, right)`.
template <class Sums, class Finish, class Fetch = FetchNothing>
AVX512 INLINE void each_row_of_panel(const word* rows, int64_t count, const word* panel, int64_t depth,
                                     const Finish& finish, int64_t gap = 0, Fetch fetch = {}) {
  if (nmt_use_amx && count > 2) return amx_panel<Sums>(rows, depth + gap, count, panel, depth, finish);
  int64_t row = 0;
#define TILE(ROWS) finish_tile<Sums, ROWS>(rows, row, depth + gap, panel, depth, finish, fetch)
  IN_TILES(row, count, TILE)
#undef TILE
}

// Computes one panel's columns of results [count, outputs], from rows [count, inputs] with `gap` words between.
AVX512 inline void multiply_panel(int64_t panel, const bf16* rows, const word* packed, const float* bias, bf16* results,
                                  int64_t count, int64_t outputs, int64_t inputs, int64_t gap = 0) {
  int64_t first = panel * PANEL;
  __m512 left_bias = _mm512_loadu_ps(bias + first), right_bias = _mm512_loadu_ps(bias + first + 16);
  __mmask32 columns = real_columns(first, outputs);
  auto store = [=](int64_t row, Floats left, Floats right) AVX512 {
    __m512i both;
    asm("vcvtne2ps2bf16 %2, %1, %0" : "=v"(both) : "v"(right + right_bias), "v"(left + left_bias));
    _mm512_mask_storeu_epi16(results + row * outputs + first, columns, both);
    __builtin_prefetch(results + row * outputs + first + PANEL, 1);
  };
  const word* own = packed + first * inputs / 2;
  FetchAhead fetch(own + PANEL * inputs / 2, count);
  each_row_of_panel<Floats>((const word*)rows, count, own, inputs / 2, store, gap, fetch);
}

}  // namespace
#endif

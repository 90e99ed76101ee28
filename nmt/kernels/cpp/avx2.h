// Defines tiles like those of tiles.h that need only AVX2. With AVX-512 they use wider registers, for the same sums.
//
// A word is one float, two integers of 16 bits, or four of 8. A panel is stored as two halves, [2, depth, 16].

#pragma once

#include "tiles.h"

#ifdef HAS_TILES
namespace {

constexpr int64_t HALF = PANEL / 2;
typedef float EightFloats __attribute__((vector_size(32)));
typedef int32_t EightIntegers __attribute__((vector_size(32)));
typedef uint32_t EightByteSums __attribute__((vector_size(32)));  // of words of four integers

struct Inputs {
  const word* first;
  int64_t row_stride, word_stride;
};

struct Results {
  float* first;
  int64_t columns, stride;
};

AVX2 INLINE EightFloats add_eight_products(EightFloats sums, __m256i inputs, __m256i weights) {
  asm("vfmadd231ps %2, %1, %0" : "+x"(sums) : "x"(inputs), "x"(weights));
  return sums;
}
// The first instruction adds two products in 16 bits, which the inputs' scale must allow for.
AVX2 INLINE EightByteSums add_eight_products(EightByteSums sums, __m256i inputs, __m256i unsigned_weights) {
  __m256i products;
  asm("vpmaddubsw %2, %3, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
      : "+x"(sums), "=&x"(products)
      : "x"(inputs), "x"(unsigned_weights), "x"(_mm256_set1_epi16(1)));
  return sums;
}

template <class Sums>
AVX2 INLINE void add_row(Sums& left, Sums& right, __m256i inputs, __m256i left_weights, __m256i right_weights) {
  if constexpr (std::is_same_v<Sums, EightIntegers>) {  // with both products first, the CPU fills its ports better
    __m256i first, second;  // one output each, or GCC keeps the sums in memory
    asm volatile("vpmaddwd %2, %1, %0" : "=x"(first) : "x"(inputs), "x"(left_weights));
    asm volatile("vpmaddwd %2, %1, %0" : "=x"(second) : "x"(inputs), "x"(right_weights));
    asm volatile("vpaddd %1, %0, %0" : "+x"(left) : "x"(first));
    asm volatile("vpaddd %1, %0, %0" : "+x"(right) : "x"(second));
  } else {
    left = add_eight_products(left, inputs, left_weights), right = add_eight_products(right, inputs, right_weights);
  }
}

// 6 × 16 sums fill 12 of AVX2's 16 registers. `finish(sums, row, column)` makes eight sums into eight results.
template <class Sums, int ROWS, class Finish>
AVX2 INLINE void narrow_tile(Inputs given, const word* half, int64_t depth, int64_t first_row, int64_t first_column,
                             Results all, const Finish& finish) {
  Sums left[ROWS], right[ROWS];
  float* results = all.first + first_row * all.stride + first_column;
  const word* rows = given.first + first_row * given.row_stride;
  EACH_ROW(r) left[r] = right[r] = Sums{}, __builtin_prefetch(results + r * all.stride, 1);
#pragma GCC unroll 4
  for (int64_t i = 0; i < depth; i++, half += HALF) {
    __m256i left_weights = _mm256_loadu_si256((__m256i*)half), right_weights = _mm256_loadu_si256((__m256i*)half + 1);
    EACH_ROW(r) {
      __m256i inputs = _mm256_set1_epi32(rows[r * given.row_stride + i * given.word_stride]);
      add_row(left[r], right[r], inputs, left_weights, right_weights);
    }
  }
  float spare[ROWS][HALF];  // takes a tile that would stick out of the results
  bool fits = first_column + HALF <= all.columns;
  EACH_ROW(r) {
    float* place = fits ? results + r * all.stride : spare[r];
    _mm256_storeu_ps(place, finish(left[r], first_row + r, first_column));
    _mm256_storeu_ps(place + 8, finish(right[r], first_row + r, first_column + 8));
  }
  if (!fits)
    for (int r = 0; r < ROWS; r++) std::copy_n(spare[r], all.columns - first_column, results + r * all.stride);
}

template <class Sums>
AVX512 INLINE __m512 add_sixteen_products(__m512 sums, __m512i inputs, __m512i weights) {
  __m512i products;
  if constexpr (std::is_same_v<Sums, EightFloats>)
    asm("vfmadd231ps %2, %1, %0" : "+v"(sums) : "v"(inputs), "v"(weights));
  else if constexpr (std::is_same_v<Sums, EightIntegers>)
    asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(products) : "v"(inputs), "v"(weights));
  else
    asm("vpmaddubsw %2, %3, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
        : "+v"(sums), "=&v"(products)
        : "v"(inputs), "v"(weights), "v"(_mm512_set1_epi16(1)));
  return sums;
}

// Takes both halves of a panel at once.
template <class Sums, int ROWS, class Finish>
AVX512 INLINE void wide_tile(const word* rows, const word* half, int64_t depth, int64_t first_row, int64_t first_column,
                             Results all, const Finish& finish) {
  __m512 left[ROWS], right[ROWS];
  float* results = all.first + first_row * all.stride + first_column;
  rows += first_row * depth;
  EACH_ROW(r) left[r] = right[r] = __m512{};
  EACH_ROW(r) __builtin_prefetch(results + r * all.stride, 1), __builtin_prefetch(results + r * all.stride + HALF, 1);
#pragma GCC unroll 2
  for (int64_t i = 0; i < depth; i++, half += HALF) {
    __m512i left_weights = _mm512_loadu_si512(half), right_weights = _mm512_loadu_si512(half + depth * HALF);
    EACH_ROW(r) {
      __m512i inputs = _mm512_set1_epi32(rows[r * depth + i]);
      left[r] = add_sixteen_products<Sums>(left[r], inputs, left_weights);
      right[r] = add_sixteen_products<Sums>(right[r], inputs, right_weights);
    }
  }
  __mmask32 columns = real_columns(first_column, all.columns);
#define STORE(sums, part, at)                                         \
  _mm256_mask_storeu_ps(results + r * all.stride + at, columns >> at, \
                        finish((Sums)_mm512_extractf32x8_ps(sums, part), first_row + r, first_column + at))
  EACH_ROW(r) STORE(left[r], 0, 0), STORE(left[r], 1, 8), STORE(right[r], 0, 16), STORE(right[r], 1, 24);
#undef STORE
}

template <class Sums, class Finish>
AVX512 void wide_panel(int64_t column, const word* rows, const word* packed, int64_t depth, int64_t end,
                       Results results, Finish finish) {
  int64_t row = 0;
#define TILE(ROWS) wide_tile<Sums, ROWS>(rows, packed + column * depth, depth, row, column, results, finish)
  for (; row + 8 <= end; row += 8) TILE(8);
  for (; row + 4 <= end; row += 4) TILE(4);
  if (row + 3 == end) TILE(3);
  if (row + 2 == end) TILE(2);
  if (row + 1 == end) TILE(1);
#undef TILE
}

// Computes one panel's columns of results, for the rows up to `end`.
template <class Sums, class Finish>
AVX2 INLINE void fill_panel(int64_t panel, const word* rows, const word* packed, int64_t depth, int64_t end,
                            Results results, const Finish& finish) {
  if (nmt_use_avx512) return wide_panel<Sums>(panel * PANEL, rows, packed, depth, end, results, finish);
  for (int64_t column = panel * PANEL; column < std::min(results.columns, (panel + 1) * PANEL); column += HALF) {
    int64_t row = 0;
#define TILE(ROWS) \
  narrow_tile<Sums, ROWS>({rows, depth, 1}, packed + column * depth, depth, row, column, results, finish)
    if constexpr (!std::is_same_v<Sums, EightByteSums>)  // which need one register more
      for (; row + 6 <= end && row + 8 != end; row += 6) TILE(6);  // two tiles of 4 beat 6 and 2
    for (; row + 4 <= end; row += 4) TILE(4);
    if (row + 3 == end) TILE(3);
    if (row + 2 == end) TILE(2);
    if (row + 1 == end) TILE(1);
#undef TILE
  }
}

// Does in fp32 what the function of this name in tiles.h does in bf16.
AVX2 inline void multiply_panel(int64_t panel, const float* rows, const word* packed, const float* bias, float* results,
                                int64_t count, int64_t outputs, int64_t inputs) {
  auto add_bias = [=](EightFloats sums, int64_t, int64_t column) AVX2 { return sums + _mm256_loadu_ps(bias + column); };
  fill_panel<EightFloats>(panel, (const word*)rows, packed, inputs, count, {results, outputs, outputs}, add_bias);
}

}  // namespace
#endif

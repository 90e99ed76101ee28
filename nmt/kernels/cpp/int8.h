// Multiplies in 8-bit integers. Integer sums are exact, so AVX2, VNNI and AMX give the same results, in any batch.

#pragma once

#include <cmath>

#include "integers.h"
#include "selection.h"

#ifdef HAS_TILES
namespace {

// AVX2 adds each two neighbours' products in 16 bits. So the scale keeps their sum within ±127 too, on every CPU.
INLINE void quantize(const float* inputs, Rows* rows, int64_t d, int64_t depth) {
  for (size_t row = 0; row < rows->scales.size(); row++, inputs += d) {
    int8_t* integers = (int8_t*)(rows->words() + row * depth);
    auto reach = [=](int64_t pair) {
      float first = inputs[2 * pair], second = inputs[2 * pair + 1];
      return larger(larger(std::abs(first), std::abs(second)), std::abs(first + second));
    };
    float scale = rows->scales[row] = largest_of(d / 2, larger(std::abs(inputs[d - 1]), 1e-12f), reach) / 127;
    int32_t sum = 0;
    for (int64_t i = 0; i < d; i++) sum += integers[i] = bits_as<uint32_t>(inputs[i] / scale + ROUNDER);
    std::fill(integers + d, integers + 4 * depth, 0);
    rows->excess[row] = 128 * sum;
  }
}

// results [count, stride] = `count` of the rows, from `start` on, times the matrix.
AVX512 void multiply_vnni(const Rows& rows, int64_t start, int64_t count, Matrix matrix, float* results,
                          int64_t stride) {
  const float* row_scales = rows.scales.data() + start;
  const int32_t* excess = rows.excess.data() + start;
  for (int64_t first = 0; first < matrix.outputs; first += PANEL) {
    __mmask32 columns = real_columns(first, matrix.outputs);
    __m512 left_scales = _mm512_loadu_ps(matrix.scales + first);
    __m512 right_scales = _mm512_loadu_ps(matrix.scales + first + 16);
    __m512 left_bias = _mm512_loadu_ps(matrix.bias + first), right_bias = _mm512_loadu_ps(matrix.bias + first + 16);
    auto dequantize = [=](int64_t row, Integers left, Integers right) AVX512 {
      __m512i over = _mm512_set1_epi32(excess[row]);
      __m512 scale = _mm512_set1_ps(row_scales[row]);
      __m512 low = _mm512_cvtepi32_ps(_mm512_sub_epi32(left, over)) * scale;
      __m512 high = _mm512_cvtepi32_ps(_mm512_sub_epi32(right, over)) * scale;
      float* place = results + row * stride + first;
      _mm512_mask_storeu_ps(place, columns, _mm512_fmadd_ps(low, left_scales, left_bias));
      _mm512_mask_storeu_ps(place + 16, columns >> 16, _mm512_fmadd_ps(high, right_scales, right_bias));
    };
    int64_t depth = matrix.depth;
    each_row_of_panel<Integers>(rows.words() + start * depth, count, matrix.words + first * depth, depth, dequantize);
  }
}

AVX2 void multiply_avx2(const Rows& rows, int64_t start, int64_t count, Matrix matrix, float* results, int64_t stride) {
  multiply_rows<EightByteSums>(rows, start, count, matrix, results, stride);
}

// Results of this size stay in the first cache.
constexpr int64_t BLOCK_ROWS = 32, BLOCK_COLUMNS = 256;

// Does the same for any number of rows and outputs, a block at a time.
inline void multiply_blocks(const Rows& rows, int64_t start, int64_t count, Matrix matrix, bool has_vnni,
                            float* results, int64_t stride) {
  for (int64_t column = 0; column < matrix.outputs; column += BLOCK_COLUMNS)
    for (int64_t row = 0; row < count; row += BLOCK_ROWS)
      (has_vnni ? multiply_vnni : multiply_avx2)(rows, start + row, std::min(BLOCK_ROWS, count - row),
                                                 matrix.columns(column, BLOCK_COLUMNS), results + row * stride + column,
                                                 stride);
}

INLINE void add_logits(Selection* selections, int64_t count, float* logits, int64_t first, int64_t size) {
  int64_t filled = (size + Selection::GROUP - 1) / Selection::GROUP * Selection::GROUP;
  for (int64_t row = 0; row < count; row++, logits += BLOCK_COLUMNS) {
    std::fill(logits + size, logits + filled, -__builtin_inff());
    selections[row].add(logits, first, filled);
  }
}

}  // namespace
#endif

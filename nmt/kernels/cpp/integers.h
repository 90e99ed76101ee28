// Defines what the int8 and int16 matmuls share: rows of integers with a scale each, and their matmul with AVX2.

#pragma once

#include <vector>

#include "avx2.h"

#ifdef HAS_TILES
namespace {

// Panels [outputs, depth] of words, with a scale and a bias for each output.
struct Matrix {
  const word* words;
  const float *scales, *bias;
  int64_t outputs, depth;

  Matrix columns(int64_t first, int64_t most) const {
    return {words + first * depth, scales + first, bias + first, std::min(most, outputs - first), depth};
  }
};

// Rows of inputs, each rounded with a scale of its own.
struct Rows {
  struct alignas(64) Line {
    uint32_t words[16];
  };
  std::vector<Line> lines;
  std::vector<float> scales;
  std::vector<int32_t> excess;  // int8 weights must be unsigned, so they are stored plus 128. This is what that adds

  Rows(int64_t count = 0, int64_t depth = 0) { resize(count, depth); }
  void resize(int64_t count, int64_t depth) {
    lines.resize(std::max<size_t>(lines.size(), count * depth / 16 + 1)), scales.resize(count), excess.resize(count);
  }
  word* words() const { return (word*)lines.data(); }
};

// results [count, stride] = `count` of the rows, from `start` on, times the matrix.
template <class Sums>
AVX2 void multiply_rows(const Rows& rows, int64_t start, int64_t count, Matrix matrix, float* results, int64_t stride) {
  const int32_t* excess = rows.excess.data() + start;
  const float* row_scales = rows.scales.data() + start;
  auto dequantize = [=](Sums sums, int64_t row, int64_t column) AVX2 {
    if constexpr (std::is_same_v<Sums, EightByteSums>) sums -= uint32_t(excess[row]);
    __m256 scaled = _mm256_cvtepi32_ps((__m256i)sums) * row_scales[row];
    return _mm256_fmadd_ps(scaled, _mm256_loadu_ps(matrix.scales + column), _mm256_loadu_ps(matrix.bias + column));
  };
  for (int64_t panel = 0; panel * PANEL < matrix.outputs; panel++)
    fill_panel<Sums>(panel, rows.words() + start * matrix.depth, matrix.words, matrix.depth, count,
                     {results, matrix.outputs, stride}, dequantize);
}

// The scale gives a vector the length 32,000. By Cauchy-Schwarz, no sum of products of two such overflows 32 bits.
INLINE float int16_scale(float sum_of_squares) { return __builtin_sqrtf(sum_of_squares + 1e-30f) / 32000; }
INLINE uint16_t to_int16(float x) { return bits_as<uint32_t>(x + ROUNDER); }

// Rounds d numbers to int16, and returns their scale.
AVX2 INLINE float round_to_int16(const float* numbers, word* words, int64_t d) {
  typedef uint16_t __attribute__((may_alias)) Stored;
  float squares[32] = {}, sum = 0;
  int64_t whole = d / 32 * 32;
  for (int64_t first = 0; first < whole; first += 32) EACH(i, 32) squares[i] += numbers[first + i] * numbers[first + i];
  for (int64_t i = whole; i < d; i++) sum += numbers[i] * numbers[i];
  EACH(i, 8) squares[i] += squares[8 + i] + (squares[16 + i] + squares[24 + i]);
  for (int64_t i = 0; i < 8; i++) sum += squares[i];
  float scale = int16_scale(sum), factor = 1 / scale;
  if (d % 2) words[d / 2] = 0;
  EACH(i, d)((Stored*)words)[i] = to_int16(numbers[i] * factor);
  return scale;
}

// results [count, stride] = inputs [count, d] times the matrix
AVX2 inline void int16_product(const float* inputs, int64_t count, int64_t d, Matrix matrix, float* results,
                               int64_t stride) {
  Rows rows(count, matrix.depth);
  for (int64_t row = 0; row < count; row++)
    rows.scales[row] = round_to_int16(inputs + row * d, rows.words() + row * matrix.depth, d);
  multiply_rows<EightIntegers>(rows, 0, count, matrix, results, stride);
}

// results [count, outputs] = rows [count, inputs] times a packed matrix, on one thread. Only int16 has scales.
template <class T>
AVX2 INLINE void multiply_alone(const T* rows, const word* packed, const float* scales, const float* bias, T* results,
                                int64_t count, int64_t outputs, int64_t inputs) {
  if constexpr (std::is_same_v<T, float>)
    if (scales)
      return int16_product(rows, count, inputs, {packed, scales, bias, outputs, (inputs + 1) / 2}, results, outputs);
  for (int64_t panel = 0; panel * PANEL < outputs; panel++)
    multiply_panel(panel, rows, packed, bias, results, count, outputs, inputs);
}

}  // namespace
#endif

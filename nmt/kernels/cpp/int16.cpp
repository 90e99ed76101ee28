// Multiplies in 16-bit integers for training, since AVX2 takes twice as many of those as floats at a time.
// Each row and column is rounded with a scale of its own, which at these widths keeps more digits than bf16 does.

#include "integers.h"

#ifdef HAS_TILES
namespace {

// Packs one panel from matrix [outputs, inputs]. The last output is repeated to fill its panel.
AVX2 void pack_int16_rows(int64_t panel, const float* matrix, word* packed, float* scales, int64_t outputs,
                          int64_t inputs) {
  int64_t depth = (inputs + 1) / 2;
  std::vector<uint32_t> words(depth);
  for (int64_t output = panel * PANEL; output < (panel + 1) * PANEL; output++) {
    scales[output] = round_to_int16(matrix + std::min(output, outputs - 1) * inputs, words.data(), inputs);
    word* column = packed + output / HALF * HALF * depth + output % HALF;
    for (int64_t i = 0; i < depth; i++) column[i * HALF] = words[i];
  }
}

// Makes a panel of the first `columns` columns of matrix [height, width], and gives their scales and sums.
AVX2 INLINE void pack_columns(const float* matrix, int64_t height, int64_t width, int64_t columns, word* panel,
                              float* scales, float* sums) {
  int64_t depth = (height + 1) / 2;
  thread_local std::vector<float> space;  // rows that lie far apart would not stay in the cache for the second pass
  space.resize(std::max<size_t>(space.size(), 2 * depth * PANEL));
  float *strip = space.data(), squares[PANEL] = {}, totals[PANEL] = {}, factors[PANEL];
  for (int64_t row = 0; row < 2 * depth; row++, matrix += width) {
    float* own = strip + row * PANEL;
    for (int64_t i = 0; i <= PANEL; i += HALF) __builtin_prefetch(matrix + 8 * width + std::min(i, PANEL - 1));
    if (columns == PANEL && row < height) EACH(i, PANEL) own[i] = matrix[i];
    else for (int64_t i = 0; i < PANEL; i++) own[i] = i < columns && row < height ? matrix[i] : 0;
    EACH(i, PANEL) squares[i] += own[i] * own[i];
    EACH(i, PANEL) totals[i] += own[i];
  }
  for (int64_t i = 0; i < PANEL; i++) factors[i] = 1 / (scales[i] = int16_scale(squares[i])), sums[i] = totals[i];
  for (int64_t pair = 0; pair < depth; pair++, strip += 2 * PANEL)
    for (int64_t first = 0; first < PANEL; first += HALF) {
      word* words = panel + first * depth + pair * HALF;
      const float *own = strip + first, *factor = factors + first;
      EACH(i, HALF) words[i] = to_int16(own[i] * factor[i]) | uint32_t(to_int16(own[PANEL + i] * factor[i])) << 16;
    }
}

// Packs one panel from matrix [inputs, outputs].
AVX2 void pack_int16_columns(int64_t panel, const float* matrix, word* packed, float* scales, int64_t outputs,
                             int64_t inputs) {
  int64_t first = panel * PANEL;
  float sums[PANEL];
  pack_columns(matrix + first, inputs, outputs, std::min(PANEL, outputs - first), packed + first * ((inputs + 1) / 2),
               scales + first, sums);
}

// A task is a `share` of the outputs for a `block` of the rows.
AVX2 void multiply_int16(int64_t task, const float* rows, const word* packed, const float* scales, const float* bias,
                         float* results, int64_t count, int64_t outputs, int64_t inputs, int64_t block, int64_t share) {
  int64_t shares = (outputs + share - 1) / share, first = task % shares * share, start = task / shares * block;
  Matrix own = Matrix{packed, scales, bias, outputs, (inputs + 1) / 2}.columns(first, share);
  int16_product(rows + start * inputs, std::min(block, count - start), inputs, own, results + start * outputs + first,
                outputs);
}

// Adds the product of two half panels to 16 × 16 sums. Inlined, it would be short of registers.
AVX2 __attribute__((noinline)) void add_square(const word* gradients, const float* scales, const word* inputs,
                                               int64_t depth, float* sums, int64_t stride) {
  auto add = [=](EightIntegers products, int64_t row, int64_t column) AVX2 {
    return _mm256_fmadd_ps(_mm256_cvtepi32_ps((__m256i)products), _mm256_set1_ps(scales[row]),
                           _mm256_loadu_ps(sums + row * stride + column));
  };
#define TILE(ROWS, row) \
  narrow_tile<EightIntegers, ROWS>({gradients, 1, HALF}, inputs, depth, row, 0, {sums, HALF, stride}, add)
  TILE(6, 0), TILE(5, 6), TILE(5, 11);
#undef TILE
}

// Does in int16 what `bf16_gradients` in bf16.cpp does.
AVX2 void int16_gradients(int64_t task, const float* gradients, const word* packed, const float* input_scales,
                          float* d_matrix, float* d_bias, int64_t count, int64_t outputs, int64_t inputs, int64_t share,
                          int64_t adds) {
  constexpr int64_t BLOCK = 256;  // rows whose strip fits the first cache
  int64_t panels = (outputs + PANEL - 1) / PANEL, first = task % panels * PANEL, first_input = task / panels * share;
  int64_t height = std::min(PANEL, outputs - first), width = std::min(share, inputs - first_input);
  int64_t filled = (width / HALF | 1) * HALF + 2 * HALF;  // an odd number of lines, or the rows would evict each other
  packed += first_input * ((count + 1) / 2), input_scales += first_input, d_matrix += first * inputs + first_input;
  alignas(64) uint32_t strip[BLOCK / 2 * PANEL];
  float scales[PANEL], totals[PANEL];
  std::vector<float> sums(PANEL * filled);
  for (int64_t start = 0; start < count; start += BLOCK) {
    int64_t taken = std::min(BLOCK, count - start), depth = (taken + 1) / 2;
    pack_columns(gradients + start * outputs + first, taken, outputs, height, strip, scales, totals);
    if (first_input == 0)
      for (int64_t i = 0; i < height; i++) d_bias[first + i] = (adds || start ? d_bias[first + i] : 0) + totals[i];
    for (int64_t input = 0; input < width; input += HALF)
      for (int64_t top = 0; top < height; top += HALF)
        add_square(strip + top * depth, scales + top, packed + input * ((count + 1) / 2) + start / 2 * HALF, depth,
                   sums.data() + top * filled + input, filled);
  }
  for (int64_t row = 0; row < height; row++, d_matrix += inputs)
    if (adds) EACH(i, width) d_matrix[i] += sums[row * filled + i] * input_scales[i];
    else EACH(i, width) d_matrix[i] = sums[row * filled + i] * input_scales[i];
}

}  // namespace

EXPORT_TASKS(pack_int16_rows)
EXPORT_TASKS(pack_int16_columns)
EXPORT_TASKS(multiply_int16)
EXPORT_TASKS(int16_gradients)
#endif

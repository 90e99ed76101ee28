// Packs a matrix, and multiplies by it in fp32.

#include "avx2.h"

#ifdef HAS_TILES
namespace {

// Packs one panel from words [outputs, depth] with any strides. The last output is repeated to fill its panel.
AVX2 void pack_avx2(int64_t panel, const word* matrix, word* packed, int64_t outputs, int64_t depth,
                    int64_t output_stride, int64_t word_stride) {
  for (int64_t first = panel * PANEL; first < (panel + 1) * PANEL; first += HALF) {
    word* half = packed + first * depth;
    if (output_stride == 1 && first + HALF <= outputs) {
      for (int64_t i = 0; i < depth; i++) std::memcpy(half + i * HALF, matrix + first + i * word_stride, 4 * HALF);
      continue;
    }
    for (int64_t column = 0; column < HALF; column++) {
      const word* row = matrix + std::min(first + column, outputs - 1) * output_stride;
      for (int64_t i = 0; i < depth; i++) half[i * HALF + column] = row[i * word_stride];
    }
  }
}

// A task is one panel for a block of rows.
AVX2 void multiply_fp32(int64_t task, const float* rows, const word* packed, const float* bias, float* results,
                        int64_t count, int64_t outputs, int64_t inputs, int64_t block) {
  int64_t panels = (outputs + PANEL - 1) / PANEL, row = task / panels * block;
  multiply_panel(task % panels, rows + row * inputs, packed, bias, results + row * outputs,
                 std::min(block, count - row), outputs, inputs);
}

}  // namespace

EXPORT_TASKS(pack_avx2)
EXPORT_TASKS(multiply_fp32)
#endif

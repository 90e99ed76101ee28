// Multiplies in bf16. PyTorch rearranges a matrix on every call, which for a step's thin matmul
// takes as long as the sums, and it compiles and stores a kernel for every new shape.

#include "tiles.h"

#ifdef HAS_TILES
namespace {

template <class T>
INLINE uint32_t pair_of(T first, T second) {
  bf16 low, high;
  put(low, get(first)), put(high, get(second));
  return low | uint32_t(high) << 16;
}
template <>
INLINE uint32_t pair_of(bf16 first, bf16 second) {
  return first | uint32_t(second) << 16;
}

// Makes a panel of `columns` columns of matrix [inputs, width]. Zeros fill it up.
template <class T>
AVX512 INLINE void pack_strip(const T* matrix, word* panel, int64_t columns, int64_t inputs, int64_t width) {
  for (int64_t input = 0; input < inputs; input += 2, matrix += 2 * width, panel += PANEL) {
    __builtin_prefetch(matrix + 16 * width), __builtin_prefetch(matrix + 17 * width);
    if (columns == PANEL && input + 1 < inputs) {
      EACH(i, PANEL) panel[i] = pair_of(matrix[i], matrix[width + i]);
      continue;
    }
    for (int64_t i = 0; i < PANEL; i++)
      panel[i] = i < columns ? pair_of(matrix[i], input + 1 < inputs ? matrix[width + i] : T(0)) : 0;
  }
}

// Packs one panel from matrix [inputs, outputs].
template <class T>
AVX512 void pack_bf16_columns(int64_t panel, const T* matrix, word* packed, int64_t outputs, int64_t inputs) {
  int64_t first = panel * PANEL;
  pack_strip(matrix + first, packed + first * ((inputs + 1) / 2), std::min(PANEL, outputs - first), inputs, outputs);
}

// Packs one panel from matrix [outputs, inputs].
template <class T>
AVX512 void pack_bf16_rows(int64_t panel, const T* matrix, word* packed, int64_t outputs, int64_t inputs) {
  int64_t first = panel * PANEL, depth = inputs / 2;
  uint32_t row[depth];
  for (int64_t column = 0; column < PANEL; column++) {
    const T* numbers = matrix + std::min(first + column, outputs - 1) * inputs;
    EACH(i, depth) row[i] = pair_of(numbers[2 * i], numbers[2 * i + 1]);
    for (int64_t i = 0; i < depth; i++) packed[first * depth + i * PANEL + column] = row[i];
  }
}

// A task is one panel for a block of rows, which stays in the cache while the panels pass by.
AVX512 void multiply_bf16(int64_t task, const bf16* rows, const word* packed, const float* bias, bf16* results,
                          int64_t count, int64_t outputs, int64_t inputs, int64_t block) {
  int64_t panels = (outputs + PANEL - 1) / PANEL, row = task / panels * block;
  multiply_panel(task % panels, rows + row * inputs, packed, bias, results + row * outputs,
                 std::min(block, count - row), outputs, inputs);
}

// Transposes words [depth, 32] into [32, stride]
AVX512 INLINE void transpose_strip(const uint32_t* words, uint32_t* turned, int64_t depth, int64_t stride) {
  const __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  const __m512i odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
  for (int64_t first = 0; first < depth; first += 16)
    for (int64_t column = 0; column < PANEL; column += 16) {
      __m512i rows[16], next[16];
      for (int i = 0; i < 16; i++) rows[i] = _mm512_load_si512(words + (first + i) * PANEL + column);
      _Pragma("GCC unroll 4") for (int round = 0; round < 4; round++) {  // dealing out four times turns 16 × 16 round
        _Pragma("GCC unroll 8") for (int i = 0; i < 8; i++) {
          next[i] = _mm512_permutex2var_epi32(rows[2 * i], even, rows[2 * i + 1]);
          next[8 + i] = _mm512_permutex2var_epi32(rows[2 * i], odd, rows[2 * i + 1]);
        }
        _Pragma("GCC unroll 16") for (int i = 0; i < 16; i++) rows[i] = next[i];
      }
      for (int i = 0; i < 16; i++) _mm512_store_si512(turned + (column + i) * stride + first, rows[i]);
    }
}

template <int ROWS, class Finish>
AVX512 INLINE void add_tile(const word* strip, int64_t row, const word* panel, int64_t depth, const Finish& finish) {
  Tile<Floats, ROWS> tile(strip + row, 1, PANEL, panel, depth);
  EACH_ROW(r) finish(row + r, tile.left[r], tile.right[r]);
}

// d_matrix [outputs, inputs] += the transpose of gradients [count, outputs] times `packed` [count, inputs],
// and d_bias += the gradients' sum. A task is 32 outputs.
AVX512 void add_bf16_gradients(int64_t task, const bf16* gradients, const word* packed, float* d_matrix, float* d_bias,
                               int64_t count, int64_t outputs, int64_t inputs) {
  constexpr int64_t BLOCK = 256;  // rows whose strip fits the first cache
  alignas(64) uint32_t strip[BLOCK / 2 * PANEL] = {}, turned[BLOCK / 2 * PANEL];
  const uint32_t ones = pair_of(1.f, 1.f);
  int64_t first = task * PANEL, height = std::min(PANEL, outputs - first);
  for (int64_t start = 0; start < count; start += BLOCK) {
    int64_t taken = std::min(BLOCK, count - start), depth = (taken + 1) / 2;
    pack_strip(gradients + start * outputs + first, strip, height, taken, outputs);
    Tile<Floats, 1> total(&ones, 0, 0, strip, depth);
    for (int64_t i = 0; i < height; i++) d_bias[first + i] += i < 16 ? total.left[0][i] : total.right[0][i - 16];
    if (nmt_use_amx) transpose_strip(strip, turned, depth, BLOCK / 2);
    for (int64_t input = 0; input < inputs; input += PANEL) {
      const word* panel = packed + input * ((count + 1) / 2) + start / 2 * PANEL;
      __mmask32 columns = real_columns(input, inputs);
      auto add = [=](int64_t row, Floats left, Floats right) AVX512 {
        float* sums = d_matrix + (first + row) * inputs + input;
        _mm512_mask_storeu_ps(sums, columns, _mm512_maskz_loadu_ps(columns, sums) + left);
        _mm512_mask_storeu_ps(sums + 16, columns >> 16, _mm512_maskz_loadu_ps(columns >> 16, sums + 16) + right);
        __builtin_prefetch(sums + PANEL, 1), __builtin_prefetch(sums + PANEL + 16, 1);
      };
      if (nmt_use_amx) {
        amx_panel<Floats>(turned, BLOCK / 2, height, panel, depth, add);
        continue;
      }
      int64_t row = 0;
#define TILE(ROWS) add_tile<ROWS>(strip, row, panel, depth, add)
      IN_TILES(row, height, TILE)
    }
  }
}

}  // namespace

EXPORT_TYPES(pack_bf16_rows, 9)
EXPORT_TYPES(pack_bf16_columns, 9)
EXPORT_TASKS(multiply_bf16)
EXPORT_TASKS(add_bf16_gradients)
#endif

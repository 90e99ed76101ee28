// Multiplies in bf16. PyTorch rearranges a matrix on every call, which for a step's thin matmul
// takes as long as the sums, and it compiles and stores a kernel for every new shape.

#include <vector>

#include "tiles.h"

#ifdef HAS_TILES
namespace {

// Reads the numbers of a row that `columns` marks, of the next 32, as bf16. The others are zero.
AVX512 INLINE __m512i read_bf16(const bf16* numbers, __mmask32 columns) {
  return _mm512_maskz_loadu_epi16(columns, numbers);
}
AVX512 INLINE __m512i read_bf16(const float* numbers, __mmask32 columns) {
  __m512i both;
  asm("vcvtne2ps2bf16 %2, %1, %0"
      : "=v"(both)
      : "v"(_mm512_maskz_loadu_ps(columns >> 16, numbers + 16)), "v"(_mm512_maskz_loadu_ps(columns, numbers)));
  return both;
}

// Makes one row of a panel from 32 columns of a row and of the next one, if there is one.
template <class T>
AVX512 INLINE void pair_rows(const T* row, int64_t width, bool has_next, __mmask32 columns, word* pairs) {
  __m512i first = read_bf16(row, columns), second = read_bf16(row + width, has_next ? columns : 0);
  __m512i low = _mm512_unpacklo_epi16(first, second), high = _mm512_unpackhi_epi16(first, second);
  _mm512_storeu_si512(pairs, _mm512_permutex2var_epi64(low, _mm512_setr_epi64(0, 1, 8, 9, 2, 3, 10, 11), high));
  _mm512_storeu_si512(pairs + 16, _mm512_permutex2var_epi64(low, _mm512_setr_epi64(4, 5, 12, 13, 6, 7, 14, 15), high));
}

// Transposes 16 × 16 words, by dealing them out four times.
AVX512 INLINE void transpose_square(__m512i (&rows)[16]) {
  const __m512i even = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
  const __m512i odd = _mm512_add_epi32(even, _mm512_set1_epi32(1));
  __m512i next[16];
  _Pragma("GCC unroll 4") for (int round = 0; round < 4; round++) {
    _Pragma("GCC unroll 8") for (int i = 0; i < 8; i++) {
      next[i] = _mm512_permutex2var_epi32(rows[2 * i], even, rows[2 * i + 1]);
      next[8 + i] = _mm512_permutex2var_epi32(rows[2 * i], odd, rows[2 * i + 1]);
    }
    _Pragma("GCC unroll 16") for (int i = 0; i < 16; i++) rows[i] = next[i];
  }
}

// Packs from matrix [inputs, outputs]. A task is an even `block` of its rows, so that memory is read in order.
template <class T>
AVX512 void pack_bf16_transposed(int64_t task, const T* matrix, word* packed, int64_t outputs, int64_t inputs,
                                 int64_t block) {
  for (int64_t input = task * block; input < std::min(inputs, (task + 1) * block); input += 2)
    for (int64_t first = 0; first < outputs; first += PANEL)
      pair_rows(matrix + input * outputs + first, outputs, input + 1 < inputs, real_columns(first, outputs),
                packed + first * ((inputs + 1) / 2) + input / 2 * PANEL);
}

// Packs one panel from matrix [outputs, inputs]. The last output is repeated to fill its panel.
template <class T>
AVX512 void pack_bf16_rows(int64_t panel, const T* matrix, word* packed, int64_t outputs, int64_t inputs) {
  constexpr int64_t SPAN = 512;  // inputs of a row that are read in one go
  int64_t first = panel * PANEL, depth = inputs / 2;
  for (int64_t start = 0; start < inputs; start += SPAN)
    for (int64_t column = 0; column < PANEL; column += 16) {
      __m512i squares[SPAN / 32][16];
      int64_t end = std::min(inputs, start + SPAN);
      for (int64_t i = 0; i < 16; i++) {
        const T* numbers = matrix + std::min(first + column + i, outputs - 1) * inputs;
        for (int64_t input = start; input < end; input += 32)
          squares[(input - start) / 32][i] = read_bf16(numbers + input, real_columns(input, inputs));
      }
      for (int64_t input = start; input < end; input += 32) {
        auto& square = squares[(input - start) / 32];
        transpose_square(square);
        for (int64_t i = 0; i < std::min<int64_t>(16, depth - input / 2); i++)
          _mm512_storeu_si512(packed + first * depth + (input / 2 + i) * PANEL + column, square[i]);
      }
    }
}

// A task is a `share` of the outputs for a block of rows, which stays in the cache while the panels pass by.
AVX512 void bf16_product(int64_t task, const bf16* rows, const word* packed, const float* bias, bf16* results,
                         int64_t count, int64_t outputs, int64_t inputs, int64_t block, int64_t share) {
  int64_t shares = (outputs + share - 1) / share, first = task % shares * share, row = task / shares * block, gap = 0;
  rows += row * inputs, count = std::min(block, count - row);
  // Rows that lie a multiple of 2 kB apart evict each other from the first cache, so they are copied with gaps.
  if (inputs % 1024 == 0 && share > PANEL) {
    thread_local std::vector<bf16> space;
    int64_t stride = inputs + 2 * (gap = 16);
    space.resize(std::max<size_t>(space.size(), count * stride));
    for (int64_t i = 0; i < count; i++) std::copy_n(rows + i * inputs, inputs, space.data() + i * stride);
    rows = space.data();
  }
  for (int64_t output = first; output < std::min(outputs, first + share); output += PANEL)
    multiply_panel(output / PANEL, rows, packed, bias, results + row * outputs, count, outputs, inputs, gap);
}

// Transposes words [depth, 32] into [32, stride]
AVX512 INLINE void transpose_strip(const uint32_t* words, uint32_t* turned, int64_t depth, int64_t stride) {
  for (int64_t first = 0; first < depth; first += 16)
    for (int64_t column = 0; column < PANEL; column += 16) {
      __m512i rows[16];
      for (int i = 0; i < 16; i++) rows[i] = _mm512_load_si512(words + (first + i) * PANEL + column);
      transpose_square(rows);
      for (int i = 0; i < 16; i++) _mm512_store_si512(turned + (column + i) * stride + first, rows[i]);
    }
}

template <int ROWS, class Finish>
AVX512 INLINE void add_tile(const word* strip, int64_t row, const word* panel, int64_t depth, const Finish& finish,
                            FetchAhead& fetch) {
  Tile<Floats, ROWS> tile(strip + row, 1, PANEL, panel, depth, fetch);
  EACH_ROW(r) finish(row + r, tile.left[r], tile.right[r]);
}

// d_matrix [outputs, inputs] = the transpose of gradients [count, outputs] times `packed` [count, inputs], and d_bias =
// the gradients' sum. With `adds`, both are added to. A task is 32 outputs for a `share` of the inputs.
AVX512 void bf16_gradients(int64_t task, const bf16* gradients, const word* packed, float* d_matrix, float* d_bias,
                           int64_t count, int64_t outputs, int64_t inputs, int64_t share, int64_t adds) {
  constexpr int64_t BLOCK = 256;  // rows whose strip fits the first cache
  alignas(64) uint32_t strip[BLOCK / 2 * PANEL] = {}, turned[BLOCK / 2 * PANEL];
  const uint32_t ones = 0x3f803f80;
  int64_t panels = (outputs + PANEL - 1) / PANEL, first = task % panels * PANEL, first_input = task / panels * share;
  int64_t height = std::min(PANEL, outputs - first);
  for (int64_t start = 0; start < count; start += BLOCK, adds = true) {
    int64_t taken = std::min(BLOCK, count - start), depth = (taken + 1) / 2;
    for (int64_t i = 0; i < taken; i += 2) {
      const bf16* row = gradients + (start + i) * outputs + first;
      __builtin_prefetch(row + 16 * outputs), __builtin_prefetch(row + 17 * outputs);
      pair_rows(row, outputs, i + 1 < taken, real_columns(first, outputs), strip + i / 2 * PANEL);
    }
    if (first_input == 0) {
      Tile<Floats, 1> total(&ones, 0, 0, strip, depth);
      for (int64_t i = 0; i < height; i++)
        d_bias[first + i] = (adds ? d_bias[first + i] : 0) + (i < 16 ? total.left[0][i] : total.right[0][i - 16]);
    }
    if (nmt_use_amx) transpose_strip(strip, turned, depth, BLOCK / 2);
    for (int64_t input = first_input; input < std::min(inputs, first_input + share); input += PANEL) {
      const word* panel = packed + input * ((count + 1) / 2) + start / 2 * PANEL;
      __mmask32 columns = real_columns(input, inputs), earlier = adds ? columns : 0;
      auto add = [=](int64_t row, Floats left, Floats right) AVX512 {
        float* sums = d_matrix + (first + row) * inputs + input;
        _mm512_mask_storeu_ps(sums, columns, _mm512_maskz_loadu_ps(earlier, sums) + left);
        _mm512_mask_storeu_ps(sums + 16, columns >> 16, _mm512_maskz_loadu_ps(earlier >> 16, sums + 16) + right);
        __builtin_prefetch(sums + PANEL, 1), __builtin_prefetch(sums + PANEL + 16, 1);
      };
      if (nmt_use_amx) {
        amx_panel<Floats>(turned, BLOCK / 2, height, panel, depth, add);
        continue;
      }
      int64_t row = 0;
      FetchAhead fetch(panel + PANEL * ((count + 1) / 2), height);
#define TILE(ROWS) add_tile<ROWS>(strip, row, panel, depth, add, fetch)
      IN_TILES(row, height, TILE)
    }
  }
}

}  // namespace

EXPORT_TYPES(pack_bf16_rows, 9)
EXPORT_TYPES(pack_bf16_transposed, 9)
EXPORT_TASKS(bf16_product)
EXPORT_TASKS(bf16_gradients)
#endif

// A bf16 matrix product for one matrix that is used many times, on CPUs with AVX-512 BF16.
// PyTorch rearranges the matrix on every call, which for a step's thin product takes as long as the sums.

#include "common.h"

#if defined(__x86_64__) && defined(__linux__) && !defined(__clang__) && __GNUC__ >= 11
#include <immintrin.h>

#include <algorithm>

#define BF16_CPU __attribute__((target("avx512bf16,avx512bw,avx512vl,avx512dq")))

namespace {

// A tile of 12 × 32 sums fills 24 of the 32 vector registers.
constexpr int64_t TILE_ROWS = 12, PANEL = 32;

// Lays out matrix [outputs, inputs] as [panel, inputs / 2, 32, 2], since an instruction takes inputs in pairs.
// The last panel starts at zero, which fills it up.
template <class T>
BF16_CPU void pack(int64_t panel, const T* matrix, uint32_t* packed, int64_t outputs, int64_t inputs,
                   int64_t output_stride, int64_t input_stride) {
  int64_t columns = std::min(PANEL, outputs - panel * PANEL);
  for (int64_t input = 0; input < inputs; input += 2)
    EACH(column, columns) {
      const T* pair = matrix + (panel * PANEL + column) * output_stride + input * input_stride;
      bf16 first, second;
      put(first, get(pair[0])), put(second, get(pair[input_stride]));
      packed[(panel * inputs + input) / 2 * PANEL + column] = first | uint32_t(second) << 16;
    }
}

template <int ROWS>
BF16_CPU INLINE void tile(const bf16* rows, const uint32_t* panel, const float* bias, bf16* results, int64_t outputs,
                          int64_t inputs, __mmask32 columns) {
  __m512 left[ROWS], right[ROWS];
  for (int r = 0; r < ROWS; r++) left[r] = _mm512_loadu_ps(bias), right[r] = _mm512_loadu_ps(bias + 16);
  for (int64_t input = 0; input < inputs; input += 2, panel += PANEL) {
    auto left_weights = (__m512bh)_mm512_loadu_si512(panel), right_weights = (__m512bh)_mm512_loadu_si512(panel + 16);
#pragma GCC unroll 12
    for (int r = 0; r < ROWS; r++) {
      int32_t pair;
      std::memcpy(&pair, rows + r * inputs + input, sizeof pair);
      left[r] = _mm512_dpbf16_ps(left[r], (__m512bh)_mm512_set1_epi32(pair), left_weights);
      right[r] = _mm512_dpbf16_ps(right[r], (__m512bh)_mm512_set1_epi32(pair), right_weights);
    }
  }
  for (int r = 0; r < ROWS; r++)
    _mm512_mask_storeu_epi16(results + r * outputs, columns, (__m512i)_mm512_cvtne2ps_pbh(right[r], left[r]));
}

// A task is one tile. Consecutive tasks share a panel, so each thread reads only its own part of the matrix.
BF16_CPU void multiply(int64_t task, const bf16* rows, const uint32_t* packed, const float* bias, bf16* results,
                       int64_t count, int64_t outputs, int64_t inputs) {
  int64_t tiles = (count + TILE_ROWS - 1) / TILE_ROWS, first = task / tiles * PANEL, row = task % tiles * TILE_ROWS;
  __mmask32 columns = (uint64_t(1) << std::min(PANEL, outputs - first)) - 1;
  packed += first * inputs / 2, bias += first, results += first;
#define TILE(ROWS) tile<ROWS>(rows + row * inputs, packed, bias, results + row * outputs, outputs, inputs, columns)
  if (row + TILE_ROWS <= count) return TILE(TILE_ROWS);
  for (; row + 4 <= count; row += 4) TILE(4);
  for (; row < count; row++) TILE(1);
}

}  // namespace

EXPORT(pack)
extern "C" void nmt_multiply(int, int tasks, const int64_t* words) { run(multiply, tasks, words); }
#endif

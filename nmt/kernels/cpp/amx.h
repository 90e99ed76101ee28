// Multiplies on Intel's matrix unit, which reads the panels of tiles.h as they are. Its registers hold 16 × 16 words.

#pragma once

#include "calling.h"

#ifdef HAS_TILES
namespace {

constexpr int64_t AMX_ROWS = 16;

struct alignas(64) TileShapes {
  uint8_t palette = 1, unused[15] = {};
  uint16_t bytes[16] = {};
  uint8_t rows[16] = {};
};

// Registers 0 to 3 hold sums, 4 and 5 inputs, and 6 and 7 weights. PyTorch sets its own shapes in between.
inline void shape_tiles(int64_t height, int64_t words) {
  TileShapes wanted, current;
  for (int i = 0; i < 8; i++)
    wanted.bytes[i] = i == 4 || i == 5 ? 4 * words : 64, wanted.rows[i] = i < 6 ? height : words;
  asm volatile("sttilecfg %0" : "=m"(current));
  if (std::memcmp(&wanted, &current, sizeof wanted)) asm volatile("ldtilecfg %0" : : "m"(wanted));
}

#define LOAD(tile, place, stride) \
  asm volatile("tileloadd (%0,%1,4), %%tmm" #tile : : "r"(place), "r"(int64_t(stride)) : "memory")
#define STORE(tile, place) asm volatile("tilestored %%tmm" #tile ", (%0,%1,4)" : : "r"(place), "r"(PANEL) : "memory")
#define ADD_PRODUCTS(sums, inputs, weights)                                \
  if constexpr (std::is_same_v<Sums, Floats>)                              \
    asm volatile("tdpbf16ps %tmm" #weights ", %tmm" #inputs ", %tmm" #sums); \
  else                                                                     \
    asm volatile("tdpbsud %tmm" #weights ", %tmm" #inputs ", %tmm" #sums)

// Multiplies rows [count, stride] by one panel, and hands each row's sums to `finish(row, left, right)`.
template <class Sums, class Finish>
AVX512 INLINE void amx_panel(const word* rows, int64_t stride, int64_t count, const word* panel, int64_t depth,
                             const Finish& finish) {
  int64_t height = std::min(AMX_ROWS, count), words = 16;
  while (depth % words) words--;
  shape_tiles(height, words);
  alignas(64) Sums sums[2 * AMX_ROWS][2];
  // The last tiles move up, over rows that are done, so that none sticks out.
  auto tile_at = [=](int64_t row) { return std::min(row, count - height); };
  auto hand_over = [&](int64_t row) AVX512 {
    for (int64_t half = 0; half < 2; half++, row += height)
      for (int64_t r = row, own = half * AMX_ROWS - tile_at(row); r < std::min(count, row + height); r++)
        finish(r, sums[own + r][0], sums[own + r][1]);
  };
  int64_t row = 0;
  for (; row < count; row += 2 * height) {
    int64_t upper = tile_at(row), lower = tile_at(row + height);
    asm volatile("tilezero %tmm0\n\ttilezero %tmm1\n\ttilezero %tmm2\n\ttilezero %tmm3");
    for (int64_t i = 0; i < depth; i += words) {
      LOAD(4, rows + upper * stride + i, stride);
      LOAD(6, panel + i * PANEL, PANEL);
      ADD_PRODUCTS(0, 4, 6);
      LOAD(7, panel + i * PANEL + 16, PANEL);
      ADD_PRODUCTS(1, 4, 7);
      if (lower == upper) continue;
      LOAD(5, rows + lower * stride + i, stride);
      ADD_PRODUCTS(2, 5, 6);
      ADD_PRODUCTS(3, 5, 7);
    }
    if (row) hand_over(row - 2 * height);  // while the matrix unit is at work
    STORE(0, &sums[0][0]);
    STORE(1, &sums[0][1]);
    STORE(2, &sums[AMX_ROWS][0]);
    STORE(3, &sums[AMX_ROWS][1]);
  }
  hand_over(row - 2 * height);
}

#undef LOAD
#undef STORE
#undef ADD_PRODUCTS

}  // namespace
#endif

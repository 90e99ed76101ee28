// Computes the attention of one query, over rows of keys and values that may lie anywhere.

#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "cpu.h"

#define UNROLLED(i, count) _Pragma("GCC unroll 16") for (int i = 0; i < (count); i++)

namespace {

typedef float Eight __attribute__((vector_size(32)));
typedef float Sixteen __attribute__((vector_size(64)));

// Holds the steps for vectors of L numbers. Each takes L positions at a time, and none has a chain of single additions.
template <class Vector, int L = sizeof(Vector) / sizeof(float)>
struct InLanes {
  // Makes `left` the sums of its neighbouring numbers, followed by those of `right`.
  template <int... I>
  static INLINE void add_neighbours(Vector& left, const Vector& right, std::integer_sequence<int, I...>) {
#ifdef __clang__
    left = __builtin_shufflevector(left, right, (2 * I)...) + __builtin_shufflevector(left, right, (2 * I + 1)...);
#else
    using Order = decltype(left < right);
    left = __builtin_shuffle(left, right, Order{(2 * I)...}) + __builtin_shuffle(left, right, Order{(2 * I + 1)...});
#endif
  }

  // Computes the query's dot products with the L keys that begin at `starts`.
  static INLINE void dots(const float* query, const float* keys, const int64_t* starts, int64_t size, float scale,
                          float* results) {
    Vector sums[L] = {}, asked, key;
    int64_t i = 0;
    for (; i + L <= size; i += L) {
      std::memcpy(&asked, query + i, sizeof asked);
      UNROLLED(s, L) std::memcpy(&key, keys + starts[s] + i, sizeof key), sums[s] += asked * key;
    }
    UNROLLED(level, __builtin_ctz(L))
      UNROLLED(s, L / 2 >> level)
        add_neighbours(sums[s << (level + 1)], sums[(2 * s + 1) << level], std::make_integer_sequence<int, L>());
    sums[0] *= scale, std::memcpy(results, &sums[0], sizeof key);
    for (; i < size; i++) UNROLLED(s, L) results[s] += query[i] * keys[starts[s] + i] * scale;
  }

  // Turns `count` scores into weights. There is room up to the next multiple of L.
  static INLINE void softmax(float* scores, int32_t count) {
    float tops[L], sums[L];
    EACH(i, L) tops[i] = -1e30f, sums[i] = 0;
    for (int32_t s = 0; s < count; s += L)
      EACH(i, L) tops[i] = larger(s + int32_t(i) < count ? scores[s + i] : -1e30f, tops[i]);
    UNROLLED(level, __builtin_ctz(L)) EACH(i, L / 2 >> level) tops[i] = larger(tops[i], tops[i + (L / 2 >> level)]);
    for (int32_t s = 0; s < count; s += L)
      EACH(i, L) sums[i] += scores[s + i] = s + int32_t(i) < count ? exponential(scores[s + i] - tops[0]) : 0;
    UNROLLED(level, __builtin_ctz(L)) EACH(i, L / 2 >> level) sums[i] += sums[i + (L / 2 >> level)];
    for (int32_t s = 0; s < count; s += L) EACH(i, L) scores[s + i] *= 1 / sums[0];
  }

  // Computes COUNT units of the result from `first` on, each with the weights of its own head.
  template <class Unit, int COUNT>
  static INLINE void weighted_sums(const float* weights, int64_t filled, int32_t size, const float* values,
                                   const int64_t* starts, int64_t count, int32_t first, float* result) {
    constexpr int WIDTH = sizeof(Unit) / sizeof(float);
    Unit sums[COUNT] = {}, part;
    const float* own[COUNT];
    UNROLLED(i, COUNT) own[i] = weights + (first + i * WIDTH) / size * filled;
    for (int64_t s = 0; s < count; s++)
      UNROLLED(i, COUNT)
        std::memcpy(&part, values + starts[s] + first + i * WIDTH, sizeof part), sums[i] += own[i][s] * part;
    UNROLLED(i, COUNT) std::memcpy(result + first + i * WIDTH, &sums[i], sizeof part);
  }

  static INLINE void mix(float* scores, int64_t filled, const float* values, const int64_t* starts, int64_t count,
                         int64_t heads, int64_t width, float* result) {
    for (int64_t head = 0; head < heads; head++) softmax(scores + head * filled, count);
    int32_t size = width / heads, i = 0;
    bool fits = heads == 1 || size % L == 0;  // no vector lies across two heads
    for (; fits && i + 8 * L <= width; i += 8 * L)
      weighted_sums<Vector, 8>(scores, filled, size, values, starts, count, i, result);
    for (; fits && i + 2 * L <= width; i += 2 * L)
      weighted_sums<Vector, 2>(scores, filled, size, values, starts, count, i, result);
    for (; fits && i + L <= width; i += L)
      weighted_sums<Vector, 1>(scores, filled, size, values, starts, count, i, result);
    for (; i < width; i++) weighted_sums<float, 1>(scores, filled, size, values, starts, count, i, result);
  }
};

// Holds the rows that a query reads, and its scores [heads, filled] for them.
struct RowAttention {
  std::vector<int64_t> rows, starts;
  std::vector<float> scores;
  int64_t filled = 0;  // the number of rows, rounded up to whole vectors

  INLINE void prepare(int64_t heads, int64_t width) {
    int64_t count = rows.size();
    filled = (count + 15) / 16 * 16;
    starts.resize(std::max<size_t>(starts.size(), filled));
    scores.resize(std::max<size_t>(scores.size(), heads * filled));
    for (int64_t s = 0; s < filled; s++) starts[s] = rows[std::min(s, count - 1)] * width;
  }

  INLINE void score(const float* query, const float* keys, int64_t heads, int64_t width, float scale) {
    prepare(heads, width);
    for (int64_t head = 0, size = width / heads, lanes = is_wide(heads, width) ? 16 : 8; head < heads; head++)
      for (int64_t s = 0; s < int64_t(rows.size()); s += lanes) {
        float* own = &scores[head * filled + s];
        if (lanes == 16) InLanes<Sixteen>::dots(query + head * size, keys + head * size, &starts[s], size, scale, own);
        else InLanes<Eight>::dots(query + head * size, keys + head * size, &starts[s], size, scale, own);
      }
  }

  // Takes the softmax of the scores, and with it each head's weighted sum of the values.
  INLINE void mix(const float* values, int64_t heads, int64_t width, float* result) {
    int64_t count = rows.size();
    for (int64_t s = 0; s < count; s++) starts[s] = rows[s] * width;
    if (is_wide(heads, width))
      InLanes<Sixteen>::mix(scores.data(), filled, values, starts.data(), count, heads, width, result);
    else
      InLanes<Eight>::mix(scores.data(), filled, values, starts.data(), count, heads, width, result);
  }

  static INLINE bool is_wide(int32_t heads, int32_t width) {
#ifdef HAS_TILES
    return nmt_use_avx512 && width / heads % 16 == 0;
#else
    return false;
#endif
  }
};

}  // namespace

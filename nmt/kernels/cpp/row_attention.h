// Computes the attention of one query, over rows of keys and values that may lie anywhere.

#pragma once

#include <vector>

#include "common.h"

namespace {

typedef float Eight __attribute__((vector_size(32), aligned(4), may_alias));
typedef int32_t Order __attribute__((vector_size(32)));

#ifdef __clang__
#define MIXED(left, right, ...) __builtin_shufflevector(left, right, __VA_ARGS__)
#else
#define MIXED(left, right, ...) __builtin_shuffle(left, right, Order{__VA_ARGS__})
#endif
#define ADD_NEIGHBOURS(a, b) (MIXED(a, b, 0, 2, 8, 10, 4, 6, 12, 14) + MIXED(a, b, 1, 3, 9, 11, 5, 7, 13, 15))
#define UNROLLED(i, count) _Pragma("GCC unroll 8") for (int i = 0; i < count; i++)

// Computes the query's dot products with the eight keys that begin at `starts`.
INLINE void eight_dots(const float* query, const float* keys, const int64_t* starts, int64_t size, float* results) {
  Eight sums[8] = {};
  int64_t i = 0;
  for (; i + 8 <= size; i += 8)
    UNROLLED(s, 8) sums[s] += *(const Eight*)(query + i) * *(const Eight*)(keys + starts[s] + i);
  UNROLLED(s, 4) sums[s] = ADD_NEIGHBOURS(sums[2 * s], sums[2 * s + 1]);
  Eight low = ADD_NEIGHBOURS(sums[0], sums[1]), high = ADD_NEIGHBOURS(sums[2], sums[3]);
  *(Eight*)results = MIXED(low, high, 0, 1, 2, 3, 8, 9, 10, 11) + MIXED(low, high, 4, 5, 6, 7, 12, 13, 14, 15);
  for (; i < size; i++) UNROLLED(s, 8) results[s] += query[i] * keys[starts[s] + i];
}

// Adds up COUNT numbers or vectors of each row that begins at `starts`, with weights. The sums stay in registers.
template <class Unit, int COUNT>
INLINE void weighted_sum(const float* weights, const float* rows, const int64_t* starts, int64_t count, float scale,
                         float* results) {
  constexpr int64_t WIDTH = sizeof(Unit) / sizeof(float);
  Unit sums[COUNT] = {}, row;
  for (int64_t s = 0; s < count; s++)
    UNROLLED(i, COUNT) std::memcpy(&row, rows + starts[s] + i * WIDTH, sizeof row), sums[i] += weights[s] * row;
  UNROLLED(i, COUNT) row = sums[i] * scale, std::memcpy(results + i * WIDTH, &row, sizeof row);
}

// Holds the rows that a query reads, and its scores [heads, filled] for them.
struct RowAttention {
  std::vector<int64_t> rows, starts;
  std::vector<float> scores;
  int64_t filled = 0;  // the number of rows, rounded up to eight

  INLINE void prepare(int64_t heads, int64_t width) {
    filled = (rows.size() + 7) / 8 * 8;
    starts.resize(filled), scores.resize(heads * filled);
    for (int64_t s = 0; s < filled; s++) starts[s] = rows[s < int64_t(rows.size()) ? s : 0] * width;
  }

  INLINE void score(const float* query, const float* keys, int64_t heads, int64_t width, float scale) {
    prepare(heads, width);
    for (int64_t head = 0, size = width / heads; head < heads; head++)
      for (int64_t s = 0; s < filled; s += 8)
        eight_dots(query + head * size, keys + head * size, &starts[s], size, &scores[head * filled + s]);
    float* all = scores.data();
    for (int64_t s = 0; s < heads * filled; s += 8) EACH(i, 8) all[s + i] *= scale;
  }

  // Takes the softmax of the scores, and with it each head's weighted sum of the values.
  INLINE void mix(const float* values, int64_t heads, int64_t width, float* result) {
    typedef float Vector __attribute__((vector_size(32)));
    int64_t count = rows.size(), size = width / heads;
    for (int64_t s = 0; s < count; s++) starts[s] = rows[s] * width;
    float* odds = scores.data();
    for (float* own = odds; own < odds + heads * filled; own += filled) {
      float largest = -__builtin_inff();
      for (int64_t s = 0; s < count; s++) largest = larger(own[s], largest);
      for (int64_t s = 0; s < filled; s += 8) EACH(i, 8) own[s + i] -= largest;
    }
    for (int64_t s = 0; s < heads * filled; s += 8) EACH(i, 8) odds[s + i] = exponential(odds[s + i]);
    for (int64_t head = 0; head < heads; head++, odds += filled, values += size, result += size) {
      float total = 0;
      for (int64_t s = 0; s < count; s++) total += odds[s];
      int64_t i = 0, *at = starts.data();
      for (; i + 64 <= size; i += 64) weighted_sum<Vector, 8>(odds, values + i, at, count, 1 / total, result + i);
      for (; i + 32 <= size; i += 32) weighted_sum<Vector, 4>(odds, values + i, at, count, 1 / total, result + i);
      for (; i + 8 <= size; i += 8) weighted_sum<Vector, 1>(odds, values + i, at, count, 1 / total, result + i);
      for (; i < size; i++) weighted_sum<float, 1>(odds, values + i, at, count, 1 / total, result + i);
    }
  }
};

}  // namespace

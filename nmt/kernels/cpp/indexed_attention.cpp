// Computes the Transformer's attention in decoding, over the rows of keys and values that a list of indices names.
// A task is one query, and `sharing` neighbouring queries have the same list.
// `biases` is null or [heads, bias_rows, positions], and the queries take its rows in turn.

#include <vector>

#include "calling.h"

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

INLINE void indexed_attention(int64_t row, const float* queries, const float* keys, const float* values,
                              const int32_t* indices, const float* biases, float* results, int64_t sharing,
                              int64_t bias_rows, int64_t stored, int64_t positions, int64_t heads, int64_t d) {
  typedef float Vector __attribute__((vector_size(32)));
  thread_local std::vector<int64_t> start_buffer;
  thread_local std::vector<float> odds_buffer;
  start_buffer.resize(positions + 8), odds_buffer.resize(heads * (positions + 8));
  int64_t *starts = start_buffer.data(), count = 0, size = d / heads;
  indices += row / sharing * positions;
  for (int64_t s = 0; s < positions; s++)
    if (0 <= indices[s] && indices[s] < stored) starts[count++] = indices[s] * d;
  int64_t filled = (count + 7) / 8 * 8;
  for (int64_t s = count; s < filled; s++) starts[s] = starts[0];
  if (sharing == 1)  // the rows lie far apart, where the CPU would not guess them
    for (int64_t s = 0; s < count; s++)
      for (int64_t i = starts[s]; i < starts[s] + d; i += 16)
        __builtin_prefetch(keys + i), __builtin_prefetch(values + i);

  float *odds = odds_buffer.data(), scale = 1 / __builtin_sqrtf(size);
  for (int64_t head = 0; head < heads; head++) {
    float *scores = odds + head * filled, largest = -__builtin_inff();
    for (int64_t s = 0; s < filled; s += 8)
      eight_dots(queries + row * d + head * size, keys + head * size, starts + s, size, scores + s);
    if (biases) {
      const float* bias = biases + (head * bias_rows + row % bias_rows) * positions;
      for (int64_t s = 0, taken = 0; s < positions; s++)
        if (0 <= indices[s] && indices[s] < stored) scores[taken++] += bias[s] / scale;  // scores are scaled later
      for (int64_t s = count; s < filled; s++) scores[s] = scores[0];
    }
    for (int64_t s = 0; s < count; s++) largest = larger(scores[s], largest);
    for (int64_t s = 0; s < filled; s += 8) EACH(i, 8) scores[s + i] -= largest;
  }
  for (int64_t s = 0; s < heads * filled; s += 8) EACH(i, 8) odds[s + i] = exponential(odds[s + i] * scale);
  for (int64_t first = 0; first < d; first += size, odds += filled) {
    float total = 0, *result = results + row * d + first;
    for (int64_t s = 0; s < count; s++) total += odds[s];
    const float* head_values = values + first;
    int64_t i = 0;
    for (; i + 32 <= size; i += 32) weighted_sum<Vector, 4>(odds, head_values + i, starts, count, 1 / total, result + i);
    for (; i + 8 <= size; i += 8) weighted_sum<Vector, 1>(odds, head_values + i, starts, count, 1 / total, result + i);
    for (; i < size; i++) weighted_sum<float, 1>(odds, head_values + i, starts, count, 1 / total, result + i);
  }
}

}  // namespace

EXPORT_AS(indexed_attention, PerCpu<indexed_attention>::call, PerCpu<indexed_attention>::call, 2)

// Trains a Transformer on ragged rows: the real tokens of all sentences, one after another, with no padding.

#include <vector>

#include "calling.h"
#include "dropout.h"

namespace {

template <class Term>
INLINE float sum_of(int64_t count, const Term& term) {
  constexpr int64_t LANES = 64;  // several vectors, so that no addition waits for the last
  float lanes[LANES] = {}, sum = 0;
  int64_t whole = count / LANES * LANES;
  for (int64_t first = 0; first < whole; first += LANES) EACH(i, LANES) lanes[i] += term(first + i);
  EACH(i, count - whole) lanes[i] += term(whole + i);
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < LANES; i++) sum += lanes[i];
  return sum;
}

// ---- Dropout, the residual connection and the norm. RMS norm has no bias, and subtracts no mean.

// sums = states + dropout(change), and normed = norm(sums). `change` and `new_states`, a copy in float, may be null.
template <class T>
INLINE void add_and_norm(int64_t row, const float* states, const T* change, const float* weight, const float* bias,
                         float* sums, float* statistics, T* normed, float* new_states, int64_t d, double epsilon,
                         int64_t seed, double rate) {
  int64_t at = row * d;
  Dropout factor(seed, rate);
  states += at, sums += at;
  if (!change) EACH(i, d) sums[i] = states[i];
  else if (rate) EACH(i, d) sums[i] = states[i] + get(change[at + i]) * factor(at + i);
  else EACH(i, d) sums[i] = states[i] + get(change[at + i]);
  float mean = bias ? sum_of(d, [=](int64_t i) { return sums[i]; }) / d : 0, results[d];
  float variance = sum_of(d, [=](int64_t i) { return (sums[i] - mean) * (sums[i] - mean); }) / d;
  float scale = 1 / __builtin_sqrtf(variance + epsilon);
  statistics[2 * row] = mean, statistics[2 * row + 1] = scale;
  EACH(i, d) results[i] = (sums[i] - mean) * scale * weight[i];
  if (bias) EACH(i, d) results[i] += bias[i];
  EACH(i, d) put(normed[at + i], results[i]);
  if (new_states) EACH(i, d) new_states[at + i] = results[i];
}

// A task is a block of rows, and gives their part [2, d] of the gradients of the weight and the bias.
// `d_new_states` is the gradient of the norm's copy in float if `is_post`, and otherwise that of the sums.
template <class T>
INLINE void add_and_norm_backward(int64_t task, const float* d_new_states, const T* d_normed, const float* sums,
                                  const float* statistics, const float* weight, float* d_states, T* d_change,
                                  float* parts, int64_t count, int64_t block, int64_t d, int64_t is_centred,
                                  int64_t is_post, int64_t seed, double rate) {
  Dropout factor(seed, rate);
  float *d_weight = parts + 2 * task * d, *d_bias = d_weight + d, space[2 * d], *unit = space, *d_unit = space + d;
  float through_norm = is_post, around_norm = !is_post;
  EACH(i, 2 * d) d_weight[i] = 0;
  for (int64_t row = task * block; row < std::min(count, (task + 1) * block); row++) {
    int64_t at = row * d;
    float mean = statistics[2 * row], scale = statistics[2 * row + 1];
    EACH(i, d) {
      float gradient = get(d_normed[at + i]) + through_norm * d_new_states[at + i];
      unit[i] = (sums[at + i] - mean) * scale, d_unit[i] = gradient * weight[i];
      d_weight[i] += gradient * unit[i], d_bias[i] += gradient;
    }
    float d_mean = is_centred ? sum_of(d, [=](int64_t i) { return d_unit[i]; }) / d : 0;
    float d_spread = sum_of(d, [=](int64_t i) { return d_unit[i] * unit[i]; }) / d;
    EACH(i, d)
      d_states[at + i] = scale * (d_unit[i] - d_mean - unit[i] * d_spread) + around_norm * d_new_states[at + i];
    if (d_change && rate) EACH(i, d) put(d_change[at + i], d_states[at + i] * factor(at + i));
    else if (d_change) EACH(i, d) put(d_change[at + i], d_states[at + i]);
  }
}

// ---- Attention. A task is one head of one sentence, whose small matrices are multiplied in float.

constexpr int64_t SQUARE = 16;
INLINE int64_t rounded_up(int64_t size) { return (size + SQUARE - 1) / SQUARE * SQUARE; }

// A matrix in a thread's scratch space. Its sides are rounded up, and what lies beyond them reaches no real result.
struct Small {
  float* first;
  int64_t rows, columns, row_stride, column_stride = 1;

  INLINE float* operator[](int64_t row) const { return first + row * row_stride; }
  INLINE Small transposed() const { return {first, columns, rows, column_stride, row_stride}; }
};

// Hands out up to `count` matrices of no more than `rows` × `columns`, either way round.
class Scratch {
  float* next;

 public:
  INLINE Scratch(int64_t count, int64_t rows, int64_t columns) {
    thread_local std::vector<float> space;
    space.resize(std::max<size_t>(space.size(), count * rounded_up(rows) * rounded_up(columns) + SQUARE));
    next = space.data() + -uintptr_t(space.data()) % 64 / sizeof(float);
  }
  INLINE Small matrix(int64_t rows, int64_t columns) {
    Small taken{next, rows, columns, rounded_up(columns)};
    next += rounded_up(rows) * taken.row_stride;
    return taken;
  }
};

template <int LANES>
INLINE void multiply_in_lanes(const Small& left, const Small& right, const Small& results) {
  typedef float Vector __attribute__((vector_size(4 * LANES), may_alias));
  for (int64_t row = 0; row < left.rows; row += 8)
    for (int64_t column = 0; column < right.columns; column += LANES) {
      Vector sums[8] = {};
      for (int64_t i = 0; i < left.columns; i++) {
        Vector numbers = *(const Vector*)(right[i] + column);
        _Pragma("GCC unroll 8") for (int r = 0; r < 8; r++) sums[r] += left[row + r][i * left.column_stride] * numbers;
      }
      _Pragma("GCC unroll 8") for (int r = 0; r < 8; r++) *(Vector*)(results[row + r] + column) = sums[r];
    }
}

// results = left · right. Only `left` may be transposed.
void multiply_small(const Small& left, const Small& right, const Small& results) {
#ifdef HAS_TILES
  if (nmt_use_avx512) return with_avx512<multiply_in_lanes<16>>(left, right, results);
  if (nmt_has_avx2) return with_avx2<multiply_in_lanes<8>>(left, right, results);
#endif
  multiply_in_lanes<4>(left, right, results);
}

// One head's columns of one sentence's rows, in an array [N, heads · size].
struct Head {
  int64_t first, rows, size, width;

  INLINE Head(int64_t task, const int64_t* starts, int64_t heads, int64_t size) : size(size), width(heads * size) {
    int64_t sentence = task / heads;
    first = starts[sentence] * width + task % heads * size, rows = starts[sentence + 1] - starts[sentence];
  }
  template <class T>
  INLINE Small read(const T* array, Scratch& scratch) const {
    Small own = scratch.matrix(rows, size);
    for (int64_t row = 0; row < rows; row++) EACH(i, size) own[row][i] = get(array[first + row * width + i]);
    return own;
  }
  template <class T>
  INLINE Small read_transposed(const T* array, Scratch& scratch) const {
    Small own = scratch.matrix(size, rows);
    for (int64_t row = 0; row < rows; row++)
      for (int64_t i = 0; i < size; i++) own[i][row] = get(array[first + row * width + i]);
    return own;
  }
  template <class T>
  INLINE void write_product(const Small& left, const Small& right, T* array, Scratch scratch) const {
    Small own = scratch.matrix(rows, size);
    multiply_small(left, right, own);
    for (int64_t row = 0; row < rows; row++) EACH(i, size) put(array[first + row * width + i], own[row][i]);
  }
};

// `bias` [heads, most_queries, most_keys] may be null. The weights before dropout are kept for the backward pass,
// as [sentences · heads, most_queries, most_keys].
template <class T>
INLINE void ragged_attention(int64_t task, const T* queries, const T* keys, const T* values,
                             const int64_t* query_starts, const int64_t* key_starts, float* kept_weights, int64_t heads,
                             int64_t size, int64_t most_queries, int64_t most_keys, int64_t seed, double rate,
                             const float* bias, int64_t is_causal, T* results) {
  Head asking(task, query_starts, heads, size), asked(task, key_starts, heads, size);
  Scratch scratch(5, std::max(asking.rows, asked.rows), std::max(asked.rows, size));
  Dropout factor(seed, rate);
  Small weights = scratch.matrix(asking.rows, asked.rows);
  multiply_small(asking.read(queries, scratch), asked.read_transposed(keys, scratch), weights);
  float scale = 1 / __builtin_sqrtf(size);
  for (int64_t row = 0; row < asking.rows; row++) {
    int64_t at = (task * most_queries + row) * most_keys, seen = is_causal ? std::min(row + 1, asked.rows) : asked.rows;
    float *own = weights[row], largest = -__builtin_inff(), sum = 0;
    if (bias) EACH(i, seen) own[i] += bias[(task % heads * most_queries + row) * most_keys + i] / scale;
#pragma omp simd reduction(max : largest)
    for (int64_t i = 0; i < seen; i++) largest = larger(own[i], largest);
    // Whole vectors are faster than a loop's remainder. A tiny weight becomes zero, since subnormal numbers are slow.
    for (int32_t first = 0; first < asked.rows; first += SQUARE) {
#pragma omp simd reduction(+ : sum)
      for (int32_t i = first; i < first + SQUARE; i++) {
        float score = (own[i] - largest) * scale;
        sum += own[i] = (i >= int32_t(seen)) | (score < -40) ? 0 : exponential(score);
      }
    }
    float share = 1 / sum;
    EACH(i, weights.row_stride) own[i] *= share;
    std::memcpy(kept_weights + at, own, asked.rows * sizeof(float));
    if (rate) EACH(i, weights.row_stride) own[i] *= factor(at + i);
  }
  Small mixed = asked.read(values, scratch);
  asking.write_product(weights, mixed, results, scratch);
}

// `d_bias` has the shape of the kept weights, and may be null. Its places for padding are not written.
template <class T>
INLINE void ragged_attention_backward(int64_t task, const T* queries, const T* keys, const T* values,
                                      const int64_t* query_starts, const int64_t* key_starts, const float* kept_weights,
                                      int64_t heads, int64_t size, int64_t most_queries, int64_t most_keys,
                                      int64_t seed, double rate, const T* d_results, T* d_queries, T* d_keys,
                                      T* d_values, float* d_bias) {
  Head asking(task, query_starts, heads, size), asked(task, key_starts, heads, size);
  Scratch scratch(7, std::max(asking.rows, asked.rows), std::max(asked.rows, size));
  Dropout factor(seed, rate);
  Small weights = scratch.matrix(asking.rows, asked.rows), d_scores = scratch.matrix(asking.rows, asked.rows);
  Small d_own = asking.read(d_results, scratch);
  multiply_small(d_own, asked.read_transposed(values, scratch), d_scores);
  float scale = 1 / __builtin_sqrtf(size);
  for (int64_t row = 0; row < asking.rows; row++) {
    int64_t at = (task * most_queries + row) * most_keys;
    float *own = weights[row], *gradient = d_scores[row], mean = 0;
    std::memcpy(own, kept_weights + at, asked.rows * sizeof(float));
    if (rate) EACH(i, weights.row_stride) gradient[i] *= factor(at + i);
#pragma omp simd reduction(+ : mean)
    for (int64_t i = 0; i < asked.rows; i++) mean += own[i] * gradient[i];
    if (d_bias) EACH(i, asked.rows) d_bias[at + i] = own[i] * (gradient[i] - mean);
    EACH(i, asked.rows) gradient[i] = own[i] * (gradient[i] - mean) * scale;
    if (rate) EACH(i, asked.rows) own[i] *= factor(at + i);
  }
  asked.write_product(weights.transposed(), d_own, d_values, scratch);
  Small own_queries = asking.read(queries, scratch), own_keys = asked.read(keys, scratch);
  asking.write_product(d_scores, own_keys, d_queries, scratch);
  asked.write_product(d_scores.transposed(), own_queries, d_keys, scratch);
}

}  // namespace

EXPORT(add_and_norm)
EXPORT_FROM(add_and_norm_backward, 2)
EXPORT_FROM(ragged_attention, 2)
EXPORT_FROM(ragged_attention_backward, 2)

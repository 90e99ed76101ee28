// Computes attention, where each sentence has its own keys and values.

#pragma once

#include "common.h"

namespace {

// ---- Batched matmuls. A row is one sentence, with its own matrix. Padding changes no sum, not even by rounding.

// results [count, outputs] = rows [count, d] times the transpose of matrix [outputs, d]
template <class T>
INLINE void dot_rows(int64_t row, const T* rows, const T* matrix, T* results, int64_t count, int64_t outputs,
                     int64_t d) {
  for (int64_t r = row * count; r < (row + 1) * count; r++)
    for (int64_t output = 0; output < outputs; output++) {
      const T* other = matrix + (row * outputs + output) * d;
      float sum = 0;
#pragma omp simd reduction(+ : sum)
      for (int64_t i = 0; i < d; i++) sum += get(rows[r * d + i]) * get(other[i]);
      put(results[r * outputs + output], sum);
    }
}

// results [count, d] = weights [count, terms] times matrix [terms, d]
template <class T>
INLINE void mix_rows(int64_t row, const T* weights, const T* matrix, T* results, int64_t count, int64_t d,
                     int64_t terms) {
  float sums[d];
  for (int64_t r = row * count; r < (row + 1) * count; r++) {
    EACH(i, d) sums[i] = 0;
    for (int64_t term = 0; term < terms; term++) {
      float weight = get(weights[r * terms + term]);
      EACH(i, d) sums[i] += weight * get(matrix[(row * terms + term) * d + i]);
    }
    EACH(i, d) put(results[r * d + i], sums[i]);
  }
}

// ---- The additive score. A row is one sentence, with all its queries and keys.

template <class T>
INLINE void additive_forward(int64_t row, const T* query, const T* keys, const float* v, T* scores, int64_t queries,
                             int64_t positions, int64_t d) {
  for (int64_t q = row * queries; q < (row + 1) * queries; q++)
    for (int64_t s = 0; s < positions; s++) {
      const T* key = keys + (row * positions + s) * d;
      float score = 0;
#pragma omp simd reduction(+ : score)
      for (int64_t i = 0; i < d; i++) score += v[i] * fast_tanh(get(query[q * d + i]) + get(key[i]));
      put(scores[q * positions + s], score);
    }
}

// Adds to the three gradients. d_v has a row per sentence.
template <class T>
INLINE void additive_backward(int64_t row, const T* query, const T* keys, const float* v, const T* d_scores,
                              float* d_query, float* d_keys, float* d_v, int64_t queries, int64_t positions,
                              int64_t d) {
  for (int64_t s = 0; s < positions; s++) {
    int64_t key = (row * positions + s) * d;
    for (int64_t q = row * queries; q < (row + 1) * queries; q++) {
      float d_score = get(d_scores[q * positions + s]);
      if (d_score == 0) continue;  // padding
      EACH(i, d) {
        float squashed = fast_tanh(get(query[q * d + i]) + get(keys[key + i]));
        float d_sum = d_score * v[i] * (1 - squashed * squashed);
        d_query[q * d + i] += d_sum;
        d_keys[key + i] += d_sum;
        d_v[row * d + i] += d_score * squashed;
      }
    }
  }
}

// ---- One head of soft attention, whole. A row is one query, of sentence `row % sentences`.
// The score is additive, or a dot product if v is null. `padding` is 0 for a real position.

template <class T>
INLINE void attend_forward(int64_t row, const T* query, const T* keys, const T* values, const float* v,
                           const T* padding, T* weights, T* context, int64_t sentences, int64_t positions,
                           int64_t key_size, int64_t value_size) {
  int64_t first = row % sentences * positions;
  query += row * key_size, keys += first * key_size, padding += first, weights += row * positions;
  v ? additive_forward(0, query, keys, v, weights, 1, positions, key_size)
    : dot_rows(0, query, keys, weights, 1, positions, key_size);
  float odds[positions], largest = -__builtin_inff(), sum = 0;
  for (int64_t s = 0; s < positions; s++) largest = larger(odds[s] = get(weights[s]) + get(padding[s]), largest);
  EACH(s, positions) odds[s] = get(padding[s]) == 0 ? exponential(odds[s] - largest) : 0;
  for (int64_t s = 0; s < positions; s++) sum += odds[s];
  EACH(s, positions) put(weights[s], odds[s] / sum);
  mix_rows(0, weights, values + first * value_size, context + row * value_size, 1, value_size, positions);
}

// The additive score adds to d_keys and d_v.
template <class T>
INLINE void attend_backward(int64_t row, const T* query, const T* keys, const T* values, const float* v,
                            const T* weights, const T* d_context, T* d_scores, T* d_query, float* d_keys, float* d_v,
                            int64_t sentences, int64_t positions, int64_t key_size, int64_t value_size) {
  int64_t sentence = row % sentences, first = sentence * positions;
  query += row * key_size, d_query += row * key_size, keys += first * key_size;
  weights += row * positions, d_scores += row * positions;
  dot_rows(0, d_context + row * value_size, values + first * value_size, d_scores, 1, positions, value_size);
  float mean = 0;
  for (int64_t s = 0; s < positions; s++) mean += get(weights[s]) * get(d_scores[s]);
  EACH(s, positions) put(d_scores[s], get(weights[s]) * (get(d_scores[s]) - mean));
  if (!v) return mix_rows(0, d_scores, keys, d_query, 1, key_size, positions);
  float sums[key_size];
  EACH(i, key_size) sums[i] = 0;
  additive_backward(0, query, keys, v, d_scores, sums, d_keys + first * key_size, d_v + sentence * key_size, 1,
                    positions, key_size);
  EACH(i, key_size) put(d_query[i], sums[i]);
}

}  // namespace

// Optional CPU kernels. Each does in one pass what PyTorch does in a dozen small operations, and each has
// a plain twin in Python that the tests hold it equal to. They need no PyTorch headers, so one build
// serves every version. All arrays are contiguous; arithmetic is in float, whatever the storage type.

#include "calling.h"
#include "cells.h"

namespace {

// ---- Attention's products. A row is one sentence, with its own matrix. Padding changes no sum, not even by rounding.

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
      for (int64_t i = 0; i < d; i++) score += v[i] * squash(get(query[q * d + i]) + get(key[i]));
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
        float squashed = squash(get(query[q * d + i]) + get(keys[key + i]));
        float d_sum = d_score * v[i] * (1 - squashed * squashed);
        d_query[q * d + i] += d_sum;
        d_keys[key + i] += d_sum;
        d_v[row * d + i] += d_score * squashed;
      }
    }
  }
}

// ---- Dropout. An element's random number is a hash of its index, so the seed stands for the mask.

template <class T>
INLINE void dropout(int64_t row, const T* inputs, T* outputs, int64_t d, int64_t seed, double rate) {
  uint32_t threshold = rate * 4294967296., offset = seed, salt = seed >> 32;
  float scale = 1 / (1 - rate);
  EACH(i, d) {
    uint32_t hash = (uint32_t(row * d + i) + offset) * 0x9e3779b1u;
    hash = (hash ^ hash >> 16 ^ salt) * 0x85ebca6bu;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
    put(outputs[row * d + i], get(inputs[row * d + i]) * ((hash ^ hash >> 16) < threshold ? 0.f : scale));
  }
}

}  // namespace

// Raise it with any change to a kernel's arguments, so that an older build is not called.
extern "C" void nmt_version_11() {}

EXPORT(lstm_forward)
EXPORT(lstm_backward)
EXPORT(gru_forward)
EXPORT(gru_backward)
EXPORT(dot_rows)
EXPORT(mix_rows)
EXPORT(additive_forward)
EXPORT(additive_backward)
EXPORT(dropout)

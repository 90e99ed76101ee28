// Optional CPU kernels. Each does in one pass what PyTorch does in a dozen small operations, and each has
// a plain twin in Python that the tests hold it equal to. They need no PyTorch headers, so one build
// serves every version. All arrays are contiguous; arithmetic is in float, whatever the storage type.

#include <vector>

#include "calling.h"
#include "cells.h"

namespace {

typedef float Four __attribute__((vector_size(16)));
typedef float Eight __attribute__((vector_size(32), aligned(4), may_alias));

INLINE float dot(const float* left, const float* right, int64_t d) {
  Eight sums = {};
  int64_t i = 0;
  for (; i + 32 <= d; i += 32) {
    const Eight *a = (const Eight*)(left + i), *b = (const Eight*)(right + i);
    sums += (a[0] * b[0] + a[1] * b[1]) + (a[2] * b[2] + a[3] * b[3]);
  }
  for (; i + 8 <= d; i += 8) sums += *(const Eight*)(left + i) * *(const Eight*)(right + i);
  Four half = Four{sums[0], sums[1], sums[2], sums[3]} + Four{sums[4], sums[5], sums[6], sums[7]};
  half += Four{half[2], half[3], half[0], half[1]};
  float sum = half[0] + half[1];
  for (; i < d; i++) sum += left[i] * right[i];
  return sum;
}

// WIDTH columns of the rows that start at `starts`. With a fixed width, the sums stay in registers.
template <int WIDTH>
INLINE void weighted_sum(const float* weights, const float* rows, const int64_t* starts, int64_t count, float scale,
                         float* results) {
  float sums[WIDTH] = {};
  for (int64_t s = 0; s < count; s++) EACH(i, WIDTH) sums[i] += weights[s] * rows[starts[s] + i];
  EACH(i, WIDTH) results[i] = sums[i] * scale;
}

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

// ---- The Transformer's attention in decoding. A row is one query, and `sharing` of them have one list of places.

INLINE void attend_to_places(int64_t row, const float* queries, const float* keys, const float* values,
                             const int32_t* places, float* results, int64_t sharing, int64_t stored,
                             int64_t positions, int64_t heads, int64_t d) {
  constexpr int64_t LANES = 16;
  thread_local std::vector<int64_t> starts;
  thread_local std::vector<float> space;
  starts.clear(), places += row / sharing * positions;
  for (int64_t s = 0; s < positions; s++)
    if (0 <= places[s] && places[s] < stored) starts.push_back(places[s] * d);
  int64_t count = starts.size(), filled = (count + LANES - 1) / LANES * LANES, size = d / heads;
  space.resize(filled);
  for (int64_t start : starts)  // the rows lie far apart, where the CPU would not guess them
    for (int64_t i = 0; i < d; i += LANES) __builtin_prefetch(keys + start + i), __builtin_prefetch(values + start + i);
  const int64_t* at = starts.data();
  float *odds = space.data(), scale = 1 / __builtin_sqrtf(size);
  for (int64_t first = 0; first < d; first += size) {
    const float* query = queries + row * d + first;
    float largest = -__builtin_inff(), total = 0;
    for (int64_t s = 0; s < count; s++) {
      odds[s] = dot(query, keys + at[s] + first, size) * scale;
      largest = odds[s] > largest ? odds[s] : largest;
    }
    for (int64_t s = 0; s < filled; s += LANES) EACH(i, LANES) odds[s + i] = exponential(odds[s + i] - largest);
    for (int64_t s = 0; s < count; s++) total += odds[s];
    float* result = results + row * d + first;
    int64_t i = 0;
    for (; i + 32 <= size; i += 32) weighted_sum<32>(odds, values + first + i, at, count, 1 / total, result + i);
    for (; i + 8 <= size; i += 8) weighted_sum<8>(odds, values + first + i, at, count, 1 / total, result + i);
    for (; i < size; i++) weighted_sum<1>(odds, values + first + i, at, count, 1 / total, result + i);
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
extern "C" void nmt_version_9() {}

EXPORT(lstm_forward)
EXPORT(lstm_backward)
EXPORT(gru_forward)
EXPORT(gru_backward)
EXPORT(dot_rows)
EXPORT(mix_rows)
EXPORT_AS(attend_to_places, PerCpu<attend_to_places>::call, PerCpu<attend_to_places>::call, 2)
EXPORT(additive_forward)
EXPORT(additive_backward)
EXPORT(dropout)

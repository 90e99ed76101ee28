// Optional CPU kernels. Each does in one pass what PyTorch does in a dozen small operations, and each has
// a plain twin in Python that the tests hold it equal to. They need no PyTorch headers, so one build
// serves every version. All arrays are contiguous; arithmetic is in float, whatever the storage type.

#include <algorithm>

#include "cells.h"

namespace {

// ---- products.py. A row is one sentence, with its own matrix. Padding changes no sum, not even by rounding.

// results [count, outputs] = rows [count, d] times the transpose of matrix [outputs, d]
template <class T>
PER_CPU void dot_rows(int64_t row, const T* rows, const T* matrix, T* results, int64_t count, int64_t outputs,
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
PER_CPU void mix_rows(int64_t row, const T* weights, const T* matrix, T* results, int64_t count, int64_t d,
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

// ---- attention/additive.py. A row is one sentence, with all its queries and keys.

template <class T>
PER_CPU void additive_forward(int64_t row, const T* query, const T* keys, const float* v, T* scores, int64_t queries,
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

// d_query and d_v, which has a row per sentence, start at zero.
template <class T>
PER_CPU void additive_backward(int64_t row, const T* query, const T* keys, const float* v, const T* d_scores,
                               float* d_query, T* d_keys, float* d_v, int64_t queries, int64_t positions, int64_t d) {
  float d_key[d];
  for (int64_t s = 0; s < positions; s++) {
    int64_t key = (row * positions + s) * d;
    EACH(i, d) d_key[i] = 0;
    for (int64_t q = row * queries; q < (row + 1) * queries; q++) {
      float d_score = get(d_scores[q * positions + s]);
      if (d_score == 0) continue;  // padding
      EACH(i, d) {
        float squashed = squash(get(query[q * d + i]) + get(keys[key + i]));
        float d_sum = d_score * v[i] * (1 - squashed * squashed);
        d_query[q * d + i] += d_sum;
        d_key[i] += d_sum;
        d_v[row * d + i] += d_score * squashed;
      }
    }
    EACH(i, d) put(d_keys[key + i], d_key[i]);
  }
}

// ---- dropout.py. An element's random number is a hash of its index, so the seed stands for the mask.

template <class T>
PER_CPU void dropout(int64_t row, const T* inputs, T* outputs, int64_t d, int64_t seed, double rate) {
  uint32_t threshold = rate * 4294967296., offset = seed, salt = seed >> 32;
  float scale = 1 / (1 - rate);
  EACH(i, d) {
    uint32_t hash = (uint32_t(row * d + i) + offset) * 0x9e3779b1u;
    hash = (hash ^ hash >> 16 ^ salt) * 0x85ebca6bu;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
    put(outputs[row * d + i], get(inputs[row * d + i]) * ((hash ^ hash >> 16) < threshold ? 0.f : scale));
  }
}

// ---- seq2seq.py and training/loss.py: in place, since a second tensor of logits would not fit the cache.

// `largest` is near the largest logit, and keeps exp in range.
template <class T>
INLINE float log_sum_exp(const T* logits, int64_t d, float largest) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < d; i++) sum += exponential(get(logits[i]) - largest);
  return largest + __builtin_logf(sum);
}

template <class T>
INLINE float log_sum_exp(const T* logits, int64_t d) {
  float largest = -__builtin_inff();
#pragma omp simd reduction(max : largest)
  for (int64_t i = 0; i < d; i++) {
    float logit = get(logits[i]);
    largest = logit > largest ? logit : largest;
  }
  return log_sum_exp(logits, d, largest);
}

template <class T>
PER_CPU void log_softmax(int64_t row, T* logits, int64_t d) {
  float total = log_sum_exp(logits += row * d, d);
  EACH(i, d) put(logits[i], get(logits[i]) - total);
}

// A row is one token, with the logits of its one or two passes side by side.
template <class T>
PER_CPU void logits_to_gradient(int64_t row, T* logits, const int64_t* labels, float* losses, int64_t passes, int64_t d,
                                double smoothing, double consistency) {
  T *first = logits + row * passes * d, *second = first + (passes - 1) * d;
  int32_t label = labels[row * passes];
  float spread = smoothing / d, peak = 1 - smoothing, pull = consistency;
  float first_total = log_sum_exp(first, d), second_total = passes == 2 ? log_sum_exp(second, d) : first_total;
  losses[row] = (first_total + second_total - peak * (get(first[label]) + get(second[label]))) * passes / 2;
  if (passes == 1) {
    EACH(i, d) put(first[i], exponential(get(first[i]) - first_total) - spread - (int32_t(i) == label ? peak : 0));
    return;
  }
  EACH(i, d) {
    float p = exponential(get(first[i]) - first_total), q = exponential(get(second[i]) - second_total);
    float target = spread + (int32_t(i) == label ? peak : 0);
    put(first[i], p - target + pull * (p - q)), put(second[i], q - target + pull * (q - p));
  }
}

// ---- shortlist.py

template <class T>
PER_CPU void shortlist(int64_t row, const T* logits, float* values, int64_t* pieces, int64_t d, int64_t count,
                       int64_t end) {
  constexpr int64_t GROUP = 64;
  logits += row * d, values += row * (1 + count), pieces += row * (1 + count);
  for (int64_t place = 1; place <= count; place++) values[place] = -__builtin_inff(), pieces[place] = end + place;
  values[0] = get(logits[end]), pieces[0] = end;
  for (int64_t first = end + 1; first < d; first += GROUP) {
    float worst = values[count];
    int better = 0;
    if (first + GROUP <= d) {  // most groups hold nothing better, which vector instructions find out at once
#pragma omp simd reduction(| : better)
      for (int64_t i = 0; i < GROUP; i++) better |= get(logits[first + i]) > worst;
      if (!better) continue;
    }
    for (int64_t piece = first; piece < first + GROUP && piece < d; piece++) {
      float value = get(logits[piece]);
      if (!(value > values[count])) continue;
      int64_t place = count;
      for (; place > 1 && value > values[place - 1]; place--)
        values[place] = values[place - 1], pieces[place] = pieces[place - 1];
      values[place] = value, pieces[place] = piece;
    }
  }
  float largest = values[1];
  for (int64_t piece = 0; piece <= end; piece++) largest = std::max(largest, get(logits[piece]));
  float total = log_sum_exp(logits, d, largest);
  for (int64_t place = 0; place <= count; place++) values[place] -= total;
}

}  // namespace

// Raise it with any change to a kernel's arguments, so that an older build is not called.
extern "C" void nmt_version_3() {}

EXPORT(lstm_forward)
EXPORT(lstm_backward)
EXPORT(gru_forward)
EXPORT(gru_backward)
EXPORT(dot_rows)
EXPORT(mix_rows)
EXPORT(additive_forward)
EXPORT(additive_backward)
EXPORT(dropout)
EXPORT(log_softmax)
EXPORT(logits_to_gradient)
EXPORT(shortlist)

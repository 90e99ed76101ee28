// Optional CPU kernels. Each does in one pass what PyTorch does in a dozen small operations, and each has
// a plain twin in Python that the tests hold it equal to. They need no PyTorch headers, so one build
// serves every version. All arrays are contiguous; arithmetic is in float, whatever the storage type.

#include "common.h"

namespace {

// Adding this rounds a float to an integer, which then sits in the low bits.
constexpr float ROUNDER = 12582912.f;

// exp(x) = 2^n · exp(r) with |r| <= ln(2)/2, in a form that the compiler vectorises.
INLINE float exponential(float x) {
  x = x < -80.f ? -80.f : x;
  x = x > 80.f ? 80.f : x;
  float shifted = x * 1.44269504f + ROUNDER, n = shifted - ROUNDER;
  float r = x - n * 0.693359375f + n * 2.12194440e-4f;
  float series = 1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720))))));
  return series * bits_as<float>((bits_as<uint32_t>(shifted) + 127) << 23);
}
INLINE float sigmoid(float x) { return 1 / (1 + exponential(-x)); }
INLINE float squash(float x) { return 2 * sigmoid(2 * x) - 1; }  // tanh

// ---- cells.py. x is W·input + b and u is U·hidden + b. A backward pass computes the gates again.

struct LstmUnit { float input, forget, candidate, output, cell; };

template <class T> INLINE LstmUnit lstm_unit(const T* x, const T* u, float cell, int64_t i, int64_t d) {
  float input = sigmoid(get(x[i]) + get(u[i])), forget = sigmoid(get(x[d + i]) + get(u[d + i]));
  float candidate = squash(get(x[2 * d + i]) + get(u[2 * d + i]));
  float output = sigmoid(get(x[3 * d + i]) + get(u[3 * d + i]));
  return {input, forget, candidate, output, forget * cell + input * candidate};
}

template <class T>
PER_CPU void lstm_forward(int64_t row, const T* x, const T* u, const float* cell, T* hidden, float* new_cell, int64_t d) {
  int64_t at = row * d;
  EACH(i, d) {
    auto [input, forget, candidate, output, next] = lstm_unit(x + 4 * at, u + 4 * at, cell[at + i], i, d);
    new_cell[at + i] = next;
    put(hidden[at + i], output * squash(next));
  }
}

template <class T>
PER_CPU void lstm_backward(int64_t row, const T* x, const T* u, const float* cell, const T* d_hidden,
                           const float* d_new_cell, T* d_gates, float* d_cell, int64_t d) {
  int64_t at = row * d;
  d_gates += 4 * at;
  EACH(i, d) {
    auto [input, forget, candidate, output, next] = lstm_unit(x + 4 * at, u + 4 * at, cell[at + i], i, d);
    float squashed = squash(next), d_out = get(d_hidden[at + i]);
    float d_next = d_new_cell[at + i] + d_out * output * (1 - squashed * squashed);
    put(d_gates[i], d_next * candidate * input * (1 - input));
    put(d_gates[d + i], d_next * cell[at + i] * forget * (1 - forget));
    put(d_gates[2 * d + i], d_next * input * (1 - candidate * candidate));
    put(d_gates[3 * d + i], d_out * squashed * output * (1 - output));
    d_cell[at + i] = d_next * forget;
  }
}

struct GruUnit { float reset, update, candidate; };

template <class T> INLINE GruUnit gru_unit(const T* x, const T* u, int64_t i, int64_t d) {
  float reset = sigmoid(get(x[i]) + get(u[i])), update = sigmoid(get(x[d + i]) + get(u[d + i]));
  return {reset, update, squash(get(x[2 * d + i]) + reset * get(u[2 * d + i]))};
}

template <class T> PER_CPU void gru_forward(int64_t row, const T* x, const T* u, const T* hidden, T* next, int64_t d) {
  int64_t at = row * d;
  EACH(i, d) {
    auto [reset, update, candidate] = gru_unit(x + 3 * at, u + 3 * at, i, d);
    put(next[at + i], candidate + update * (get(hidden[at + i]) - candidate));
  }
}

template <class T>
PER_CPU void gru_backward(int64_t row, const T* x, const T* u, const T* hidden, const T* d_next, T* d_x, T* d_u,
                          T* d_hidden, int64_t d) {
  int64_t at = row * d;
  x += 3 * at, u += 3 * at, d_x += 3 * at, d_u += 3 * at;
  EACH(i, d) {
    auto [reset, update, candidate] = gru_unit(x, u, i, d);
    float d_out = get(d_next[at + i]), d_candidate = d_out * (1 - update) * (1 - candidate * candidate);
    float d_reset = d_candidate * get(u[2 * d + i]) * reset * (1 - reset);
    float d_update = d_out * (get(hidden[at + i]) - candidate) * update * (1 - update);
    put(d_x[i], d_reset), put(d_x[d + i], d_update), put(d_x[2 * d + i], d_candidate);
    put(d_u[i], d_reset), put(d_u[d + i], d_update), put(d_u[2 * d + i], d_candidate * reset);
    put(d_hidden[at + i], d_out * update);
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

template <class T> PER_CPU void dropout(int64_t row, const T* inputs, T* outputs, int64_t d, int64_t seed, double rate) {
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

template <class T> INLINE float log_sum_exp(const T* logits, int64_t d) {
  float largest = -__builtin_inff(), sum = 0;
#pragma omp simd reduction(max : largest)
  for (int64_t i = 0; i < d; i++) {
    float logit = get(logits[i]);
    largest = logit > largest ? logit : largest;
  }
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < d; i++) sum += exponential(get(logits[i]) - largest);
  return largest + __builtin_logf(sum);
}

template <class T> PER_CPU void log_softmax(int64_t row, T* logits, int64_t d) {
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

// ---- int8.py

template <class T> PER_CPU void quantize(int64_t row, const T* inputs, int8_t* integers, float* scales, int64_t d) {
  float largest = 1e-12f;
#pragma omp simd reduction(max : largest)
  for (int64_t i = 0; i < d; i++) {
    float size = __builtin_fabsf(get(inputs[row * d + i]));
    largest = size > largest ? size : largest;
  }
  float scale = scales[row] = largest / 127;
  EACH(i, d) integers[row * d + i] = bits_as<uint32_t>(get(inputs[row * d + i]) / scale + ROUNDER);
}

// In place: `sums` holds 32-bit integers on the way in.
template <class T>
PER_CPU void dequantize(int64_t row, const T* row_scales, const float* scales, const float* bias, float* sums, int64_t d) {
  float row_scale = get(row_scales[row]);
  EACH(i, d) sums[row * d + i] = bits_as<int32_t>(sums[row * d + i]) * row_scale * scales[i] + bias[i];
}

}  // namespace

EXPORT(lstm_forward)
EXPORT(lstm_backward)
EXPORT(gru_forward)
EXPORT(gru_backward)
EXPORT(additive_forward)
EXPORT(additive_backward)
EXPORT(dropout)
EXPORT(log_softmax)
EXPORT(logits_to_gradient)
EXPORT(quantize)
EXPORT(dequantize)

// Defines the kernels that read a row of logits: for the loss, and for the search.

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "calling.h"
#include "selection.h"

namespace {

// ---- The loss. A row is one token, with the logits of its one or two passes side by side.

// Writes the token's loss. Returns its gradients [passes, d], which last until this thread's next call.
// `spread(i)` is what smoothing gives to entry i.
template <class T, class Spread>
INLINE float* token_gradients(const T* logits, int64_t label, float& loss, int64_t passes, int64_t d, float smoothing,
                              float consistency, const Spread& spread) {
  thread_local std::vector<float> space;
  space.resize(passes * d);
  float *first = space.data(), *second = first + (passes - 1) * d, scales[2];
  float peak = 1 - smoothing;
  loss = 0;
  for (int64_t pass = 0; pass < passes; pass++, logits += d) {
    float largest = largest_of(d, -__builtin_inff(), [=](int64_t i) { return get(logits[i]); });
    float sum = 0, *odds = first + pass * d;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < d; i++) sum += odds[i] = exponential(get(logits[i]) - largest);
    loss += largest + __builtin_logf(sum) - peak * get(logits[label]);
    scales[pass] = 1 / sum;
  }
  if (passes == 1) {
    EACH(i, d) first[i] = first[i] * scales[0] - spread(i);
  } else {
    EACH(i, d) {
      float p = first[i] * scales[0], q = second[i] * scales[1];
      first[i] = p - spread(i) + consistency * (p - q), second[i] = q - spread(i) + consistency * (q - p);
    }
  }
  for (int64_t pass = 0; pass < passes; pass++) first[pass * d + label] -= peak;
  return first;
}

// It works in place, since a second tensor as large as the logits would not fit the cache.
template <class T>
INLINE void logits_to_gradient(int64_t row, T* logits, const int64_t* labels, float* losses, int64_t passes, int64_t d,
                               double smoothing, double consistency) {
  logits += row * passes * d;
  auto spread = [even = float(smoothing) / d](int64_t) { return even; };
  float* gradients =
      token_gradients(logits, labels[row * passes], losses[row], passes, d, smoothing, consistency, spread);
  EACH(i, passes * d) put(logits[i], gradients[i]);
}

// ---- The sampled gradient

constexpr int64_t GROUPS = 64, DRAWS = GROUPS + 1;

// Token i is in group i % GROUPS, so that each lane of a vector instruction draws from a group of its own.
INLINE void draw(float* gradient, int64_t d, int64_t label, const float* points, int64_t* tokens, float* values) {
  tokens[GROUPS] = label, values[GROUPS] = std::exchange(gradient[label], 0);
  float sizes[GROUPS] = {}, ahead[GROUPS];
  int32_t passed[GROUPS] = {};
  int64_t whole = d / GROUPS * GROUPS;
  for (int64_t first = 0; first < whole; first += GROUPS) EACH(i, GROUPS) sizes[i] += std::abs(gradient[first + i]);
  EACH(i, d - whole) sizes[i] += std::abs(gradient[whole + i]);
  EACH(i, GROUPS) ahead[i] = points[i] * sizes[i];
  for (int64_t first = 0; first < whole; first += GROUPS)
    EACH(i, GROUPS) passed[i] += (ahead[i] -= std::abs(gradient[first + i])) >= 0;
  for (int64_t group = 0; group < GROUPS; group++) {
    int64_t token = passed[group] * GROUPS + group;
    tokens[group] = token < d ? token : token - GROUPS;  // rounding may carry a point past the end
    values[group] = std::copysign(sizes[group], gradient[tokens[group]]);
  }
}

template <class T>
INLINE void sample_gradient(int64_t row, const T* logits, const int64_t* labels, float* losses, int64_t passes,
                            int64_t d, double smoothing, double consistency, const float* points, int64_t* tokens,
                            float* values, const float* spread) {
  int64_t at = row * passes;
  float* gradient = token_gradients(logits + at * d, labels[at], losses[row], passes, d, smoothing, consistency,
                                    [=](int64_t i) { return spread[i]; });
  for (; at < (row + 1) * passes; at++, gradient += d)
    draw(gradient, d, labels[at], points + at * GROUPS, tokens + at * DRAWS, values + at * DRAWS);
}

// Adds each draw's value times its row of inputs [count, d] to its token's row of d_matrix. A task takes a share
// of the groups, so no two write to one place, and the sums are the same with any number of threads.
template <class T>
INLINE void add_draws(int64_t task, const T* inputs, const int64_t* tokens, const float* values, float* d_matrix,
                      float* d_bias, int64_t count, int64_t d, int64_t tasks) {
  float input[d];
  for (int64_t row = 0; row < count; row++) {
    EACH(i, d) input[i] = get(inputs[row * d + i]);
    for (int64_t at = row * DRAWS; at < (row + 1) * DRAWS; at++) {
      if (tokens[at] % GROUPS * tasks / GROUPS != task) continue;
      float value = values[at], *sums = d_matrix + tokens[at] * d;
      d_bias[tokens[at]] += value;
      EACH(i, d) sums[i] += value * input[i];
    }
  }
}

// ---- The search

template <class T>
INLINE void best_tokens(int64_t row, const T* logits, float* values, int64_t* tokens, int64_t d, int64_t count,
                        int64_t end) {
  constexpr int64_t CHUNK = 8 * Selection::GROUP;
  Selection selection(values + row * (1 + count), tokens + row * (1 + count), count, end);
  float chunk[CHUNK];
  for (int64_t first = 0; first < d; first += CHUNK) {
    int64_t size = std::min(CHUNK, d - first);
    EACH(i, size) chunk[i] = get(logits[row * d + first + i]);
    std::fill(chunk + size, chunk + CHUNK, -__builtin_inff());
    selection.add(chunk, first, CHUNK);
  }
  selection.finish();
}

}  // namespace

EXPORT(logits_to_gradient)
EXPORT(sample_gradient)
EXPORT_FROM(add_draws, 2)
EXPORT(best_tokens)

// Finds in one pass what a search needs of a row of logits: its few best tokens, and the softmax's sum.

#pragma once

#include <algorithm>

#include "common.h"

namespace {

// Adds up exp(logit − largest), in lanes. It must be raised to a logit before that is added.
class SoftmaxSum {
 public:
  static constexpr int64_t GROUP = 32;
  float largest = -1e30f;

  INLINE void raise(float value) {
    if (!(value > largest)) return;
    float factor = exponential(largest - value);
    EACH(i, GROUP) sums[i] *= factor;
    largest = value;
  }

  INLINE void add(const float* logits, int64_t size) {
    float own[GROUP], offset = -largest * LOG2_E;
    EACH(i, GROUP) own[i] = sums[i];
    for (int64_t at = 0; at < size; at += GROUP)
      EACH(i, GROUP) own[i] += power_of_two(logits[at + i] * LOG2_E + offset);
    EACH(i, GROUP) sums[i] = own[i];
  }

  INLINE float normaliser() const {
    return largest + __builtin_logf(sum_of(GROUP, [&](int64_t i) { return sums[i]; }));
  }

 private:
  static constexpr float LOG2_E = 1.44269504f;
  float sums[GROUP] = {};

  // Returns 2^x for x up to about 0, within 3 parts in a million. It takes half the instructions of `exponential`.
  static INLINE float power_of_two(float x) {
    x = x < -100.f ? -100.f : x;
    float shifted = x + (ROUNDER + 127), r = x - (shifted - (ROUNDER + 127));
    float series = 1 + r * (0.6931242f + r * (0.24024099f + r * (0.05590650f + r * 0.009582871f)));
    return series * bits_as<float>(bits_as<uint32_t>(shifted) << 23);
  }
};

class Selection {
 public:
  static constexpr int64_t GROUP = SoftmaxSum::GROUP;

  // values and tokens [1 + count] receive `end`, and then the best tokens after it. `end` is in the first group.
  Selection(float* values, int64_t* tokens, int64_t count, int64_t end)
      : values(values), tokens(tokens), count(count), end(end) {
    for (int64_t place = 0; place <= count; place++) values[place] = -__builtin_inff(), tokens[place] = end + place;
  }

  // Takes the logits of the next `size` tokens, which fill whole groups.
  INLINE void add(const float* logits, int64_t first, int64_t size) {
    if (first == 0) {
      values[0] = logits[end];
      for (int64_t token = 0; token <= end; token++) sum.raise(logits[token]);
    }
    float tops[GROUP];
    EACH(i, GROUP) tops[i] = logits[i];
    for (int64_t at = GROUP; at < size; at += GROUP) EACH(i, GROUP) tops[i] = std::max(tops[i], logits[at + i]);
    for (uint32_t lanes = above(tops, values[count]); lanes; lanes &= lanes - 1)  // mostly there are none
      for (int64_t at = __builtin_ctz(lanes); at < size; at += GROUP)
        if (logits[at] >= values[count] && first + at > end) insert(logits[at], first + at);
    sum.add(logits, size);
  }

  // Turns the values into log-probabilities, and returns what it has subtracted.
  INLINE float finish() {
    float normaliser = sum.normaliser();
    for (int64_t place = 0; place <= count; place++) values[place] -= normaliser;
    return normaliser;
  }

  // Returns a bit for each of a group's logits that is over `worst`.
  static INLINE uint32_t above(const float* logits, float worst) {
    static constexpr struct Bits {
      uint32_t of[GROUP] = {};
      constexpr Bits() {
        for (int i = 0; i < GROUP; i++) of[i] = 1u << i;
      }
    } bits;
    uint32_t found = 0;
#pragma omp simd reduction(| : found)
    for (int i = 0; i < GROUP; i++) found |= bits.of[i] & -uint32_t(logits[i] > worst);
    return found;
  }

 private:
  SoftmaxSum sum;
  float* values;
  int64_t *tokens, count, end;

  // Of equal values, the lower token comes first.
  INLINE void insert(float value, int64_t token) {
    auto beats = [&](int64_t place) {
      return value > values[place] || (value == values[place] && token < tokens[place]);
    };
    if (!beats(count)) return;
    sum.raise(value);
    int64_t place = count;
    for (; place > 1 && beats(place - 1); place--) values[place] = values[place - 1], tokens[place] = tokens[place - 1];
    values[place] = value, tokens[place] = token;
  }
};

}  // namespace

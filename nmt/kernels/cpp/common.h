// Defines what the kernels share: the number types, and exp, sigmoid and tanh in a form that vectorises.

#pragma once

#include <cstdint>
#include <cstring>

#define INLINE inline __attribute__((always_inline))
#define EACH(i, count) _Pragma("omp simd") for (int64_t i = 0; i < (count); i++)

template <class To, class From>
INLINE To bits_as(From from) {
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

using bf16 = uint16_t;  // the upper half of a float
INLINE float get(float x) { return x; }
INLINE float get(bf16 x) { return bits_as<float>(uint32_t(x) << 16); }
INLINE void put(float& place, float x) { place = x; }
INLINE void put(bf16& place, float x) {
  uint32_t bits = bits_as<uint32_t>(x);
  place = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;  // to the nearest, ties to even
}

// Adding this rounds a float to an integer, which then sits in the low bits.
constexpr float ROUNDER = 12582912.f;

INLINE float larger(float x, float y) { return x > y ? x : y; }

// Returns the largest of `measure(i)` for i below `count`, and `least`. Its lanes need no reduction clause.
template <class Measure>
INLINE float largest_of(int64_t count, float least, const Measure& measure) {
  constexpr int64_t LANES = 32;
  float lanes[LANES];
  int64_t whole = count / LANES * LANES;
  EACH(i, LANES) lanes[i] = least;
  for (int64_t first = 0; first < whole; first += LANES)
    EACH(i, LANES) lanes[i] = larger(measure(first + i), lanes[i]);
  for (int64_t i = whole; i < count; i++) least = larger(measure(i), least);
  EACH(i, 8) lanes[i] = larger(larger(lanes[i], lanes[8 + i]), larger(lanes[16 + i], lanes[24 + i]));
  for (int64_t i = 0; i < 8; i++) least = larger(lanes[i], least);
  return least;
}

// Returns the sum of `term(i)` for i below `count`. The order of the additions is the same on every CPU.
template <class Term>
INLINE float sum_of(int64_t count, const Term& term) {
  constexpr int64_t LANES = 32;
  float lanes[LANES] = {}, sum = 0;
  int64_t whole = count / LANES * LANES;
  for (int64_t first = 0; first < whole; first += LANES) EACH(i, LANES) lanes[i] += term(first + i);
  for (int64_t i = whole; i < count; i++) sum += term(i);
  EACH(i, 8) lanes[i] = (lanes[i] + lanes[8 + i]) + (lanes[16 + i] + lanes[24 + i]);
  EACH(i, 4) lanes[i] += lanes[4 + i];
  return sum + ((lanes[0] + lanes[2]) + (lanes[1] + lanes[3]));
}

// exp(x) = 2^n · exp(r) with |r| <= ln(2)/2, in a form that the compiler vectorises.
INLINE float exponential(float x) {
  x = __builtin_copysignf(__builtin_fabsf(x) > 80 ? 80 : __builtin_fabsf(x), x);  // GCC makes two limits slower
  float shifted = x * 1.44269504f + ROUNDER, n = shifted - ROUNDER;
  float r = x - n * 0.693359375f + n * 2.12194440e-4f;
  float series = 1 + r * (1 + r * (1.f / 2 + r * (1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720))))));
  return series * bits_as<float>((bits_as<uint32_t>(shifted) + 127) << 23);
}
INLINE float sigmoid(float x) { return 1 / (1 + exponential(-x)); }
INLINE float fast_tanh(float x) { return 2 * sigmoid(2 * x) - 1; }

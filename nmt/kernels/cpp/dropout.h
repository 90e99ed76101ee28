// Draws dropout's masks. An element's random number is a hash of its index, so the seed stands for the mask.

#pragma once

#include "common.h"

namespace {

struct Dropout {
  uint32_t threshold, offset, salt;
  float scale;

  INLINE Dropout(int64_t seed, double rate)
      : threshold(rate * 4294967296.), offset(seed), salt(seed >> 32), scale(1 / (1 - rate)) {}

  // Returns the factor of the element at this index.
  INLINE float operator()(uint32_t index) const {
    uint32_t hash = (index + offset) * 0x9e3779b1u;
    hash = (hash ^ hash >> 16 ^ salt) * 0x85ebca6bu;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35u;
    return (hash ^ hash >> 16) < threshold ? 0.f : scale;
  }
};

}  // namespace

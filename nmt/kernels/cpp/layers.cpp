// Exports the kernels of the gates, attention and dropout.
//
// A kernel does in one pass what PyTorch does in a dozen small operations, and the tests hold it equal to those.
// The kernels need no PyTorch headers, so one build serves every version. All arrays are contiguous, and
// arithmetic is in float, whatever type they are stored in.

#include "attention.h"
#include "calling.h"
#include "cells.h"

namespace {

// An element's random number is a hash of its index, so the seed stands for the mask.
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
extern "C" void nmt_version_14() {}

EXPORT(lstm_forward)
EXPORT(lstm_backward)
EXPORT(gru_forward)
EXPORT(gru_backward)
EXPORT(dot_rows)
EXPORT(mix_rows)
EXPORT(additive_forward)
EXPORT(additive_backward)
EXPORT(dropout)

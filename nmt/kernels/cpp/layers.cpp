// Exports the kernels of the gates, attention and dropout.
//
// A kernel does in one pass what PyTorch does in a dozen small operations, and the tests hold it equal to those.
// The kernels need no PyTorch headers, so one build serves every version. All arrays are contiguous, and
// arithmetic is in float, whatever type they are stored in.

#include "attention.h"
#include "calling.h"
#include "cells.h"
#include "dropout.h"

namespace {

template <class T>
INLINE void dropout(int64_t row, const T* inputs, T* outputs, int64_t d, int64_t seed, double rate) {
  Dropout factor(seed, rate);
  EACH(i, d) put(outputs[row * d + i], get(inputs[row * d + i]) * factor(row * d + i));
}

}  // namespace

// Raise it with any change to a kernel's arguments, so that an older build is not called.
extern "C" void nmt_version_16() {}

EXPORT(lstm_forward)
EXPORT(lstm_backward)
EXPORT(gru_forward)
EXPORT(gru_backward)
EXPORT(dot_rows)
EXPORT(mix_rows)
EXPORT(additive_forward)
EXPORT(additive_backward)
EXPORT(dropout)

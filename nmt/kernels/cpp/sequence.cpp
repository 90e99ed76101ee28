// A GRU or an LSTM over a whole sequence. Arrays are [T, B, ...], and those of states have the first state in front.
// Sentences do not depend on each other, so a task takes a share of them through all the steps without waiting.
// A GRU has null for its cells and its opened gates. An LSTM's backward pass has null for x and u.

#include "cells.h"
#include "integers.h"

#ifdef HAS_TILES
namespace {

template <class T>
AVX2 void sequence_forward(int64_t task, const T* x, T* u, T* hidden, float* cells, float* opened,
                           const word* packed, const float* scales, const float* bias, int64_t steps, int64_t batch,
                           int64_t share, int64_t d) {
  int64_t gates = (cells ? 4 : 3) * d, count = std::min(share, batch - task * share), next = batch * d;
  for (int64_t step = 0; step < steps; step++) {
    int64_t first = step * batch + task * share;
    multiply_alone(hidden + first * d, packed, scales, bias, u + first * gates, count, gates, d);
    for (int64_t row = first; row < first + count; row++)
      cells ? PerCpu<lstm_forward<T>>::call(row, x, u, cells, opened, hidden + next, cells + next, d)
            : PerCpu<gru_forward<T>>::call(row, x, u, hidden, hidden + next, d);
  }
}

// d_hidden starts as the outputs' gradient, and each step adds what flows back to the one before.
// d_cell [B, D] starts at zero, `flow` [B, D] is scratch space, and an LSTM's d_u is its d_x.
template <class T>
AVX2 void sequence_backward(int64_t task, const T* x, const T* u, const T* hidden, const float* cells,
                            const float* opened, T* d_x, T* d_u, T* d_hidden, float* d_cell, T* flow,
                            const word* packed, const float* scales, const float* no_bias, int64_t steps, int64_t batch,
                            int64_t share, int64_t d) {
  int64_t gates = (cells ? 4 : 3) * d, count = std::min(share, batch - task * share);
  d_cell += task * share * d, flow += task * share * d;
  for (int64_t step = steps - 1; step >= 0; step--) {
    int64_t first = step * batch + task * share, at = first * d, wide = first * gates;
    const T* d_next = d_hidden + at + batch * d;
    for (int64_t row = 0; row < count; row++)
      cells ? PerCpu<lstm_backward<T>>::call(row, opened + wide, cells + at, d_next, d_cell, d_x + wide, d_cell, d)
            : PerCpu<gru_backward<T>>::call(row, x + wide, u + wide, hidden + at, d_next, d_x + wide, d_u + wide,
                                            flow, d);
    if (!cells)
      EACH(i, count * d) put(d_hidden[at + i], get(d_hidden[at + i]) + get(flow[i]));
    multiply_alone(d_u + wide, packed, scales, no_bias, flow, count, d, gates);
    EACH(i, count * d) put(d_hidden[at + i], get(d_hidden[at + i]) + get(flow[i]));
  }
}

}  // namespace

EXPORT_TYPES(sequence_forward, 2)
EXPORT_TYPES(sequence_backward, 2)
#endif

// Computes the gates of an LSTM and a GRU. x is W·input + b and u is U·hidden + b.

#pragma once

#include "common.h"

namespace {

// Stores the gates for the backward pass, unless `gates` is null. They are floats because
// in bf16, a gate that is nearly open would be rounded to 1, and lose its gradient.
template <class T>
INLINE void lstm_forward(int64_t row, const T* x, const T* u, const float* cell, float* gates, T* hidden,
                         float* new_cell, int64_t d) {
  int64_t at = row * d;
  float unwanted[4 * d];
  x += 4 * at, u += 4 * at, gates = gates ? gates + 4 * at : unwanted;
  EACH(i, d) {
    float input = sigmoid(get(x[i]) + get(u[i])), forget = sigmoid(get(x[d + i]) + get(u[d + i]));
    float candidate = fast_tanh(get(x[2 * d + i]) + get(u[2 * d + i]));
    float output = sigmoid(get(x[3 * d + i]) + get(u[3 * d + i]));
    gates[i] = input, gates[d + i] = forget, gates[2 * d + i] = candidate, gates[3 * d + i] = output;
    float next = new_cell[at + i] = forget * cell[at + i] + input * candidate;
    put(hidden[at + i], output * fast_tanh(next));
  }
}

template <class T>
INLINE void lstm_backward(int64_t row, const float* gates, const float* cell, const T* d_hidden,
                          const float* d_new_cell, T* d_gates, float* d_cell, int64_t d) {
  int64_t at = row * d;
  gates += 4 * at, d_gates += 4 * at;
  EACH(i, d) {
    float input = gates[i], forget = gates[d + i], candidate = gates[2 * d + i], output = gates[3 * d + i];
    float squashed = fast_tanh(forget * cell[at + i] + input * candidate), d_out = get(d_hidden[at + i]);
    float d_next = d_new_cell[at + i] + d_out * output * (1 - squashed * squashed);
    put(d_gates[i], d_next * candidate * input * (1 - input));
    put(d_gates[d + i], d_next * cell[at + i] * forget * (1 - forget));
    put(d_gates[2 * d + i], d_next * input * (1 - candidate * candidate));
    put(d_gates[3 * d + i], d_out * squashed * output * (1 - output));
    d_cell[at + i] = d_next * forget;
  }
}

// A GRU's backward pass computes its gates again.
struct GruUnit {
  float reset, update, candidate;
};

template <class T>
INLINE GruUnit gru_unit(const T* x, const T* u, int64_t i, int64_t d) {
  float reset = sigmoid(get(x[i]) + get(u[i])), update = sigmoid(get(x[d + i]) + get(u[d + i]));
  return {reset, update, fast_tanh(get(x[2 * d + i]) + reset * get(u[2 * d + i]))};
}

template <class T>
INLINE void gru_forward(int64_t row, const T* x, const T* u, const T* hidden, T* next, int64_t d) {
  int64_t at = row * d;
  EACH(i, d) {
    auto [reset, update, candidate] = gru_unit(x + 3 * at, u + 3 * at, i, d);
    put(next[at + i], candidate + update * (get(hidden[at + i]) - candidate));
  }
}

template <class T>
INLINE void gru_backward(int64_t row, const T* x, const T* u, const T* hidden, const T* d_next, T* d_x, T* d_u,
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

}  // namespace

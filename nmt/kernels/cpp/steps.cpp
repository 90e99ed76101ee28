// Runs a recurrent loop without Python in between: `run_steps` calls a queue of kernels once for each step. The other
// kernels here are those that a step needs besides its gates. Arrays are [T·B, ...]: a row is one sentence at one step.

#include "attention.h"
#include "integers.h"

#ifdef HAS_TILES
namespace {

// Sentences do not depend on each other, so a task takes a share of them through all the steps without waiting.
// A call is a kernel's entry, whether it is in bf16, the number of its words, and those.
void run_steps(int64_t task, const int64_t* calls, int64_t length, int64_t steps, int64_t batch, int64_t share,
               int64_t backwards) {
  for (int64_t turn = 0; turn < steps; turn++) {
    int64_t first = (backwards ? steps - 1 - turn : turn) * batch + task * share;
    int64_t end = first + std::min(share, batch - task * share);
    for (const int64_t* call = calls; call < calls + length; call += 3 + call[2])
      bits_as<void ENTRY((*))>(call[0])(call[1], first, end, call + 3, false);
  }
}

// Unlike the others it takes its rows together, so it has an entry of its own, for a queue only.
template <class T>
AVX2 void multiply_step(int64_t first, int64_t end, const int64_t* words) {
  auto [rows, packed, scales, bias, results, outputs, inputs] =
      unpacked<const T*, const word*, const float*, const float*, T*, int64_t, int64_t>(words);
  multiply_alone(rows + first * inputs, packed, scales, bias, results + first * outputs, end - first, outputs, inputs);
}

// results = rows ⊙ mask + plus. Either may be null.
template <class T>
INLINE void mask_and_add(int64_t row, const T* rows, const T* mask, const T* plus, T* results, int64_t d) {
  int64_t at = row * d;
  if (mask && plus) EACH(i, d) put(results[at + i], get(rows[at + i]) * get(mask[at + i]) + get(plus[at + i]));
  else if (mask) EACH(i, d) put(results[at + i], get(rows[at + i]) * get(mask[at + i]));
  else if (plus) EACH(i, d) put(results[at + i], get(rows[at + i]) + get(plus[at + i]));
  else EACH(i, d) results[at + i] = rows[at + i];
}

template <class T>
INLINE void join(int64_t row, const T* left, const T* right, T* both, int64_t left_size, int64_t right_size) {
  both = std::copy_n(left + row * left_size, left_size, both + row * (left_size + right_size));
  std::copy_n(right + row * right_size, right_size, both);
}

template <class T>
INLINE void split(int64_t row, T* left, T* right, const T* both, int64_t left_size, int64_t right_size) {
  both += row * (left_size + right_size);
  std::copy_n(both, left_size, left + row * left_size);
  std::copy_n(both + left_size, right_size, right + row * right_size);
}

template <class T>
INLINE void tanh_forward(int64_t row, const T* inputs, T* outputs, int64_t d) {
  EACH(i, d) put(outputs[row * d + i], fast_tanh(get(inputs[row * d + i])));
}

template <class T>
INLINE void tanh_backward(int64_t row, const T* d_outputs, const T* outputs, T* d_inputs, int64_t d) {
  int64_t at = row * d;
  EACH(i, d) put(d_inputs[at + i], get(d_outputs[at + i]) * (1 - get(outputs[at + i]) * get(outputs[at + i])));
}

template <class Term>
INLINE float mean_of(int64_t d, const Term& term) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (int64_t i = 0; i < d; i++) sum += term(i);
  return sum / d;
}

// Applies layer normalisation. A row's scale is one over its deviation.
template <class T>
INLINE void norm_forward(int64_t row, const T* inputs, const float* weight, const float* bias, T* outputs, float* means,
                         float* scales, int64_t d, double epsilon) {
  inputs += row * d, outputs += row * d;
  float mean = means[row] = mean_of(d, [=](int64_t i) { return get(inputs[i]); });
  float variance = mean_of(d, [=](int64_t i) { return (get(inputs[i]) - mean) * (get(inputs[i]) - mean); });
  float scale = scales[row] = 1 / __builtin_sqrtf(variance + epsilon);
  EACH(i, d) put(outputs[i], (get(inputs[i]) - mean) * scale * weight[i] + bias[i]);
}

template <class T>
INLINE void norm_backward(int64_t row, const T* d_outputs, const T* inputs, const float* means, const float* scales,
                          const float* weight, T* d_inputs, int64_t d) {
  float mean = means[row], scale = scales[row];
  auto normed = [=](int64_t i) { return (get(inputs[row * d + i]) - mean) * scale; };
  auto d_normed = [=](int64_t i) { return get(d_outputs[row * d + i]) * weight[i]; };
  float d_mean = mean_of(d, d_normed), d_spread = mean_of(d, [=](int64_t i) { return d_normed(i) * normed(i); });
  EACH(i, d) put(d_inputs[row * d + i], scale * (d_normed(i) - d_mean - normed(i) * d_spread));
}

}  // namespace

extern "C" void ENTRY(nmt_multiply_step) { (is_bf16 ? multiply_step<bf16> : multiply_step<float>)(start, stop, words); }
EXPORT_TASKS(run_steps)
EXPORT(mask_and_add)
EXPORT(join)
EXPORT(split)
EXPORT(tanh_forward)
EXPORT(tanh_backward)
EXPORT(norm_forward)
EXPORT(norm_backward)
EXPORT(attend_forward)
EXPORT(attend_backward)
#endif

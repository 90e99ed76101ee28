// Computes the Transformer's attention in decoding, over the rows of keys and values that a list of indices names.
// A task is one query, and `sharing` neighbouring queries have the same list.
// `biases` is null or [heads, bias_rows, positions], and the queries take its rows in turn.

#include "calling.h"
#include "row_attention.h"

namespace {

INLINE void indexed_attention(int64_t row, const float* queries, const float* keys, const float* values,
                              const int32_t* indices, const float* biases, float* results, int64_t sharing,
                              int64_t bias_rows, int64_t stored, int64_t positions, int64_t heads, int64_t d) {
  thread_local RowAttention kept;
  RowAttention& attention = kept;
  indices += row / sharing * positions;
  auto is_read = [=](int64_t s) { return 0 <= indices[s] && indices[s] < stored; };
  attention.rows.clear();
  for (int64_t s = 0; s < positions; s++)
    if (is_read(s)) attention.rows.push_back(indices[s]);
  if (attention.rows.empty()) return void(std::fill_n(results + row * d, d, 0.f));
  if (sharing == 1)  // the rows lie far apart, where the CPU would not guess them
    for (int64_t each : attention.rows)
      for (int64_t i = each * d; i < each * d + d; i += 16)
        __builtin_prefetch(keys + i), __builtin_prefetch(values + i);

  attention.score(queries + row * d, keys, heads, d, 1 / __builtin_sqrtf(d / heads));
  for (int64_t head = 0; biases && head < heads; head++) {
    const float* bias = biases + (head * bias_rows + row % bias_rows) * positions;
    for (int64_t s = 0, taken = head * attention.filled; s < positions; s++)
      if (is_read(s)) attention.scores[taken++] += bias[s];
  }
  attention.mix(values, heads, d, results + row * d);
}

}  // namespace

EXPORT_AS(indexed_attention, PerCpu<indexed_attention>::call, PerCpu<indexed_attention>::call, 2)

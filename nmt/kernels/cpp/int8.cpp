// Exports the int8 matmul, and the output layer that is built on it.

#include "int8.h"

#ifdef HAS_TILES
namespace {

// A task is a `share` of the outputs for a `block` of the rows of inputs [count, d].
void multiply_int8(int64_t task, const float* inputs, const word* words, const float* scales, const float* bias,
                   int64_t count, int64_t outputs, int64_t d, int64_t depth, int64_t has_vnni, int64_t block,
                   float* results, int64_t share) {
  int64_t shares = (outputs + share - 1) / share, first = task % shares * share, start = task / shares * block;
  Rows rows(count = std::min(block, count - start), depth);
  PerCpu<quantize>::call(inputs + start * d, &rows, d, depth);
  Matrix own = Matrix{words, scales, bias, outputs, depth}.columns(first, share);
  multiply_blocks(rows, 0, count, own, has_vnni, results + start * outputs + first, outputs);
}

// Runs the output layer and `best_tokens` in one, so that the logits are never stored. A task is a block of rows.
void best_int8_tokens(int64_t task, const float* inputs, const word* words, const float* scales, const float* bias,
                      int64_t count, int64_t outputs, int64_t d, int64_t depth, int64_t has_vnni, int64_t block,
                      float* values, int64_t* tokens, int64_t wanted, int64_t end) {
  int64_t start = task * block;
  Rows rows(count = std::min(block, count - start), depth);
  PerCpu<quantize>::call(inputs + start * d, &rows, d, depth);
  std::vector<Selection> selections;
  for (int64_t row = start; row < start + count; row++)
    selections.emplace_back(values + row * (1 + wanted), tokens + row * (1 + wanted), wanted, end);
  alignas(64) float logits[BLOCK_ROWS * BLOCK_COLUMNS];
  for (int64_t first = 0; first < outputs; first += BLOCK_COLUMNS) {
    Matrix part = Matrix{words, scales, bias, outputs, depth}.columns(first, BLOCK_COLUMNS);
    for (int64_t row = 0; row < count; row += BLOCK_ROWS) {
      int64_t taken = std::min(BLOCK_ROWS, count - row);
      (has_vnni ? multiply_vnni : multiply_avx2)(rows, row, taken, part, logits, BLOCK_COLUMNS);
      PerCpu<add_logits>::call(&selections[row], taken, logits, first, part.outputs);
    }
  }
  for (Selection& each : selections) each.finish();
}

}  // namespace

EXPORT_TASKS(multiply_int8)
EXPORT_TASKS(best_int8_tokens)
#endif

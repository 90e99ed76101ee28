// Defines the optimizers' steps: Adam on the parts of an embedding table, and Muon in bf16.

#include <cmath>
#include <vector>

#include "calling.h"
#include "tiles.h"

namespace {

// ---- Shared spelling. A sparse matrix has its row's entries from starts[row] to before starts[row + 1].

template <class T>
INLINE void sparse_row(int64_t row, const int64_t* starts, const int64_t* columns, const float* values, int64_t entries,
                       const T* dense, float* sum, int64_t d) {
  constexpr int64_t AHEAD = 12;  // The rows of `dense` are read in no order, so each is fetched this much earlier.
  EACH(i, d) sum[i] = 0;
  for (int64_t at = starts[row]; at < starts[row + 1]; at++) {
    const T* numbers = dense + columns[at] * d;
    const char* coming = (const char*)(dense + columns[std::min(at + AHEAD, entries - 1)] * d);
    for (int64_t byte = 0; byte < d * int64_t(sizeof(T)); byte += 64) __builtin_prefetch(coming + byte);
    float value = values[at];
    EACH(i, d) sum[i] += value * get(numbers[i]);
  }
}

// std::sqrt may set errno, which keeps a loop from being vectorised. This refines a guess at 1/√x by Newton's method.
INLINE float square_root(float x) {
  float y = bits_as<float>(0x5f375a86 - (bits_as<uint32_t>(x) >> 1));
  auto refined = [x](float y) { return y * (1.5f - 0.5f * (x * y) * y); };
  return x * refined(refined(refined(y)));
}

// Sums a part's gradient from the table's, updates its moments, and writes Adam's direction.
template <class T>
INLINE void adam_of_parts(int64_t part, const int64_t* starts, const int64_t* subwords, const float* weights,
                          int64_t entries, const float* d_table, float* means, float* squares, T* directions, int64_t d,
                          double beta1, double beta2, double epsilon) {
  float gradient[d], *mean = means + part * d, *square = squares + part * d;
  float new1 = 1 - beta1, new2 = 1 - beta2, floor = epsilon;
  sparse_row(part, starts, subwords, weights, entries, d_table, gradient, d);
  EACH(i, d) {
    // The moments of a part that is seldom seen would decay into subnormal numbers, which are slow.
    float first = mean[i] + new1 * (gradient[i] - mean[i]);
    float second = square[i] + new2 * (gradient[i] * gradient[i] - square[i]);
    mean[i] = first = std::abs(first) < 1e-30f ? 0 : first, square[i] = second = second < 1e-30f ? 0 : second;
    put(directions[part * d + i], first / (square_root(second) + floor));
  }
}

template <class T>
INLINE void add_parts(int64_t subword, const int64_t* starts, const int64_t* parts, const float* weights,
                      int64_t entries, const T* directions, float* table, int64_t d, double decay, double rate) {
  float direction[d], *row = table + subword * d, kept = decay, size = rate;
  sparse_row(subword, starts, parts, weights, entries, directions, direction, d);
  EACH(i, d) row[i] = row[i] * kept - size * direction[i];
}

#ifdef HAS_TILES
// ---- Muon. X is a matrix or its transpose, whichever is tall, and zeros pad it to whole panels.

// Packs matrix [height, width] into panels of its columns, whose words pair two neighbouring rows.
AVX512 void pack_columns(const bf16* matrix, word* packed, int64_t height, int64_t width) {
  for (int64_t first = 0; first < width; first += PANEL)
    for (const bf16* row = matrix + first; row < matrix + height * width; row += 2 * width, packed += PANEL)
      EACH(i, PANEL) packed[i] = row[i] | uint32_t(row[width + i]) << 16;
}

// Computes gram [width, width] = XᵀX from the packed X. It is symmetric, so half of its blocks are copies.
AVX512 void gram_of(const word* packed, float* gram, int64_t height, int64_t width) {
  constexpr int ROWS = 8;
  int64_t depth = height / 2;
  for (int64_t column = 0; column < width; column += PANEL)
    for (int64_t row = 0; row < column + PANEL; row += ROWS) {
      const word* rows = packed + row / PANEL * PANEL * depth + row % PANEL;
      Tile<Floats, ROWS> tile(rows, 1, PANEL, packed + column * depth, depth);
      float* sums = gram + row * width + column;
      EACH_ROW(r) _mm512_storeu_ps(sums + r * width, tile.left[r]);
      EACH_ROW(r) _mm512_storeu_ps(sums + r * width + 16, tile.right[r]);
      if (row >= column) continue;
      for (int64_t i = 0; i < PANEL; i++) EACH_ROW(r) gram[(column + i) * width + row + r] = sums[r * width + i];
    }
}

// Takes the iterations X ← X·(a + b·XᵀX + c·(XᵀX)²), with three coefficients for each.
AVX512 void orthogonalize(std::vector<bf16>& x, int64_t height, int64_t width, const float* coefficients,
                          int64_t iterations) {
  int64_t area = width * width;
  std::vector<bf16> next(x.size()), small(area);
  std::vector<uint32_t> packed(x.size() / 2);
  std::vector<float> gram(area), squared(area), no_bias(width);
  for (; iterations--; coefficients += 3, x.swap(next)) {
    float a = coefficients[0], b = coefficients[1], c = coefficients[2], *once = gram.data(), *twice = squared.data();
    bf16* rounded = small.data();
    pack_columns(x.data(), packed.data(), height, width), gram_of(packed.data(), once, height, width);
    EACH(i, area) put(rounded[i], once[i]);
    pack_columns(rounded, packed.data(), width, width), gram_of(packed.data(), twice, width, width);
    for (int64_t i = 0; i < area; i += width + 1) once[i] += a / b;
    EACH(i, area) put(rounded[i], b * once[i] + c * twice[i]);
    pack_columns(rounded, packed.data(), width, width);
    for (int64_t panel = 0; panel < width / PANEL; panel++)
      multiply_panel(panel, x.data(), packed.data(), no_bias.data(), next.data(), height, width, width);
  }
}

struct MuonMatrix {
  float *weights, *momentum;
  const float* gradient;
  int64_t rows, columns;
};

// A task is one matrix, which stays in its thread's cache through all the iterations.
AVX512 void muon_step(int64_t task, const MuonMatrix* matrices, const float* coefficients, int64_t iterations,
                      double momentum_kept, double decay, double rate) {
  const MuonMatrix matrix = matrices[task];
  int64_t rows = matrix.rows, columns = matrix.columns, count = rows * columns;
  auto padded = [](int64_t size) { return (size + PANEL - 1) / PANEL * PANEL; };
  int64_t height = padded(std::max(rows, columns)), width = padded(std::min(rows, columns));
  float beta = momentum_kept, *mean = matrix.momentum, squares = 0;
  const float* gradient = matrix.gradient;
  auto nesterov = [=](int64_t i) { return gradient[i] + beta * (mean[i] - gradient[i]); };
#pragma omp simd reduction(+ : squares)
  for (int64_t i = 0; i < count; i++) mean[i] = nesterov(i), squares += nesterov(i) * nesterov(i);

  std::vector<bf16> x(height * width);
  bf16 line[columns];
  bool is_tall = rows >= columns;
  float scale = 1 / larger(std::sqrt(squares), 1e-12f), kept = decay, size = rate * std::sqrt(std::max(rows, columns));
  for (int64_t row = 0; row < rows; row++) {
    bf16* numbers = is_tall ? &x[row * width] : line;
    EACH(i, columns) put(numbers[i], nesterov(row * columns + i) * scale);
    for (int64_t i = 0; !is_tall && i < columns; i++) x[i * width + row] = line[i];
  }
  orthogonalize(x, height, width, coefficients, iterations);
  for (int64_t row = 0; row < rows; row++) {
    const bf16* numbers = is_tall ? &x[row * width] : line;
    for (int64_t i = 0; !is_tall && i < columns; i++) line[i] = x[i * width + row];
    float* weights = matrix.weights + row * columns;
    EACH(i, columns) weights[i] = weights[i] * kept - size * get(numbers[i]);
  }
}
#endif

}  // namespace

EXPORT(adam_of_parts)
EXPORT(add_parts)
#ifdef HAS_TILES
EXPORT_TASKS(muon_step)
#endif

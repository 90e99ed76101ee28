// Runs a network that Python has written down as a program (see kernels/program.py), for rows of any sentences.
//
// A register holds one vector for each row. A row is a source token in the encoder, a sentence in the bridge, and a
// hypothesis in a step of the decoder. Whatever must last longer goes into one of the sentence's stores, at the row's
// node. A step's node names its parent, so a search never moves a state: it only says which node a new one continues.

#pragma once

#include "attention.h"
#include "cells.h"
#include "int8.h"
#include "row_attention.h"

#ifdef HAS_TILES
namespace {

constexpr int64_t START = 2, END = 3, FIRST_SLOT = 4, SLOTS = 8;  // as in symbols.py

// The order of both is that in program.py.
enum Operation : int64_t {
  EMBED, CONSTANT, LINEAR, NORM, ACTIVATE, ADD, MULTIPLY, JOIN, LSTM, GRU, SCAN,
  STORE, RECALL, PICK, ATTEND_SOURCE, ATTEND_PAST
};
enum Activation : int64_t { RELU, GELU, GELU_TANH, SWISH, TANH };

struct Instruction {
  Operation operation;
  int64_t width, results[2], inputs[3], stores[2], options[2];
  double factor;
  const float* arrays[3];

  Matrix matrix(int64_t outputs, int64_t inputs) const {
    return {(const word*)arrays[0], arrays[1], arrays[2], outputs, (inputs + 3) / 4};
  }
};

struct Program {
  const Instruction* first;
  int64_t size;
  const Instruction* begin() const { return first; }
  const Instruction* end() const { return first + size; }
};

// Holds vectors of one width. Growing neither clears them nor gives memory back, so a reused one costs nothing.
class Vectors {
 public:
  int64_t width = 0;
  float* operator[](int64_t row) const { return (float*)lines.data() + row * width; }
  float* hold(int64_t rows, int64_t new_width) {
    size_t needed = rows * (width = new_width) / 16 + 1;
    if (needed > lines.size()) lines.resize(std::max(needed, 2 * lines.size()));
    return (*this)[0];
  }

 private:
  std::vector<Rows::Line> lines;
};

struct Sentence {
  const int64_t* source;
  int64_t length;
  std::vector<Vectors> stores;
  struct Node {
    int64_t token, parent, position;
  };
  std::vector<Node> nodes;  // node 0 is the state before the first step

  void start(const int64_t* tokens, int64_t count) { source = tokens, length = count, nodes = {{0, 0, -1}}; }
};

struct Row {
  Sentence* sentence;
  int64_t token, position, node, parent;

  // Returns the row of a step that reads the token after a node.
  static Row after(Sentence& sentence, int64_t parent, int64_t token) {
    int64_t position = sentence.nodes[parent].position + 1;
    sentence.nodes.push_back({token, parent, position});
    return {&sentence, token, position, int64_t(sentence.nodes.size()) - 1, parent};
  }
};

// ---- The operations on whole registers.

INLINE void activate(const float* x, float* y, int64_t count, int64_t kind) {
  if (kind == RELU) EACH(i, count) y[i] = larger(x[i], 0);
  if (kind == TANH) EACH(i, count) y[i] = fast_tanh(x[i]);
  if (kind == SWISH) EACH(i, count) y[i] = x[i] * sigmoid(x[i]);
  if (kind == GELU_TANH) EACH(i, count) y[i] = x[i] * sigmoid(1.5957691f * x[i] * (1 + 0.044715f * x[i] * x[i]));
  if (kind == GELU) EACH(i, count) {  // erfc by Abramowitz and Stegun's formula 7.1.26
    float z = std::abs(x[i]) * 0.70710678f, t = 1 / (1 + 0.3275911f * z);
    float series = t * (0.25482959f + t * (-0.28449674f + t * (1.4214137f + t * (-1.4531520f + t * 1.0614054f))));
    y[i] = larger(x[i], 0) - 0.5f * std::abs(x[i]) * series * exponential(-z * z);
  }
}

// With no bias it is RMS normalisation, which subtracts no mean.
INLINE void normalise(const float* x, float* y, int64_t rows, int64_t d, const float* weight, const float* bias,
                      float epsilon) {
  for (int64_t row = 0; row < rows; row++, x += d, y += d) {
    float mean = bias ? sum_of(d, [=](int64_t i) { return x[i]; }) / d : 0;
    float variance = sum_of(d, [=](int64_t i) { return (x[i] - mean) * (x[i] - mean); }) / d;
    float scale = 1 / __builtin_sqrtf(variance + epsilon);
    if (bias) EACH(i, d) y[i] = (x[i] - mean) * scale * weight[i] + bias[i];
    else EACH(i, d) y[i] = weight[i] * x[i] * scale;
  }
}

INLINE void combine(const float* a, const float* b, float* y, int64_t count, bool multiplies) {
  if (multiplies) EACH(i, count) y[i] = a[i] * b[i];
  else EACH(i, count) y[i] = a[i] + b[i];
}

INLINE void embed(const float* embedding, float scale, const float* position, float* y, int64_t d) {
  if (position) EACH(i, d) y[i] = embedding[i] * scale + position[i];
  else EACH(i, d) y[i] = embedding[i] * scale;
}

// An LSTM's `state` is its cell, and a GRU's its hidden state.
INLINE void gates(const float* x, const float* u, const float* state, float* hidden, float* cell, int64_t rows,
                  int64_t d) {
  for (int64_t row = 0; row < rows; row++)
    cell ? lstm_forward(row, x, u, state, nullptr, hidden, cell, d) : gru_forward(row, x, u, state, hidden, d);
}

// arrays[0] is the bias of each distance and head, and arrays[1] the additive score's v. Either may be null.
INLINE void attend(const Instruction* step, const Row* row, const float* query, RowAttention* attention,
                   float* result) {
  const Vectors &keys = row->sentence->stores[step->stores[0]], &values = row->sentence->stores[step->stores[1]];
  auto [heads, limit] = step->options;
  int64_t count = attention->rows.size();
  if (const float* v = step->arrays[1]) {
    attention->prepare(1, keys.width);
    additive_forward(0, query, keys[0], v, attention->scores.data(), 1, count, keys.width);
  } else {
    attention->score(query, keys[0], heads, keys.width, step->factor);
  }
  for (int64_t s = 0; step->arrays[0] && s < count; s++) {
    const float* bias = step->arrays[0] + (std::clamp(s - row->position, -limit, limit) + limit) * heads;
    for (int64_t head = 0; head < heads; head++) attention->scores[head * attention->filled + s] += bias[head];
  }
  attention->mix(values[0], heads, values.width, result);
}

// Python hands this over as words.
struct Network {
  Program encoder, bridge, step;
  Matrix output;
  int64_t registers, stores, features, has_vnni;  // `features` names the store of what the output layer reads
};

class Interpreter {
 public:
  const Network network;
  const bool may_share;  // a large matmul among the threads

  Interpreter(const Network& network, bool may_share)
      : network(network), may_share(may_share && nmt_threads.start), registers(network.registers) {}

  // Leaves each sentence ready for its first step.
  void encode(const std::vector<Sentence*>& sentences) {
    constexpr size_t MOST_TOKENS = 256;  // more would not stay in the cache
    std::vector<Row> tokens, wholes;
    for (Sentence* each : sentences) {
      each->stores.resize(network.stores), wholes.push_back({each, 0, 0, 0, 0});
      for (int64_t at = 0; at < each->length; at++) tokens.push_back({each, each->source[at], at, at, 0});
      if (tokens.size() >= MOST_TOKENS || each == sentences.back()) run(network.encoder, tokens), tokens.clear();
    }
    run(network.bridge, wholes);
  }

  void step(const std::vector<Row>& rows) { run(network.step, rows); }
  const Vectors& features(const Sentence& sentence) const { return sentence.stores[network.features]; }

  static void round(const float* inputs, int64_t count, int64_t d, Rows& rounded) {
    rounded.resize(count, (d + 3) / 4), PerCpu<quantize>::call(inputs, &rounded, d, (d + 3) / 4);
  }

  void multiply(const Rows& rows, Matrix matrix, float* results) const {
    constexpr int64_t WORTH_THREADS = 1 << 15, SHARE = 2 * PANEL;  // words of the matrix, and outputs
    auto take = [&](int64_t first, int64_t end) {
      multiply_blocks(rows, 0, rows.scales.size(), matrix.columns(first * SHARE, (end - first) * SHARE),
                      network.has_vnni, results + first * SHARE, matrix.outputs);
    };
    int64_t shares = (matrix.outputs + SHARE - 1) / SHARE;
    may_share && matrix.outputs * matrix.depth >= WORTH_THREADS ? share_out(shares, take) : take(0, shares);
  }

 private:
  std::vector<Vectors> registers;
  Rows rounded;
  Vectors sinusoids, scan_states, scan_hidden, scan_cells;
  int64_t known_positions = 0;
  RowAttention attention;

  void run(const Program& program, const std::vector<Row>& rows) {
    int64_t count = rows.size(), rounded_register = -1;  // the queries, keys and values round their input once
    for (const Instruction& step : program) {
      int64_t d = step.width;
      const Vectors &a = registers[step.inputs[0]], &b = registers[step.inputs[1]], &c = registers[step.inputs[2]];
      float* y = step.operation == STORE ? nullptr : registers[step.results[0]].hold(count, d);
      if (step.results[0] == rounded_register || step.results[1] == rounded_register) rounded_register = -1;
      auto each_row = [&](const auto& compute) {
        for (int64_t at = 0; at < count; at++) compute(rows[at], rows[at].sentence->stores[step.stores[0]], at);
      };
      switch (step.operation) {
        case EMBED:
          each_row([&](const Row& row, Vectors&, int64_t at) {
            const float* position = step.options[0] ? sinusoid(row.position, d) : nullptr;
            PerCpu<embed>::call(step.arrays[0] + row.token * d, step.factor, position, y + at * d, d);
          });
          break;
        case CONSTANT: std::fill_n(y, count * d, step.factor); break;
        case LINEAR:
          if (rounded_register != step.inputs[0]) round(a[0], count, a.width, rounded);
          rounded_register = step.inputs[0], multiply(rounded, step.matrix(d, a.width), y);
          break;
        case NORM: PerCpu<normalise>::call(a[0], y, count, d, step.arrays[0], step.arrays[1], step.factor); break;
        case ACTIVATE: PerCpu<activate>::call(a[0], y, count * d, step.options[0]); break;
        case ADD:
        case MULTIPLY: PerCpu<combine>::call(a[0], b[0], y, count * d, step.operation == MULTIPLY); break;
        case JOIN:
          for (int64_t at = 0; at < count; at++) std::copy_n(b[at], b.width, std::copy_n(a[at], a.width, y + at * d));
          break;
        case LSTM: PerCpu<gates>::call(a[0], b[0], c[0], y, registers[step.results[1]].hold(count, d), count, d); break;
        case GRU: PerCpu<gates>::call(a[0], b[0], c[0], y, nullptr, count, d); break;
        case SCAN: scan(step, rows, a, y), rounded_register = -1; break;
        case STORE:
          each_row([&](const Row& row, Vectors& store, int64_t at) {
            store.hold(std::max(row.node + 1, row.sentence->length), d), std::copy_n(a[at], d, store[row.node]);
          });
          break;
        case RECALL:
          each_row([&](const Row& row, Vectors& store, int64_t at) { std::copy_n(store[row.parent], d, y + at * d); });
          break;
        case PICK:  // the first source position, or the last
          each_row([&](const Row& row, Vectors& store, int64_t at) {
            std::copy_n(store[step.options[0] ? row.sentence->length - 1 : 0], d, y + at * d);
          });
          break;
        case ATTEND_SOURCE:
        case ATTEND_PAST:
          each_row([&](const Row& row, Vectors&, int64_t at) {
            if (int64_t next = at + ROWS_AHEAD; next < count && rows[next].sentence != rows[next - 1].sentence)
              prefetch(step, rows[next]);
            list_nodes(row, step.operation == ATTEND_PAST);
            PerCpu<attend>::call(&step, &row, a[at], &attention, y + at * d);
          });
      }
    }
  }

  // Lists what a row attends to, in the order of the positions: its ancestors and itself, or else the source.
  void list_nodes(const Row& row, bool is_past) {
    attention.rows.resize(is_past ? row.position + 1 : row.sentence->length);
    for (int64_t s = attention.rows.size() - 1, node = row.node; s >= 0; s--) {
      attention.rows[s] = is_past ? node : s;
      if (is_past) node = row.sentence->nodes[node].parent;
    }
  }

  // Keys and values have left the cache since the last step, and the heads read them out of order.
  static constexpr int64_t ROWS_AHEAD = 3;
  void prefetch(const Instruction& step, const Row& row) {
    list_nodes(row, step.operation == ATTEND_PAST);
    for (int64_t store : step.stores)
      for (int64_t node : attention.rows) {
        const Vectors& vectors = row.sentence->stores[store];
        for (int64_t i = 0; i < vectors.width; i += 16) __builtin_prefetch(vectors[node] + i, 0, 2);
      }
  }

  const float* sinusoid(int64_t position, int64_t d) {
    for (; known_positions <= position; known_positions++) {
      float* encoding = sinusoids.hold(known_positions + 1, d) + known_positions * d;
      for (int64_t i = 0; i < d; i += 2) {
        float angle = known_positions / std::pow(10000.f, float(i) / d);
        encoding[i] = std::sin(angle);
        if (i + 1 < d) encoding[i + 1] = std::cos(angle);
      }
    }
    return sinusoids[position];
  }

  // Runs a recurrent layer of the encoder over each sentence's rows, given W·x + b. Its options say whether it reads
  // leftwards, and whether it is an LSTM. With the longest sentence first, those that have ended drop off the end.
  void scan(const Instruction& step, const std::vector<Row>& rows, const Vectors& x, float* results) {
    auto [is_leftward, is_lstm] = step.options;
    std::vector<std::pair<int64_t, int64_t>> spans;  // each sentence's length and first row
    for (size_t at = 0; at < rows.size(); at += rows[at].sentence->length)
      spans.push_back({rows[at].sentence->length, at});
    std::sort(spans.rbegin(), spans.rend());
    int64_t d = step.width, active = spans.size();
    std::fill_n(scan_hidden.hold(active, d), active * d, 0), std::fill_n(scan_cells.hold(active, d), active * d, 0);
    for (int64_t time = 0; time < spans[0].first; time++) {
      while (spans[active - 1].first <= time) active--;
      round(scan_hidden[0], active, d, rounded);
      multiply(rounded, step.matrix(x.width, d), scan_states.hold(active, x.width));
      for (int64_t own = 0; own < active; own++) {
        int64_t at = spans[own].second + (is_leftward ? spans[own].first - 1 - time : time);
        float *hidden = scan_hidden[own], *cell = is_lstm ? scan_cells[own] : nullptr;
        PerCpu<gates>::call(x[at], scan_states[own], cell ? cell : hidden, hidden, cell, 1, d);
        std::copy_n(hidden, d, results + at * d);
      }
    }
  }
};

}  // namespace
#endif

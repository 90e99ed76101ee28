// Scores rows of features: over the whole vocabulary, or over their sentences' shortlists.

#pragma once

#include "shortlist.h"

#ifdef HAS_TILES
namespace {

// Finds the softmax's sum of a row of logits, and then its likely tokens. Unlike a `Selection` it sorts nothing, and
// keeps only the best of each eight tokens that share a lane, which is enough for a shortlist.
class Survey {
 public:
  static constexpr int64_t LANES = Selection::GROUP, DEPTH = BLOCK_COLUMNS / LANES;
  explicit Survey(float* tops) : tops(tops) {}

  // Takes a whole block of logits. A lane's top has its place in the lane as its lowest bits.
  INLINE void add(const float* logits, int64_t first) {
    float* own = tops + first / DEPTH;
    float best[LANES];
    EACH(i, LANES) best[i] = -__builtin_inff();
    for (uint32_t place = 0; place < DEPTH; place++)
      EACH(i, LANES) {
        uint32_t bits = bits_as<uint32_t>(logits[place * LANES + i]);
        best[i] = larger(bits_as<float>((bits & -uint32_t(DEPTH)) | place), best[i]);
      }
    EACH(i, LANES) own[i] = best[i];
    if (Selection::above(best, sum.largest))
      sum.raise(largest_of(LANES, sum.largest, [&](int64_t i) { return best[i]; }));
    sum.add(logits, BLOCK_COLUMNS);
  }

  float normaliser() const { return sum.normaliser(); }

  // Appends the tokens whose logits are over the threshold.
  INLINE void list(int64_t vocabulary, float threshold, std::vector<int64_t>* tokens) const {
    for (int64_t first = 0; first < vocabulary; first += BLOCK_COLUMNS)
      for (uint32_t lanes = Selection::above(tops + first / DEPTH, threshold); lanes; lanes &= lanes - 1) {
        int64_t lane = __builtin_ctz(lanes);
        tokens->push_back(first + bits_as<uint32_t>(tops[first / DEPTH + lane]) % DEPTH * LANES + lane);
      }
  }

 private:
  SoftmaxSum sum;
  float* tops;
};

INLINE void add_to_surveys(Survey* surveys, int64_t count, float* logits, int64_t first, int64_t size) {
  for (int64_t row = 0; row < count; row++, logits += BLOCK_COLUMNS)
    std::fill(logits + size, logits + BLOCK_COLUMNS, -1e30f), surveys[row].add(logits, first);
}

INLINE void list_likely(const Survey* survey, int64_t vocabulary, float threshold, std::vector<int64_t>* tokens) {
  survey->list(vocabulary, threshold, tokens);
}

// Collects rows of features, and then scores them together.
class OutputLayer {
 public:
  std::vector<float> normalisers;  // each row's logarithm of the softmax's sum

  explicit OutputLayer(const Interpreter& interpreter) : interpreter(interpreter), output(interpreter.network.output) {}
  int64_t size() const { return asked.size(); }
  void clear() { asked.clear(); }

  // Adds a row, and returns its number. `survey` gives a `place` the log-probability of `token`.
  int64_t add(const Sentence& sentence, int64_t node, int64_t token = 0, float* place = nullptr) {
    const Vectors& own = interpreter.features(sentence);
    features.hold(size() + 1, own.width), std::copy_n(own[node], own.width, features[size()]);
    asked.push_back({token, place});
    return size() - 1;
  }

  // Goes through the whole vocabulary, for the normalisers and for `likely_tokens`.
  void survey(bool stores = false) {
    tops.hold(size(), (output.outputs + BLOCK_COLUMNS - 1) / BLOCK_COLUMNS * Survey::LANES), surveys.clear();
    for (int64_t row = 0; row < size(); row++) surveys.emplace_back(tops[row]);
    over_vocabulary([&](int64_t start, int64_t count, float* logits, int64_t first, int64_t width) {
      for (int64_t row = 0; row < count; row++)
        if (auto [token, place] = asked[start + row]; place && first <= token && token < first + width)
          *place = logits[row * BLOCK_COLUMNS + token - first];
      PerCpu<add_to_surveys>::call(&surveys[start], count, logits, first, width);
    }, stores);
    for (int64_t row = 0; row < size(); row++) {
      normalisers[row] = surveys[row].normaliser();
      if (asked[row].place) *asked[row].place -= normalisers[row];
    }
  }

  // Does the same, and keeps every logit.
  const Vectors& logits() {
    survey(true);
    return all_logits;
  }

  const std::vector<int64_t>& likely_tokens(int64_t row, float least_log_prob) {
    likely.clear();
    PerCpu<list_likely>::call(&surveys[row], output.outputs, normalisers[row] + least_log_prob, &likely);
    return likely;
  }

  // After either `select`, a row has the end symbol and then its `best` likeliest other tokens.
  const float* log_probs(int64_t row) const { return &values[row * (1 + best)]; }
  const int64_t* tokens(int64_t row) const { return &ids[row * (1 + best)]; }

  void select(int64_t count) {
    start_selections(count);
    over_vocabulary([&](int64_t start, auto... block) { PerCpu<add_logits>::call(&selections[start], block...); });
    for (int64_t row = 0; row < size(); row++) normalisers[row] = selections[row].finish();
  }

  // Takes each row's shortlist. The softmax is over the listed tokens alone.
  void select(int64_t count, const std::vector<const Shortlist*>& shortlists) {
    auto take = [&](int64_t start, auto... block) { PerCpu<add_logits>::call(&selections[start], block...); };
    start_selections(count), round();
    in_blocks(output.columns(0, Shortlist::HEAD), 0, 0, size(), take);
    for (int64_t row = 0, end = 0; row < size();) {
      const Shortlist* shortlist = shortlists[row];
      while (end < size() && shortlists[end] == shortlist) end++;
      for (in_blocks(shortlist->matrix(), Shortlist::HEAD, row, end, take); row < end; row++) {
        normalisers[row] = selections[row].finish();
        for (int64_t* token = &ids[row * (1 + best)]; token <= tokens(row) + best; token++)
          if (*token >= Shortlist::HEAD) *token = shortlist->tokens[*token - Shortlist::HEAD];
      }
    }
  }

 private:
  struct Asked {
    int64_t token;
    float* place;
  };
  const Interpreter& interpreter;
  const Matrix output;
  std::vector<Asked> asked;
  Vectors features, all_logits, tops;
  Rows rounded;
  std::vector<Survey> surveys;
  std::vector<Selection> selections;
  std::vector<float> values;
  std::vector<int64_t> ids, likely;
  int64_t best = 0;

  void round() {
    normalisers.resize(size());
    if (size()) Interpreter::round(features[0], size(), features.width, rounded);
  }

  void start_selections(int64_t count) {
    best = count, values.resize(size() * (1 + best)), ids.resize(values.size()), selections.clear();
    for (int64_t row = 0; row < size(); row++)
      selections.emplace_back(&values[row * (1 + best)], &ids[row * (1 + best)], best, END);
  }

  // Threads may share the matmul of a few rows, but a row's logits are always summed in one order.
  template <class Take>
  void over_vocabulary(const Take& take, bool stores = false) {
    stores = size() && (stores || (interpreter.may_share && size() <= BLOCK_ROWS));
    round();
    if (stores) interpreter.multiply(rounded, output, all_logits.hold(size(), output.outputs));
    in_blocks(output, 0, 0, size(), take, stores);
  }

  // Hands the logits of some rows to `take(first row, rows, logits, first token, tokens)`. Tokens count from `offset`.
  template <class Take>
  void in_blocks(Matrix matrix, int64_t offset, int64_t start, int64_t end, const Take& take, bool are_stored = false) {
    alignas(64) float logits[BLOCK_ROWS * BLOCK_COLUMNS];
    for (int64_t first = 0; first < matrix.outputs; first += BLOCK_COLUMNS)
      for (int64_t row = start; row < end; row += BLOCK_ROWS) {
        Matrix block = matrix.columns(first, BLOCK_COLUMNS);
        int64_t count = std::min(BLOCK_ROWS, end - row);
        if (!are_stored)
          multiply_blocks(rounded, row, count, block, interpreter.network.has_vnni, logits, BLOCK_COLUMNS);
        for (int64_t own = 0; are_stored && own < count; own++)
          std::copy_n(all_logits[row + own] + first, block.outputs, logits + own * BLOCK_COLUMNS);
        take(row, count, +logits, offset + first, block.outputs);
      }
  }
};

}  // namespace
#endif

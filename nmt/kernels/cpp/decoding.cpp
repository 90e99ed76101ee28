// Exports a whole beam search and a whole pass of teacher forcing, which need no Python between their steps, and the
// single steps that a search in Python takes.
//
// Sentences come as their tokens one after another, with `starts` [B + 1]. No result depends on the other sentences.

#include "search.h"

#ifdef HAS_TILES
namespace {

// Holds the sentences of a search in Python, which says itself which node each step continues.
struct Stepping {
  Interpreter interpreter;
  std::vector<int64_t> sources;
  std::vector<Sentence> sentences;

  Stepping(const Network& network, const int64_t* tokens, const int64_t* starts, int64_t count, bool may_share)
      : interpreter(network, may_share), sources(tokens + starts[0], tokens + starts[count]), sentences(count) {
    std::vector<Sentence*> all;
    for (int64_t at = 0; at < count; at++) {
      sentences[at].start(&sources[starts[at] - starts[0]], starts[at + 1] - starts[at]);
      all.push_back(&sentences[at]);
    }
    interpreter.encode(all);
  }
};

// No exception may reach Python.
template <class Work>
void noting_failure(int64_t* has_failed, const Work& work) {
  try {
    work();
  } catch (const std::bad_alloc&) {
    *has_failed = true;
  }
}

// If the search is not done after `seconds`, it is left in `paused`, for a call with the same arguments to go on.
void search(int64_t, int64_t* has_failed, const Network* network, const int64_t* sources, const int64_t* starts,
            int64_t sentences, int64_t may_share, int64_t rows, const Settings* settings, const Limits* limits,
            const MemoryBias* bias, const Lattices* lattices, const int64_t* result_starts, int64_t* tokens,
            float* log_probs, float* scores, double seconds, Search** paused) {
  noting_failure(has_failed, [&] {
    if (!*paused)
      *paused = new Search(*network, *settings, bias, lattices, {result_starts, tokens, log_probs, scores}, may_share);
    if ((*paused)->run(sources, starts, limits, sentences, rows, seconds)) delete std::exchange(*paused, nullptr);
  });
}

void end_search(int64_t, Search** paused) { delete *paused; }

// Gives each token of the targets its log-probability. With `floors` [B], a target is left off once its sum is below.
void force(int64_t, int64_t* has_failed, const Network* network, const int64_t* sources, const int64_t* starts,
           int64_t sentences, int64_t may_share, const int64_t* targets, const int64_t* target_starts,
           const float* floors, float* log_probs) {
  noting_failure(has_failed, [&] {
    Stepping stepping(*network, sources, starts, sentences, may_share);
    OutputLayer output(stepping.interpreter);
    std::vector<Row> rows;
    std::vector<int64_t> places;
    auto add = [&](int64_t own, int64_t position) {
      places.push_back(target_starts[own] + position);
      rows.push_back(Row::after(stepping.sentences[own], position, position ? targets[places.back() - 1] : START));
    };
    auto score = [&] {
      if (!rows.empty()) stepping.interpreter.step(rows);
      for (size_t row = 0; row < rows.size(); row++)
        output.add(*rows[row].sentence, rows[row].node, targets[places[row]], log_probs + places[row]);
      rows.clear(), places.clear();
      if (floors || output.size() >= MOST_WAITING_ROWS) output.survey(), output.clear();
    };
    auto length = [&](int64_t own) { return target_starts[own + 1] - target_starts[own]; };
    auto is_recall = [](const Instruction& each) { return each.operation == RECALL; };
    if (!floors && std::none_of(network->step.begin(), network->step.end(), is_recall)) {
      for (int64_t own = 0; own < sentences; own++)  // with no recurrence, all positions can go at once
        for (int64_t position = 0; position < length(own); position++)
          if (add(own, position); rows.size() == MOST_WAITING_ROWS) score();
      score();
    } else {
      std::vector<double> sums(sentences);
      for (int64_t position = 0; ; position++) {
        for (int64_t own = 0; own < sentences; own++) {
          if (floors && 0 < position && position < length(own))
            sums[own] += log_probs[target_starts[own] + position - 1];
          if (position < length(own) && !(floors && position && sums[own] < floors[own])) add(own, position);
        }
        if (rows.empty()) break;
        score();
      }
    }
    output.survey();
  });
}

void start_stepping(int64_t, int64_t* has_failed, const Network* network, const int64_t* sources, const int64_t* starts,
                    int64_t sentences, int64_t may_share, Stepping** stepping) {
  noting_failure(has_failed, [&] { *stepping = new Stepping(*network, sources, starts, sentences, may_share); });
}

// Reads tokens [B, K] after the nodes [B, K] of these sentences [B], and puts the new nodes in their place.
void take_step(int64_t, int64_t* has_failed, Stepping** stepping, const int64_t* sentences, int64_t* nodes,
               const int64_t* tokens, float* features, int64_t count, int64_t beams) {
  noting_failure(has_failed, [&] {
    std::vector<Row> rows;
    for (int64_t at = 0; at < count * beams; at++)
      rows.push_back(Row::after((*stepping)->sentences[sentences[at / beams]], nodes[at], tokens[at]));
    (*stepping)->interpreter.step(rows);
    for (const Row& row : rows) {
      const Vectors& own = (*stepping)->interpreter.features(*row.sentence);
      *nodes++ = row.node, features = std::copy_n(own[row.node], own.width, features);
    }
  });
}

void end_stepping(int64_t, Stepping** stepping) { delete *stepping; }

}  // namespace

EXPORT_TASKS(search)
EXPORT_TASKS(end_search)
EXPORT_TASKS(force)
EXPORT_TASKS(start_stepping)
EXPORT_TASKS(take_step)
EXPORT_TASKS(end_stepping)
#endif

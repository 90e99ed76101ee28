// Exports a whole beam search and a whole pass of teacher forcing, each as one call that needs no Python, and the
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

void search(int64_t, int64_t* has_failed, const Network* network, const int64_t* sources, const int64_t* starts,
            int64_t sentences, int64_t may_share, int64_t rows, const Settings* settings, const Limits* limits,
            const MemoryBias* bias, const Lattices* lattices, const int64_t* result_starts, int64_t* tokens,
            float* log_probs, float* scores) {
  noting_failure(has_failed, [&] {
    Search(*network, *settings, bias, lattices, {result_starts, tokens, log_probs, scores}, may_share)
        .run(sources, starts, limits, sentences, rows);
  });
}

// Gives each token of the targets its log-probability.
void force(int64_t, int64_t* has_failed, const Network* network, const int64_t* sources, const int64_t* starts,
           int64_t sentences, int64_t may_share, const int64_t* targets, const int64_t* target_starts, float* log_probs) {
  noting_failure(has_failed, [&] {
    Stepping stepping(*network, sources, starts, sentences, may_share);
    OutputLayer output(stepping.interpreter);
    for (int64_t position = 0;; position++) {
      std::vector<Row> rows;
      std::vector<int64_t> places;
      for (int64_t own = 0; own < sentences; own++)
        if (int64_t at = target_starts[own] + position; at < target_starts[own + 1])
          rows.push_back(Row::after(stepping.sentences[own], position, position ? targets[at - 1] : START)),
              places.push_back(at);
      if (rows.empty()) return output.survey();
      stepping.interpreter.step(rows);
      for (size_t row = 0; row < rows.size(); row++)
        output.add(*rows[row].sentence, rows[row].node, targets[places[row]], log_probs + places[row]);
      if (output.size() >= MOST_WAITING_ROWS) output.survey(), output.clear();
    }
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
EXPORT_TASKS(force)
EXPORT_TASKS(start_stepping)
EXPORT_TASKS(take_step)
EXPORT_TASKS(end_stepping)
#endif

// Searches for one sentence's translations.
// It follows beam.py, constraints.py and lattice.py in search/, which explain it.

#pragma once

#include "memory_bias.h"
#include "output_layer.h"

#ifdef HAS_TILES
namespace {

constexpr float NEVER = -__builtin_inff();

// Python hands these three over as words.
struct Settings {
  int64_t beam_size, nbest;
  double length_penalty;
  const int64_t* blank_tokens;
  int64_t blank_count, is_constrained;
  double missing_slot_penalty;
  int64_t longest_period, shortest_loop;
  const float* feature_scale;  // null if there is no shortlist
  double least_log_prob, least_cosine;
};
struct Limits {
  int64_t max_length, first_lattice_node, settled, may_repeat, slot_counts[SLOTS], predecessors[SLOTS];
};
// The nodes of all sentences' lattices, as in search/lattice.py. Node n has the ways from starts[n] to starts[n + 1].
struct Lattices {
  const int64_t *starts, *tokens, *next_nodes;
};
constexpr int64_t FREE = -1;

// Holds what the output layer has found for one prefix.
struct Candidates {
  const float* log_probs;
  const int64_t* tokens;
  float offset = 0;  // to add to each log-probability
  const int64_t* next_nodes = nullptr;  // in the lattice, if the prefix is still there
};

// Puts the item into a sorted list of at most `size`, after any that are as good.
template <class Item, class IsBetter>
static void keep_best(std::vector<Item>& best, const Item& item, size_t size, const IsBetter& is_better) {
  if (best.size() == size && !is_better(item, best.back())) return;
  best.insert(std::upper_bound(best.begin(), best.end(), item, is_better), item);
  best.resize(std::min(size, best.size()));
}

class Beam {
 public:
  struct Prefix {
    int64_t parent, token;  // its last token, which follows that node
    float score, log_prob;  // that token's own log-probability
    int64_t lattice_node, node;
  };
  struct Hypothesis {
    int64_t node;
    float end_log_prob;
    double score;
  };
  Sentence sentence;
  Shortlist shortlist;
  std::vector<Prefix> prefixes;      // the best first
  std::vector<Hypothesis> finished;  // the best first
  std::vector<float> log_probs;      // of each node's token
  std::vector<bool> is_exact;        // whether each node was scored over the whole vocabulary
  int64_t index, length;

  void start(int64_t own_index, const Settings* own_settings, const Limits* own_limits, const MemoryBias* batch_bias) {
    bias = batch_bias && batch_bias->max_weights[own_index] > 0 ? batch_bias : nullptr;
    index = own_index, settings = own_settings, limits = own_limits, length = 0, finished_count = 0;
    prefixes = {{0, START, 0, 0, limits->first_lattice_node, 0}}, finished.clear(), log_probs = {0}, is_exact = {true};
  }

  void add_rows(std::vector<Row>& rows) {
    length++;
    for (Prefix& prefix : prefixes) {
      rows.push_back(Row::after(sentence, prefix.parent, prefix.token));
      prefix.node = rows.back().node, log_probs.push_back(prefix.log_prob), is_exact.push_back(true);
    }
  }

  int64_t candidate_count() const {
    int64_t count = settings->beam_size + settings->is_constrained + (bias ? bias->spare_candidates : 0);
    return length <= 2 ? count + settings->blank_count + SLOTS * settings->is_constrained : count;
  }

  // Where the typed text leaves no choice, the search needs no output layer. That token is scored with the translation.
  bool is_settled() const { return length <= limits->settled; }
  void follow(const Lattices& lattices) {
    Prefix& only = prefixes[0];
    int64_t way = lattices.starts[only.lattice_node];
    is_exact[only.node] = false, only = {only.node, lattices.tokens[way], 0, 0, lattices.next_nodes[way], 0};
  }

  // Takes each prefix's first `count` candidates after the end symbol, and returns whether the search goes on.
  bool advance(const Candidates* candidates, int64_t count) {
    extensions.clear(), endings.clear();
    for (size_t at = 0; at < prefixes.size(); at++) extend(prefixes[at], candidates[at], count);
    int64_t size = settings->beam_size;
    auto is_better = [](const Prefix& one, const Prefix& other) { return one.score > other.score; };
    prefixes.clear();
    for (const Prefix& each : extensions) keep_best(prefixes, each, size, is_better);
    for (const Prefix& ending : endings) {
      auto beats = [&](const Prefix& other) { return other.score > ending.score; };
      int64_t rank = std::count_if(prefixes.begin(), prefixes.end(), beats);
      if (rank + std::count_if(endings.begin(), endings.end(), beats) < size) finish(ending);
    }
    return !is_done();
  }

 private:
  const Settings* settings;
  const Limits* limits;
  const MemoryBias* bias;
  int64_t finished_count;
  std::vector<Prefix> extensions, endings;
  std::vector<int64_t> past, banned;  // a prefix's tokens from the start symbol on, and those that may not follow

  void extend(const Prefix& prefix, Candidates candidates, int64_t count) {
    past.resize(length), banned.clear();
    for (int64_t at = length - 1, node = prefix.node; at >= 0; at--, node = sentence.nodes[node].parent)
      past[at] = sentence.nodes[node].token;
    float end_penalty = settings->is_constrained ? constrain() : 0;
    if (length == 1) banned.push_back(END);
    const int64_t* blank = settings->blank_tokens;
    if (length == 2 && std::count(blank, blank + settings->blank_count, past[1]))
      banned.insert(banned.end(), blank, blank + settings->blank_count), banned.push_back(END);
    for (int64_t at = 0; at <= (length == limits->max_length ? 0 : count); at++) {
      int64_t token = candidates.tokens[at];
      float log_prob = candidates.log_probs[at] + candidates.offset;
      float penalty = (bias ? bias->penalty(index, past, token, is_long()) : 0) + (at ? 0 : end_penalty);
      float score = log_prob + prefix.score - penalty;
      int64_t next = candidates.next_nodes ? candidates.next_nodes[at] : FREE;
      if (score > NEVER && !std::count(banned.begin(), banned.end(), token))
        (at ? extensions : endings).push_back({prefix.node, token, score, log_prob, next, 0});
    }
  }

  // Bans the slots and the repetitions that may not follow `past`, and returns the penalty for ending here.
  float constrain() {
    int64_t unwritten[SLOTS], missing = 0;
    std::copy_n(limits->slot_counts, SLOTS, unwritten);
    for (int64_t token : past)
      if (FIRST_SLOT <= token && token < FIRST_SLOT + SLOTS) unwritten[token - FIRST_SLOT]--;
    for (int64_t slot = 0; slot < SLOTS; slot++) {
      int64_t before = limits->predecessors[slot];
      if (unwritten[slot] <= 0 || (before >= 0 && unwritten[before] > 0)) banned.push_back(FIRST_SLOT + slot);
      missing += std::max<int64_t>(unwritten[slot], 0);
    }
    for (int64_t at = 0; !limits->may_repeat && at + 2 < length; at++)
      if (past[at] == past[length - 2] && past[at + 1] == past[length - 1]) banned.push_back(past[at + 2]);
    for (int64_t period = 1; limits->may_repeat && is_long() && period <= settings->longest_period; period++) {
      int64_t size = std::max(period, settings->shortest_loop);
      if (length >= period + size && std::equal(past.end() - size, past.end(), past.end() - size - period))
        banned.push_back(past[length - period]);
    }
    return settings->missing_slot_penalty * missing;
  }

  bool is_long() const { return limits->max_length < 2 * length; }
  double normalised(float score, int64_t tokens) const {
    return score / std::pow(tokens - limits->settled, settings->length_penalty);
  }

  void finish(const Prefix& ending) {
    finished_count++;
    auto is_better = [](const Hypothesis& one, const Hypothesis& other) { return one.score > other.score; };
    keep_best(finished, {ending.parent, ending.log_prob, normalised(ending.score, length)}, settings->nbest, is_better);
  }

  bool is_done() const {
    if (prefixes.empty() || finished.empty()) return prefixes.empty();
    float top = prefixes[0].score;
    bool cannot_win =
        int64_t(finished.size()) == settings->nbest && normalised(top, limits->max_length) <= finished.back().score;
    return cannot_win || (normalised(top, length) <= finished[0].score && finished_count >= settings->beam_size);
  }
};

}  // namespace
#endif

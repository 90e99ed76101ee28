// Takes the beams of many sentences through their steps together, and finds the candidates of each prefix.

#pragma once

#include <chrono>
#include <memory>
#include <utility>

#include "beam.h"

#ifdef HAS_TILES
namespace {

constexpr int64_t MOST_WAITING_ROWS = 128;

// Keeps about `rows` hypotheses going: when some sentences have finished, the next ones take their places.
class Search {
 public:
  // Each sentence has `nbest` places for a translation, which start at result_starts [B] and are `max_length` long.
  // A place gets its tokens with the end symbol and the log-probability of each. `scores` is [B, nbest].
  struct Results {
    const int64_t* starts;
    int64_t* tokens;
    float *log_probs, *scores;
  };

  Search(const Network& network, const Settings& settings, const MemoryBias* bias, const Lattices* lattices,
         Results results, bool may_share)
      : settings(settings), bias(bias), lattices(lattices), results(results), interpreter(network, may_share) {}

  // Returns whether all sentences are done. It stops after `seconds`, and the next call goes on from there.
  bool run(const int64_t* sources, const int64_t* starts, const Limits* limits, int64_t sentences, int64_t rows,
           double seconds) {
    auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
    size_t places = std::max<int64_t>(1, rows / settings.beam_size);
    while (next < sentences || !active.empty()) {
      if (active.size() <= places * 3 / 4) {  // the encoder wants many rows too
        std::vector<Sentence*> admitted;
        for (; next < sentences && active.size() < places; next++) {
          Beam& beam = admit();
          beam.start(next, &settings, limits + next, bias);
          beam.sentence.start(sources + starts[next], starts[next + 1] - starts[next]);
          if (settings.feature_scale) beam.shortlist.clear(interpreter.network.output);
          admitted.push_back(&beam.sentence);
        }
        if (!admitted.empty()) interpreter.encode(admitted);
      }
      step(limits);
      if (std::chrono::steady_clock::now() >= deadline) return false;
    }
    rescoring.survey();
    return true;
  }

 private:
  const Settings& settings;
  const MemoryBias* bias;
  const Lattices* lattices;
  Results results;
  Interpreter interpreter;
  int64_t next = 0;  // the first sentence that has not started
  OutputLayer whole{interpreter}, listed{interpreter}, held{interpreter}, rescoring{interpreter};
  std::vector<std::unique_ptr<Beam>> active, spare;
  std::vector<Row> rows;
  struct Choosing {
    Beam* beam;
    Beam::Prefix prefix;
    size_t place;  // among the `candidates`
  };
  std::vector<Choosing> free_rows, held_rows;
  std::vector<Candidates> candidates;
  std::vector<float> held_log_probs;
  std::vector<int64_t> held_tokens, held_nodes;

  Beam& admit() {
    if (spare.empty()) spare.push_back(std::make_unique<Beam>());
    active.push_back(std::move(spare.back())), spare.pop_back();
    return *active.back();
  }

  void step(const Limits* limits) {
    int64_t count = 0, most = interpreter.network.output.outputs - END - 1;
    rows.clear(), free_rows.clear(), held_rows.clear(), candidates.clear();
    for (auto& beam : active) {
      beam->add_rows(rows), count = std::max(count, std::min(most, beam->candidate_count()));
      for (auto& prefix : beam->prefixes) {
        if (!beam->is_settled())
          (prefix.lattice_node == FREE ? free_rows : held_rows).push_back({beam.get(), prefix, candidates.size()});
        candidates.emplace_back();
      }
    }
    interpreter.step(rows);
    settings.feature_scale ? select_from_shortlists(count) : select_from_vocabulary(count);
    select_from_lattices(count);
    auto unread = candidates.data();
    for (auto& beam : active) {
      auto own = std::exchange(unread, unread + beam->prefixes.size());
      if (beam->is_settled()) beam->follow(*lattices);
      else if (!beam->advance(own, std::min(most, beam->candidate_count())))
        write(*beam, limits[beam->index].max_length), spare.push_back(std::move(beam));
    }
    active.erase(std::remove(active.begin(), active.end(), nullptr), active.end());
    if (rescoring.size() >= MOST_WAITING_ROWS) rescoring.survey(), rescoring.clear();
  }

  void select_from_vocabulary(int64_t count) {
    whole.clear();
    for (auto& [beam, prefix, place] : free_rows) whole.add(beam->sentence, prefix.node);
    whole.select(count);
    for (int64_t row = 0; row < whole.size(); row++)
      candidates[free_rows[row].place] = {whole.log_probs(row), whole.tokens(row)};
  }

  // Every row picks from its sentence's list. First the anchors among them survey the whole vocabulary, which extends
  // the list, and tells what share of the probability it holds.
  void select_from_shortlists(int64_t count) {
    std::vector<std::pair<int64_t, int64_t>> anchors;  // each row's, and its own row in `whole` if it is that anchor
    std::vector<const Shortlist*> shortlists;
    whole.clear(), listed.clear();
    for (auto& [beam, prefix, place] : free_rows) {
      const Vectors& features = interpreter.features(beam->sentence);
      auto [anchor, is_new] = beam->shortlist.anchor_for(features[prefix.node], settings.feature_scale, features.width,
                                                         settings.least_cosine);
      beam->is_exact[prefix.node] = is_new, listed.add(beam->sentence, prefix.node);
      anchors.push_back({anchor, is_new ? whole.add(beam->sentence, prefix.node) : -1});
      shortlists.push_back(&beam->shortlist);
    }
    whole.survey();
    for (int64_t row = 0; row < listed.size(); row++)
      if (int64_t own = anchors[row].second; own >= 0)
        for (int64_t token : whole.likely_tokens(own, settings.least_log_prob))
          free_rows[row].beam->shortlist.add(token, interpreter.network.output, interpreter.network.has_vnni);
    listed.select(count, shortlists);
    for (int64_t row = 0; row < listed.size(); row++) {
      auto [anchor, own] = anchors[row];
      float& log_share = free_rows[row].beam->shortlist.log_shares[anchor];
      if (own >= 0) log_share = listed.normalisers[row] - whole.normalisers[own];
      candidates[free_rows[row].place] = {listed.log_probs(row), listed.tokens(row), log_share};
    }
  }

  // A prefix that is still spelling the typed text picks from the ways of its node.
  void select_from_lattices(int64_t count) {
    held.clear();
    for (auto& [beam, prefix, place] : held_rows) held.add(beam->sentence, prefix.node);
    const Vectors& logits = held.logits();
    held_log_probs.assign(held.size() * (1 + count), NEVER);
    held_tokens.assign(held_log_probs.size(), END), held_nodes.assign(held_log_probs.size(), FREE);
    for (int64_t row = 0; row < held.size(); row++) {
      int64_t node = held_rows[row].prefix.lattice_node, first = row * (1 + count);
      auto logit = [&](int64_t way) { return logits[row][lattices->tokens[way]]; };
      auto put = [&](int64_t at, int64_t way) {
        held_log_probs[at] = logit(way), held_tokens[at] = lattices->tokens[way];
        held_nodes[at] = lattices->next_nodes[way];
      };
      std::vector<int64_t> best;
      for (int64_t way = lattices->starts[node]; way < lattices->starts[node + 1]; way++)
        if (lattices->tokens[way] == END) put(first, way);
        else keep_best(best, way, count, [&](int64_t one, int64_t other) { return logit(one) > logit(other); });
      for (size_t rank = 0; rank < best.size(); rank++) put(first + 1 + rank, best[rank]);
      candidates[held_rows[row].place] = {&held_log_probs[first], &held_tokens[first], -held.normalisers[row],
                                          &held_nodes[first]};
    }
  }

  // A token that came from a shortlist, or was typed, is scored again, so that every log-probability is exact.
  void write(const Beam& beam, int64_t max_length) {
    for (size_t rank = 0; rank < beam.finished.size(); rank++) {
      auto [node, log_prob, score] = beam.finished[rank];
      results.scores[beam.index * settings.nbest + rank] = score;
      for (int64_t token = END; node; node = beam.sentence.nodes[node].parent) {
        int64_t at = results.starts[beam.index] + rank * max_length + beam.sentence.nodes[node].position;
        results.tokens[at] = token, results.log_probs[at] = log_prob;
        if (!beam.is_exact[node]) rescoring.add(beam.sentence, node, token, results.log_probs + at);
        token = beam.sentence.nodes[node].token, log_prob = beam.log_probs[node];
      }
    }
  }
};

}  // namespace
#endif

// Keeps the tokens that one sentence is likely to need, as fast/cpu/engine.py explains.

#pragma once

#include "program.h"

#ifdef HAS_TILES
namespace {

// Scales features and gives them length 1, as `key`. Finds which of `count` earlier keys has the largest cosine.
INLINE void find_nearest(const float* features, const float* scale, float* key, const float* keys, int64_t count,
                         int64_t d, int64_t* nearest, float* cosine) {
  EACH(i, d) key[i] = features[i] * scale[i];
  float factor = 1 / __builtin_sqrtf(sum_of(d, [=](int64_t i) { return key[i] * key[i]; }) + 1e-30f);
  EACH(i, d) key[i] *= factor;
  for (int64_t at = 0; at < count; at++, keys += d)
    if (float own = sum_of(d, [=](int64_t i) { return key[i] * keys[i]; }); own >= *cosine)
      *cosine = own, *nearest = at;
}

// The vocabulary's first `HEAD` tokens, which are its commonest, are on every list. The weights of the others are
// copied into panels of their own, so that the same matmul serves.
class Shortlist {
 public:
  static constexpr int64_t HEAD = BLOCK_COLUMNS, RECENT_ANCHORS = 48;
  std::vector<int64_t> tokens;
  std::vector<float> log_shares;  // how much of each anchor's probability the list held

  void clear(const Matrix& output) { tokens.clear(), log_shares.clear(), is_listed.assign(output.outputs, false); }
  Matrix matrix() const { return {(const word*)words[0], scales.data(), bias.data(), int64_t(tokens.size()), depth}; }

  // Returns the anchor that is nearest to the features, and whether they became one because none was near enough.
  std::pair<int64_t, bool> anchor_for(const float* features, const float* scale, int64_t d, float least_cosine) {
    int64_t count = log_shares.size(), first = std::max<int64_t>(0, count - RECENT_ANCHORS), nearest = -1;
    keys.hold(count + 1, d);
    PerCpu<find_nearest>::call(features, scale, keys[count], keys[first], count - first, d, &nearest, &least_cosine);
    if (nearest >= 0) return {first + nearest, false};
    log_shares.push_back(0);
    return {count, true};
  }

  void add(int64_t token, const Matrix& output, bool has_vnni) {
    if (token < HEAD || is_listed[token]) return;
    int64_t place = tokens.size(), lanes = has_vnni ? PANEL : HALF, padded = (place / PANEL + 1) * PANEL;
    is_listed[token] = true, tokens.push_back(token), depth = output.depth;
    scales.resize(padded), bias.resize(padded), scales[place] = output.scales[token], bias[place] = output.bias[token];
    const word* from = output.words + token / lanes * lanes * depth + token % lanes;
    word* to = (word*)words.hold(padded, depth) + place / lanes * lanes * depth + place % lanes;
    for (int64_t i = 0; i < depth; i++) to[i * lanes] = from[i * lanes];
  }

 private:
  std::vector<bool> is_listed;
  Vectors words, keys;
  std::vector<float> scales, bias;
  int64_t depth = 0;
};

}  // namespace
#endif

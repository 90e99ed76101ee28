// Looks a candidate's n-grams up in the table that search/memory_bias.py has built, and follows its `penalties`.

#pragma once

#include <algorithm>
#include <vector>

#include "common.h"

namespace {

// Python hands this over as words.
struct MemoryBias {
  const int64_t* sentences;  // [B, 3]: each one's part of a key, and where its entries start and end
  const float* max_weights;
  const int64_t *entries, *read_as, *factors;
  int64_t orders, hash_mask, full_weight, spare_candidates;
  double strength, overlength_penalty;

  float penalty(int64_t sentence, const std::vector<int64_t>& past, int64_t token, bool is_long) const {
    float most = float(strength) * max_weights[sentence] + (is_long ? float(overlength_penalty) : 0);
    return std::max(most - support(sentence, past, token) * float(strength / orders / full_weight), 0.f);
  }

 private:
  int64_t support(int64_t sentence, const std::vector<int64_t>& past, int64_t token) const {
    int64_t length = past.size(), hash = read_as[token] * factors[0], total = weight(sentence, hash);
    if (!total) return 0;
    for (int64_t at = 0; at + 1 < length; at++)
      if (past[at] == past.back() && past[at + 1] == token) return 0;
    for (int64_t back = 1; back < orders; back++)
      total += weight(sentence, hash += read_as[past[std::max<int64_t>(0, length - back)]] * factors[back]);
    return total;
  }

  int64_t weight(int64_t sentence, int64_t hash) const {
    const int64_t *own = sentences + 3 * sentence, key = own[0] | (hash & hash_mask), *found = entries + own[1];
    for (int64_t size = own[2] - own[1]; size > 0; size /= 2)  // a binary search without branches
      found += found[size / 2] < key ? size - size / 2 : 0;
    return found < entries + own[2] && *found - key <= full_weight ? *found - key : 0;
  }
};

}  // namespace

// Calls a kernel on PyTorch's own threads, and with the widest instructions that the CPU has.
// A kernel has one entry point, which takes its arguments as 64-bit words.

#pragma once

#include <algorithm>
#include <atomic>
#include <tuple>

#include "cpu.h"

// A second OpenMP runtime would fight PyTorch's for the cores, and Apple's clang has none. So binding.py lends its own.
struct Threads {
  void (*start)(void (*work)(void*), void* argument, unsigned threads, unsigned flags);
  int (*own_number)(), (*count)();
};
extern "C" Threads nmt_threads;

namespace {

#ifdef HAS_TILES
template <auto kernel, class... Arguments>
AVX2 void with_avx2(Arguments... arguments) {
  kernel(arguments...);
}
template <auto kernel, class... Arguments>
AVX512 void with_avx512(Arguments... arguments) {
  kernel(arguments...);
}
#endif

// Compiles an INLINE kernel once for each instruction set, and calls the best one that the CPU has.
template <auto kernel, class = decltype(+kernel)>
struct PerCpu;
template <auto kernel, class... Arguments>
struct PerCpu<kernel, void (*)(Arguments...)> {
  static void call(Arguments... arguments) {
#ifdef HAS_TILES
    if (nmt_use_avx512) return with_avx512<kernel>(arguments...);
    if (nmt_has_avx2) return with_avx2<kernel>(arguments...);
#endif
    kernel(arguments...);
  }
};

// Cores are seldom equally fast. So a thread starts on a share of its own, whose rows it may still have in its cache,
// and then helps with the others'. No result depends on which thread takes a row.
template <class Take>
void share_out(int64_t rows, const Take& take) {
  constexpr int64_t MOST_SHARES = 32, CHUNKS = 16;
  struct alignas(64) {
    std::atomic<int64_t> taken{0};
  } progress[MOST_SHARES];
  auto work = [&] {
    int64_t shares = std::min<int64_t>(nmt_threads.count(), MOST_SHARES), own = nmt_threads.own_number();
    int64_t chunk = std::max<int64_t>(1, rows / (shares * CHUNKS));
    for (int64_t turn = 0; turn < shares; turn++) {
      int64_t share = (own + turn) % shares, start = rows * share / shares, end = rows * (share + 1) / shares;
      for (int64_t first; (first = start + progress[share].taken.fetch_add(chunk)) < end;)
        take(first, std::min(first + chunk, end));
    }
  };
  nmt_threads.start([](void* each) { (*(decltype(work)*)each)(); }, &work, 0, 0);
}

template <class... Arguments>
std::tuple<Arguments...> unpacked(const int64_t* words) {
  return {bits_as<Arguments>(*words++)...};
}

template <class... Arguments>
void run(void (*kernel)(int64_t, Arguments...), int64_t start, int64_t stop, const int64_t* words, bool shares) {
  auto take = [&, arguments = unpacked<Arguments...>(words)](int64_t first, int64_t end) {
    for (int64_t row = start + first; row < start + end; row++)
      std::apply([&](auto... each) { kernel(row, each...); }, arguments);
  };
  shares && nmt_threads.start ? share_out(stop - start, take) : take(0, stop - start);
}

}  // namespace

// An entry point computes the rows from `start` to before `stop`.
#define ENTRY(name) name(int is_bf16, int start, int stop, const int64_t* words, int may_share)
#define EXPORT_AS(name, for_float, for_bf16, worth_threads)                                           \
  extern "C" void ENTRY(nmt_##name) {                                                                 \
    bool shares = may_share && stop - start >= worth_threads;                                         \
    is_bf16 ? run(for_bf16, start, stop, words, shares) : run(for_float, start, stop, words, shares); \
  }
// EXPORT_TYPES is for a template with instructions of its own, and EXPORT_FROM and EXPORT are for an INLINE one.
// EXPORT_TASKS is for a kernel of one type with large tasks. Fewer than `worth_threads` rows run on one thread.
#define EXPORT_TYPES(name, worth_threads) EXPORT_AS(name, name<float>, name<bf16>, worth_threads)
#define EXPORT_FROM(name, worth_threads) \
  EXPORT_AS(name, PerCpu<name<float>>::call, PerCpu<name<bf16>>::call, worth_threads)
#define EXPORT(name) EXPORT_FROM(name, 9)
#define EXPORT_TASKS(name) EXPORT_AS(name, name, name, 2)

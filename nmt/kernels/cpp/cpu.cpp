// Finds out which instructions this CPU has.

#include "calling.h"

Threads nmt_threads;

#ifdef HAS_TILES
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool may_use_amx() {
#ifdef __linux__
  constexpr unsigned BF16_TILES_AND_INT8 = 1 << 22 | 1 << 24 | 1 << 25, ASK_PERMISSION = 0x1023, TILE_DATA = 18;
  unsigned a, b, c, d;
  return __get_cpuid_count(7, 0, &a, &b, &c, &d) && (d & BF16_TILES_AND_INT8) == BF16_TILES_AND_INT8 &&
         syscall(SYS_arch_prctl, ASK_PERMISSION, TILE_DATA) == 0;
#else
  return false;
#endif
}

#define HAS(instructions) (__builtin_cpu_init(), __builtin_cpu_supports(instructions))
bool nmt_has_avx2 = HAS("avx2") && HAS("fma"), nmt_use_avx512 = HAS("avx512vl"), nmt_use_amx = may_use_amx();
bool nmt_has_vnni = HAS("avx512vnni"), nmt_has_bf16 = HAS("avx512bf16");
#endif

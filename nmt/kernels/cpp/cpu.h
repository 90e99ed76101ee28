// Declares what the matmuls need of the compiler and of the CPU.
//
// An instruction multiplies 32-bit words, each of two bf16 or four int8 numbers. So a matrix [outputs, inputs]
// is packed into panels of 32 outputs, as [panel, depth, 32] words, where depth counts the words in a row.

#pragma once

#include "common.h"

#if defined(__x86_64__) && !defined(_WIN32)
#define HAS_TILES
#include <immintrin.h>

#include <algorithm>

// BF16, VNNI and AMX appear only as assembly, since a CPU may have one without the others.
#ifdef __clang__
#define AVX512 __attribute__((target("avx2,fma,avx512bw,avx512vl,avx512dq"), min_vector_width(512)))
#else
#define AVX512 __attribute__((target("avx2,fma,avx512bw,avx512vl,avx512dq,prefer-vector-width=512")))
#endif
#define AVX2 __attribute__((target("avx2,fma")))

// binding.py reads these, and tests clear them to try the narrower instructions.
extern "C" bool nmt_has_avx2, nmt_has_vnni, nmt_has_bf16, nmt_use_avx512, nmt_use_amx;

namespace {

constexpr int64_t PANEL = 32;
typedef uint32_t __attribute__((may_alias, aligned(1))) word;
typedef float Floats __attribute__((vector_size(64)));
typedef long long Integers __attribute__((vector_size(64)));

}  // namespace
#endif

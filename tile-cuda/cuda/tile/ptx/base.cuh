// The types and the macros that every device header uses.
#pragma once

#include "tile/capabilities.cuh"

#define TILE_DEVICE __device__ __forceinline__
#define TILE_OUTLINED __device__ __noinline__
#define TILE_UNROLL _Pragma("unroll")
#define TILE_NO_UNROLL _Pragma("unroll 1")

// On the emulator, an error unless 0 <= index < length. `what` says what it counts: "stages of a pipeline".
// The byte of shared memory that the index means may follow.
#define TILE_CHECK_INDEX(what, index, length, ...) void()

// Opens a kernel, whose body follows in braces and sees `parameters`. `blocks` of it must fit on a multiprocessor.
// With 0, the assembler chooses how many.
#define TILE_KERNEL(name, Parameters, threads, blocks) \
    extern "C" __global__ void __launch_bounds__(threads, blocks) name(const __grid_constant__ Parameters parameters)

namespace tile {

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned int;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

}  // namespace tile

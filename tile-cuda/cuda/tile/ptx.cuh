// Every instruction that is written as inline PTX, and nothing else. The emulator replaces this one header.
#pragma once

#define TILE_DEVICE __device__ __forceinline__
#define TILE_OUTLINED __device__ __noinline__
#define TILE_UNROLL _Pragma("unroll")
#define TILE_NO_UNROLL _Pragma("unroll 1")

// nvcc's pass for the host must see a kernel to launch it, so an exported file defines the second name there.
#if defined(__CUDA_ARCH_FEAT_SM90_ALL) || defined(TILE_HOST_SEES_WGMMA)
#define TILE_HAS_WGMMA 1
#else
#define TILE_HAS_WGMMA 0
#endif

// Opens a kernel, whose body follows in braces and sees `parameters`. `blocks` of it must fit on a multiprocessor.
#define TILE_KERNEL(name, Parameters, threads, blocks) \
    extern "C" __global__ void __launch_bounds__(threads, blocks) name(const __grid_constant__ Parameters parameters)

#define TILE_UNWRAP(...) __VA_ARGS__

// d += a * b in a warp. `d`, `a` and `b` point to the registers that `outputs` and `inputs` list for `operands`.
#define TILE_MMA(opcode, d, a, b, operands, outputs, inputs) \
    asm volatile("mma.sync.aligned." opcode " " operands ";" : TILE_UNWRAP outputs : TILE_UNWRAP inputs)

// Starts d = a * b (+ d if `accumulate`) in a warpgroup, from two shared-memory descriptors. `operands` lists the
// registers of d from %3, and `immediates` is what follows scale-d.
#define TILE_WGMMA(opcode, immediates, d, a, b, accumulate, operands, outputs)                                        \
    asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %2, 0;\nwgmma.mma_async.sync.aligned." opcode " " operands          \
                 ", %0, %1, p" immediates ";\n}"                                                                       \
                 : "+l"(a), "+l"(b), "+r"(accumulate), TILE_UNWRAP outputs)

// The same with A in the registers that `inputs` lists. `operands` lists those of d from %2, and then those of A.
#define TILE_WGMMA_FROM_REGISTERS(opcode, immediates, d, a, b, accumulate, operands, outputs, inputs)                 \
    asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %1, 0;\nwgmma.mma_async.sync.aligned." opcode " " operands          \
                 ", %0, p" immediates ";\n}"                                                                           \
                 : "+l"(b), "+r"(accumulate), TILE_UNWRAP outputs : TILE_UNWRAP inputs)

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

namespace detail {

// A byte offset in the block's shared-memory window.
using SharedAddress = u32;

// The driver's description of a tensor of three dimensions.
struct alignas(128) TensorMap {
    u64 opaque[16];
};

// ---- Memory. `T` is moved whole, so its address must have its alignment.

// The start of the block's dynamic shared memory, aligned to 1024 bytes so that swizzles start in phase.
TILE_DEVICE SharedAddress shared_memory() {
    extern __shared__ __align__(1024) u8 tile_dynamic_shared[];
    return static_cast<SharedAddress>(__cvta_generic_to_shared(tile_dynamic_shared));
}

template <class T>
TILE_DEVICE T load_shared(SharedAddress address) {
    return *static_cast<const T*>(__cvta_shared_to_generic(address));
}

template <class T>
TILE_DEVICE void store_shared(SharedAddress address, const T& value) {
    *static_cast<T*>(__cvta_shared_to_generic(address)) = value;
}

template <class T>
TILE_DEVICE T load_global(const void* address) {
    return *static_cast<const T*>(address);
}

template <class T>
TILE_DEVICE void store_global(void* address, const T& value) {
    if constexpr (sizeof(T) == 16 && alignof(T) == 16) {
        // Left to itself, the compiler at times splits a vector into four stores.
        u32 words[4];
        memcpy(words, &value, sizeof(T));
        asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};"
                     :: "l"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
    } else {
        *static_cast<T*>(address) = value;
    }
}

// ---- Conversions round to nearest, ties to even.

TILE_DEVICE u32 pack_f16(f32 low, f32 high) {
    u32 pair;
    asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

TILE_DEVICE u32 pack_bf16(f32 low, f32 high) {
    u32 pair;
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
    return pair;
}

// Two integers saturated to bytes, below the low half of `above`. It absorbs a rounding from f32 where the card can.
template <bool SIGNED>
TILE_DEVICE u32 pack_bytes(i32 low, i32 high, u32 above) {
    u32 word;
    if constexpr (SIGNED) {
        asm("cvt.pack.sat.s8.s32.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(high), "r"(low), "r"(above));
    } else {
        asm("cvt.pack.sat.u8.s32.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(high), "r"(low), "r"(above));
    }
    return word;
}

#if __CUDA_ARCH__ >= 890

// Two 8-bit floats with that many bits of fraction. Each is finite, unless it is the NaN 0x7F.
template <int FRACTION_BITS>
TILE_DEVICE u16 pack_fp8(f32 low, f32 high) {
    u16 pair;
    if constexpr (FRACTION_BITS == 3) {
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    } else {
        asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(pair) : "f"(high), "f"(low));
    }
    return pair;
}

#endif

TILE_DEVICE f32 widen_f16(u16 bits) {
    f32 value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

// Byte i of the result is the byte of {low, high} that nibble i of `selector` names.
TILE_DEVICE u32 permute_bytes(u32 low, u32 high, u32 selector) {
    u32 word;
    asm("prmt.b32 %0, %1, %2, %3;" : "=r"(word) : "r"(low), "r"(high), "r"(selector));
    return word;
}

// ---- Pairs of 16-bit floats.

// word & mask | bits. With two constants, the compiler would take two instructions.
TILE_DEVICE u32 masked_or(u32 word, u32 mask, u32 bits) {
    u32 result;
    asm("lop3.b32 %0, %1, %2, %3, 0xEA;" : "=r"(result) : "r"(word), "r"(mask), "r"(bits));
    return result;
}

// Before sm_90, bf16 has no sum or product but the fused one. Adding -0 changes nothing.
#define TILE_OFFSET_AND_SCALE(type, ones)                                                                            \
    asm("{\n.reg .b16 low, high;\n.reg .b32 scales, offsets, sums;\nmov.b32 {low, high}, %2;\n"                       \
        "mov.b32 scales, {low, low};\nmov.b32 offsets, {high, high};\n"                                               \
        "fma.rn." type " sums, %1, %3, offsets;\nfma.rn." type " %0, sums, scales, %4;\n}"                            \
        : "=r"(result) : "r"(pair), "r"(terms), "r"(ones), "r"(0x80008000))

// Each half of `pair` plus the high half of `terms`, and then times the low half. Both steps round to nearest.
template <bool BF16>
TILE_DEVICE u32 offset_and_scale(u32 pair, u32 terms) {
    u32 result;
    if constexpr (BF16) {
        TILE_OFFSET_AND_SCALE("bf16x2", 0x3F803F80);
    } else {
        TILE_OFFSET_AND_SCALE("f16x2", 0x3C003C00);
    }
    return result;
}

#undef TILE_OFFSET_AND_SCALE

// ---- The special-function units.

// Within 2 units in the last place. Subnormal numbers count as 0, in and out.
TILE_DEVICE f32 approximate_exp2(f32 x) {
    f32 power;
    asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(x));
    return power;
}

// Within 1 unit in the last place. Subnormal numbers count as 0, in and out.
TILE_DEVICE f32 approximate_reciprocal(f32 x) {
    f32 reciprocal;
    asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(x));
    return reciprocal;
}

// Its relative error is at most 2^-11.
TILE_DEVICE f32 approximate_tanh(f32 x) {
    f32 tangent;
    asm("tanh.approx.f32 %0, %1;" : "=f"(tangent) : "f"(x));
    return tangent;
}

// ---- Matrices of 8x8 16-bit values. Lane 8i + r gives the address of row r of matrix i.

#define TILE_LDMATRIX(suffix)                                                                                         \
    if constexpr (MATRICES == 4) {                                                                                    \
        asm volatile("ldmatrix.sync.aligned.m8n8.x4" suffix ".shared.b16 {%0, %1, %2, %3}, [%4];"                      \
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(row) : "memory");          \
    } else if constexpr (MATRICES == 2) {                                                                             \
        asm volatile("ldmatrix.sync.aligned.m8n8.x2" suffix ".shared.b16 {%0, %1}, [%2];"                              \
                     : "=r"(words[0]), "=r"(words[1]) : "r"(row) : "memory");                                          \
    } else {                                                                                                          \
        asm volatile("ldmatrix.sync.aligned.m8n8.x1" suffix ".shared.b16 {%0}, [%1];"                                  \
                     : "=r"(words[0]) : "r"(row) : "memory");                                                          \
    }

template <int MATRICES, bool TRANSPOSED>
TILE_DEVICE void load_matrices(u32* words, SharedAddress row) {
    if constexpr (TRANSPOSED) {
        TILE_LDMATRIX(".trans")
    } else {
        TILE_LDMATRIX("")
    }
}

#undef TILE_LDMATRIX

// Four matrices; sm_90 and later.
template <bool TRANSPOSED>
TILE_DEVICE void store_matrices(SharedAddress row, const u32* words) {
    if constexpr (TRANSPOSED) {
        asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                     :: "r"(row), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
    } else {
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                     :: "r"(row), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
    }
}

// ---- Asynchronous copies by one thread.

// Copies `valid_bytes` and fills the rest of the 4, 8 or 16 `BYTES` with zeros. With none valid, `source` is not read.
template <int BYTES>
TILE_DEVICE void copy_async(SharedAddress destination, const void* source, u32 valid_bytes) {
    if constexpr (BYTES == 16) {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
                     :: "r"(destination), "l"(source), "r"(valid_bytes) : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;"
                     :: "r"(destination), "l"(source), "r"(valid_bytes), "n"(BYTES) : "memory");
    }
}

TILE_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Returns when at most the `PENDING` newest groups of this thread are unfinished.
template <int PENDING>
TILE_DEVICE void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" :: "n"(PENDING) : "memory");
}

#if TILE_HAS_WGMMA

// ---- Clusters.

TILE_DEVICE u32 cluster_rank() {
    u32 rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

TILE_DEVICE void cluster_sync() {
    asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
}

// The same, but it orders no ordinary accesses, and so does not wait for stores to drain.
TILE_DEVICE void cluster_meet() {
    asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::: "memory");
}

// Stores 16 bytes at the same address in block `rank` of the cluster.
template <class T>
TILE_DEVICE void store_to_peer(SharedAddress address, u32 rank, const T& value) {
    u32 words[4];
    static_assert(sizeof(T) == sizeof(words));
    memcpy(words, &value, sizeof(words));
    asm volatile("{\n.reg .b32 remote;\nmapa.shared::cluster.u32 remote, %0, %1;\n"
                 "st.shared::cluster.v4.b32 [remote], {%2, %3, %4, %5};\n}"
                 :: "r"(address), "r"(rank), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
}

// ---- Barriers in shared memory, of 8 bytes each.

TILE_DEVICE void barrier_init(SharedAddress barrier, u32 arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" :: "r"(barrier), "r"(arrivals) : "memory");
}

// Shows initialised barriers to the cluster, before the `cluster_meet` that precedes their use.
TILE_DEVICE void fence_barrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

// Arrives, and holds the phase open until `bytes` more have been copied.
TILE_DEVICE void barrier_expect(SharedAddress barrier, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(barrier), "r"(bytes) : "memory");
}

// Arrives at the barrier of the same address in block `rank` of the cluster.
TILE_DEVICE void barrier_arrive(SharedAddress barrier, u32 rank) {
    asm volatile("{\n.reg .b32 remote;\nmapa.shared::cluster.u32 remote, %0, %1;\n"
                 "mbarrier.arrive.shared::cluster.b64 _, [remote];\n}" :: "r"(barrier), "r"(rank) : "memory");
}

// Returns once the phase of that parity is over.
TILE_DEVICE void barrier_wait(SharedAddress barrier, u32 parity) {
    asm volatile("{\n.reg .pred done;\nagain:\nmbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                 "@!done bra again;\n}" :: "r"(barrier), "r"(parity) : "memory");
}

// ---- The tensor memory accelerator.

TILE_DEVICE void prefetch_tensor_map(const TensorMap& map) {
    asm volatile("prefetch.tensormap [%0];" :: "l"(&map) : "memory");
}

// Asks for the box at (x, y, z) to be brought into L2.
TILE_DEVICE void prefetch_box(const TensorMap& map, i32 x, i32 y, i32 z) {
    asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];"
                 :: "l"(&map), "r"(x), "r"(y), "r"(z) : "memory");
}

// Copies the box at (x, y, z), with zeros for what lies outside the tensor, and counts its bytes at `barrier`.
TILE_DEVICE void load_box(SharedAddress destination, const TensorMap& map, i32 x, i32 y, i32 z, SharedAddress barrier) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
                 " [%0], [%1, {%2, %3, %4}], [%5];"
                 :: "r"(destination), "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier) : "memory");
}

// The same, to `destination` and `barrier` in each block of the cluster whose bit is set in `ranks`.
TILE_DEVICE void multicast_box(SharedAddress destination, const TensorMap& map, i32 x, i32 y, i32 z,
                               SharedAddress barrier, u16 ranks) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
                 " [%0], [%1, {%2, %3, %4}], [%5], %6;"
                 :: "r"(destination), "l"(&map), "r"(x), "r"(y), "r"(z), "r"(barrier), "h"(ranks) : "memory");
}

// Shows this thread's ordinary writes to shared memory to the TMA and to `wgmma`.
TILE_DEVICE void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// ---- Warpgroups.

TILE_DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

TILE_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Returns when at most the `PENDING` newest groups of this warp are unfinished.
template <int PENDING>
TILE_DEVICE void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(PENDING) : "memory");
}

// Keeps the compiler from moving the making or the use of a value across a fence or a wait.
TILE_DEVICE void pin_register(f32& value) { asm volatile("" : "+f"(value) :: "memory"); }
TILE_DEVICE void pin_register(i32& value) { asm volatile("" : "+r"(value) :: "memory"); }
TILE_DEVICE void pin_register(u32& value) { asm volatile("" : "+r"(value) :: "memory"); }

template <int REGISTERS>
TILE_DEVICE void release_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(REGISTERS));
}

template <int REGISTERS>
TILE_DEVICE void claim_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(REGISTERS));
}

// ---- Overlap with the stream's neighbouring kernels.

// Returns when the previous kernel has finished and its writes are visible. No global access may precede it.
TILE_DEVICE void wait_for_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

TILE_DEVICE void allow_next_kernel() { asm volatile("griddepcontrol.launch_dependents;" ::: "memory"); }

#endif

}  // namespace detail
}  // namespace tile

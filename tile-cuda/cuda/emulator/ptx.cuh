// The host twin of tile/ptx.cuh, which documents these names. The emulator compiles kernels against it instead.
#pragma once

#include "emulator/engine.h"
#include "tile/aligned.cuh"
#include "tile/capabilities.cuh"

#define TILE_DEVICE inline
#define TILE_OUTLINED inline
#define TILE_UNROLL
#define TILE_NO_UNROLL

#define TILE_CHECK_INDEX(what, index, length, ...)                   \
    (static_cast<::tile::u64>(index) < static_cast<::tile::u64>(length) \
         ? void()                                                    \
         : ::tile::detail::engine::fail_index(what, index, length, ##__VA_ARGS__))

#define TILE_KERNEL(name, Parameters, threads, blocks)                                                                 \
    static void tile_body_##name(const Parameters& parameters);                                                        \
    extern "C" [[gnu::visibility("default")]] const ::tile::detail::engine::KernelOf<Parameters> tile_kernel_##name{  \
        tile_body_##name, __is_empty(Parameters) ? 0 : sizeof(Parameters), threads, blocks};                           \
    static void tile_body_##name(const Parameters& parameters)

#define TILE_MMA(opcode, d, a, b, operands, outputs, inputs) ::tile::detail::engine::mma(opcode, d, a, b)

#define TILE_WGMMA(opcode, immediates, d, a, b, accumulate, operands, outputs) \
    ::tile::detail::engine::wgmma(opcode, immediates, d, nullptr, a, b, accumulate)

#define TILE_WGMMA_FROM_REGISTERS(opcode, immediates, d, a, b, accumulate, operands, outputs, inputs) \
    ::tile::detail::engine::wgmma(opcode, immediates, d, a, 0, b, accumulate)

#define TILE_NAMED_WGMMA(opcode, immediates, d, a, b, accumulate, operands) \
    TILE_WGMMA(opcode, immediates, d, a, b, accumulate, operands, ())

#define TILE_NAMED_WGMMA_FROM_REGISTERS(opcode, immediates, d, a, b, accumulate, operands, inputs) \
    TILE_WGMMA_FROM_REGISTERS(opcode, immediates, d, a, b, accumulate, operands, (), inputs)

// The accumulators stay where they are.
#define TILE_MOVE_NAMED(moves, outputs) ((void)0)

namespace tile::detail {

using SharedAddress = u32;

struct TensorMap : AlignedStorage<128, 128> {};

// ---- Memory.

using engine::allow_unwritten_reads;
using engine::shared_memory;

inline void prefetch_global(const void*) {}

template <class T>
T load_shared(SharedAddress address) {
    T value;
    engine::load_shared(&value, address, sizeof(T), alignof(T));
    return value;
}

template <class T>
void store_shared(SharedAddress address, const T& value) {
    engine::store_shared(address, &value, sizeof(T), alignof(T));
}

template <class T>
T load_global(const void* address) {
    T value;
    engine::load_global(&value, address, sizeof(T), alignof(T));
    return value;
}

template <class T>
void store_global(void* address, const T& value) {
    engine::store_global(address, &value, sizeof(T), alignof(T));
}

// ---- Writes that may collide.

#define TILE_RED(name, Address, T, addend)                                                    \
    inline void name(Address* address, T value) {                                             \
        engine::add_global(address, engine::Addend::addend, engine::to_bits(value), sizeof(T)); \
    }
TILE_RED(add_global, f32, f32, F32)
TILE_RED(add_global, f64, f64, F64)
TILE_RED(add_global, i32, i32, INTEGER)
TILE_RED(add_global, u32, u32, INTEGER)
TILE_RED(add_global, i64, i64, INTEGER)
TILE_RED(add_global, u64, u64, INTEGER)
TILE_RED(add_global_f16, void, u16, F16)
TILE_RED(add_global_f16x2, void, u32, F16)
TILE_RED(add_global_bf16, void, u16, BF16)
TILE_RED(add_global_bf16x2, void, u32, BF16)
#undef TILE_RED

template <class T>
void scatter_global(void* address, const T& value) {
    static_assert(sizeof(T) <= 16 && (sizeof(T) & (sizeof(T) - 1)) == 0, "a store has 1, 2, 4, 8 or 16 bytes");
    engine::scatter_global(address, &value, sizeof(T));
}

// ---- Conversions.

inline u32 pack_f16(f32 low, f32 high) { return engine::narrow_f16(low) | u32{engine::narrow_f16(high)} << 16; }

inline u32 pack_bf16(f32 low, f32 high) { return engine::narrow_bf16(low) | u32{engine::narrow_bf16(high)} << 16; }

template <bool SIGNED>
u32 pack_bytes(i32 low, i32 high, u32 above) {
    constexpr i32 LEAST = SIGNED ? -128 : 0, GREATEST = LEAST + 255;
    const auto byte = [](i32 x) { return static_cast<u8>(x < LEAST ? LEAST : x > GREATEST ? GREATEST : x); };
    return above << 16 | byte(high) << 8 | byte(low);
}

#if TILE_HAS_FP8

inline u32 narrow_fp8(f32 value, int fraction_bits, f32 least_normal, f32 greatest) {
    if (value != value) return 0x7F;
    const f32 magnitude = __builtin_fminf(__builtin_fabsf(value), greatest);
    const int exponent = __builtin_ilogbf(__builtin_fmaxf(magnitude, least_normal));
    const u32 units = static_cast<u32>(__builtin_rintf(__builtin_ldexpf(magnitude, fraction_bits - exponent)));
    const u32 sign = __builtin_signbit(value) ? 0x80 : 0;
    return sign + ((exponent - __builtin_ilogbf(least_normal)) << fraction_bits) + units;
}

template <int FRACTION_BITS>
u16 pack_fp8(f32 low, f32 high) {
    const f32 least = FRACTION_BITS == 3 ? 0x1p-6f : 0x1p-14f, greatest = FRACTION_BITS == 3 ? 448 : 57344;
    return narrow_fp8(low, FRACTION_BITS, least, greatest) | narrow_fp8(high, FRACTION_BITS, least, greatest) << 8;
}

#endif

using engine::permute_bytes;
using engine::widen_f16;

// ---- Pairs of 16-bit floats.

inline u32 masked_or(u32 word, u32 mask, u32 bits) { return (word & mask) | bits; }

template <bool BF16>
u32 offset_and_scale(u32 pair, u32 levels) {
    const auto widen = [](u32 bits) { return BF16 ? __builtin_bit_cast(f32, bits << 16) : widen_f16(u16(bits)); };
    const auto narrow = BF16 ? engine::narrow_bf16 : engine::narrow_f16;
    const auto one = [&](u32 bits) { return narrow(widen(narrow(widen(bits) + widen(levels >> 16))) * widen(levels)); };
    return one(pair) | u32{one(pair >> 16)} << 16;
}

// ---- The special-function units, here as exact as the host's libm.

inline f32 flushed(f32 x) { return __builtin_fabsf(x) < __FLT_MIN__ ? __builtin_copysignf(0, x) : x; }

inline f32 approximate_exp2(f32 x) { return flushed(__builtin_exp2f(x)); }

inline f32 approximate_reciprocal(f32 x) { return flushed(1 / flushed(x)); }

inline f32 approximate_tanh(f32 x) { return __builtin_tanhf(x); }

// ---- Matrices of 8x8 16-bit values.

template <int MATRICES, bool TRANSPOSED>
void load_matrices(u32* words, SharedAddress row) {
    static_assert(MATRICES == 1 || MATRICES == 2 || MATRICES == 4, "ldmatrix loads 1, 2 or 4 matrices");
    engine::load_matrices(words, row, MATRICES, TRANSPOSED);
}

template <bool TRANSPOSED>
void store_matrices(SharedAddress row, const u32* words) {
    static_assert(TILE_HAS_STMATRIX * (1 + TRANSPOSED) > 0, "stmatrix needs sm_90 or later");
    engine::store_matrices(row, words, 4, TRANSPOSED);
}

// ---- Asynchronous copies by one thread.

template <int BYTES>
void copy_async(SharedAddress destination, const void* source, u32 valid_bytes) {
    static_assert(BYTES == 4 || BYTES == 8 || BYTES == 16, "cp.async copies 4, 8 or 16 bytes");
    engine::copy_async(destination, source, BYTES, valid_bytes);
}

using engine::commit_copies;

template <int PENDING>
void wait_for_copies() {
    engine::wait_for_copies(PENDING);
}

// ---- Named barriers, and mbarriers.

inline void named_barrier_sync(u32 id, u32 threads, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    engine::sync_threads(id, threads, false, {file, line});
}

inline void named_barrier_arrive(u32 id, u32 threads, const char* file = __builtin_FILE(),
                                 int line = __builtin_LINE()) {
    engine::arrive_threads(id, threads, {file, line});
}

using engine::barrier_init;
using engine::barrier_wait;

inline void barrier_arrive(SharedAddress barrier) { engine::barrier_arrive(barrier, engine::cluster_rank()); }
inline void barrier_arrive_after_copies(SharedAddress barrier) { engine::arrive_after_copies(barrier); }

#if TILE_HAS_CLUSTERS

// ---- Clusters.

using engine::barrier_arrive;
using engine::barrier_expect;
using engine::cluster_rank;
using engine::fence_barrier_init;

inline void barrier_arrive_for(SharedAddress barrier, u32 arrivals) {
    engine::barrier_arrive(barrier, engine::cluster_rank(), arrivals);
}

inline void cluster_sync() { engine::sync_cluster(true); }
inline void cluster_meet() { engine::sync_cluster(false); }

template <class T>
void store_to_peer(SharedAddress address, u32 rank, const T& value, bool is_wanted = true) {
    if (is_wanted) engine::store_to_peer(address, rank, &value, sizeof(T));
}

inline constexpr bool HAS_ASYNC_STORES = true;

template <class T>
void store_to_peer_async(SharedAddress address, SharedAddress barrier, u32 rank, const T& value) {
    engine::store_to_peer(address, rank, &value, sizeof(T));
    engine::barrier_complete(barrier, rank, sizeof(T));
}

#endif
#if TILE_HAS_TMA

// ---- The tensor memory accelerator.

inline void prefetch_tensor_map(const TensorMap& map) { engine::check_tensor_map(&map); }

template <int RANK>
void prefetch_box(const TensorMap& map, const i32 (&corner)[RANK]) {
    engine::prefetch_box(&map, corner, RANK);
}

inline u64 evict_first_policy() { return 0; }

inline bool elect_one() {
    __syncwarp();
    return threadIdx.x % 32 == 0;
}

template <int RANK>
void load_box(SharedAddress destination, const TensorMap& map, const i32 (&corner)[RANK], SharedAddress barrier,
              u64 = 0) {
    engine::load_box(destination, &map, corner, RANK, barrier, 1u << cluster_rank());
}

template <int RANK>
void multicast_box(SharedAddress destination, const TensorMap& map, const i32 (&corner)[RANK], SharedAddress barrier,
                   u16 ranks, u64 = 0) {
    engine::load_box(destination, &map, corner, RANK, barrier, ranks);
}

template <int RANK>
void store_box(const TensorMap& map, const i32 (&corner)[RANK], SharedAddress source) {
    engine::store_box(&map, corner, RANK, source);
}

template <int PENDING>
void wait_for_box_reads() {
    engine::wait_for_box_stores(PENDING, true);
}

template <int PENDING>
void wait_for_box_stores() {
    engine::wait_for_box_stores(PENDING, false);
}

using engine::commit_box_stores;
using engine::fence_async_proxy;

#endif

inline void pin_register(f32&) {}
inline void pin_register(i32&) {}
inline void pin_register(u32&) {}
inline void pin_schedule() {}

#if TILE_HAS_WGMMA

// ---- Warpgroups.

template <int COUNT>
void declare_named_registers() {}

using engine::wgmma_commit;
using engine::wgmma_fence;

template <int PENDING>
void wgmma_wait() {
    engine::wgmma_wait(PENDING);
}

template <int REGISTERS>
void release_registers() {
    engine::set_registers(REGISTERS, false);
}

template <int REGISTERS>
void claim_registers() {
    engine::set_registers(REGISTERS, true);
}

#endif
#if TILE_HAS_DEPENDENT_LAUNCH

// ---- Overlap with the stream's neighbouring kernels.

using engine::wait_for_previous_kernel;

inline void allow_next_kernel() {}

#endif

}  // namespace tile::detail

// The tensor memory accelerator. A box's `corner` has a coordinate for each of the tensor's 1 to 5 dimensions, the
// contiguous one first.
#pragma once

#include "tile/aligned.cuh"
#include "tile/ptx/memory.cuh"

namespace tile::detail {

// The driver's description of a tensor.
struct TensorMap : AlignedStorage<128, 128> {};

#if TILE_HAS_TMA

// The opcode goes on after the rank with `suffix`, which ends in the map. %0 to %4 are the corner, and %5 the map.
#define TILE_TMA_OF_RANK(rank, coordinates, prefix, suffix, rest, ...)                                                 \
    if constexpr (RANK == rank) {                                                                                      \
        asm volatile(prefix "." #rank "d." suffix "[%5, {" coordinates "}]" rest ";"                                   \
                     :: "r"(corner[0]), "r"(corner[1 % RANK]), "r"(corner[2 % RANK]), "r"(corner[3 % RANK]),           \
                        "r"(corner[4 % RANK]), __VA_ARGS__ : "memory");                                                \
    }

#define TILE_TMA(...)                                                      \
    static_assert(RANK >= 1 && RANK <= 5, "a tensor has 1 to 5 dimensions"); \
    TILE_TMA_OF_RANK(1, "%0", __VA_ARGS__)                                 \
    TILE_TMA_OF_RANK(2, "%0, %1", __VA_ARGS__)                             \
    TILE_TMA_OF_RANK(3, "%0, %1, %2", __VA_ARGS__)                         \
    TILE_TMA_OF_RANK(4, "%0, %1, %2, %3", __VA_ARGS__)                     \
    TILE_TMA_OF_RANK(5, "%0, %1, %2, %3, %4", __VA_ARGS__)

// On sm_120 a load into the cluster's memory becomes a call. PTX has the other form from CUDA 12.8 on.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
#define TILE_OWN_SHARED "shared::cta"
#else
#define TILE_OWN_SHARED "shared::cluster"
#endif

// True in one lane of the warp, all of which calls it, and always in the same. Only behind this does the assembler know
// that a lane is alone, and otherwise it wraps each of the TMA's instructions in a loop over lanes.
TILE_DEVICE bool elect_one() {
    u32 is_elected;
    asm volatile("{\n.reg .pred p;\nelect.sync _|p, 0xFFFFFFFF;\nselp.b32 %0, 1, 0, p;\n}" : "=r"(is_elected));
    return is_elected;
}

TILE_DEVICE void prefetch_tensor_map(const TensorMap& map) {
    asm volatile("prefetch.tensormap [%0];" :: "l"(&map) : "memory");
}

// Asks for a box to be brought into L2.
template <int RANK>
TILE_DEVICE void prefetch_box(const TensorMap& map, const i32 (&corner)[RANK]) {
    TILE_TMA("cp.async.bulk.prefetch.tensor", "L2.global ", "", "l"(&map))
}

// Copies a box, with zeros for what lies outside the tensor, and counts its bytes at `barrier`.
template <int RANK>
TILE_DEVICE void load_box(SharedAddress destination, const TensorMap& map, const i32 (&corner)[RANK],
                          SharedAddress barrier) {
    TILE_TMA("cp.async.bulk.tensor", TILE_OWN_SHARED ".global.mbarrier::complete_tx::bytes [%6], ", ", [%7]",
             "l"(&map), "r"(destination), "r"(barrier))
}

// The same, to `destination` and `barrier` in each block of the cluster whose bit is set in `ranks`.
template <int RANK>
TILE_DEVICE void multicast_box(SharedAddress destination, const TensorMap& map, const i32 (&corner)[RANK],
                               SharedAddress barrier, u16 ranks) {
    TILE_TMA("cp.async.bulk.tensor", "shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%6], ",
             ", [%7], %8", "l"(&map), "r"(destination), "r"(barrier), "h"(ranks))
}

// A hint that L2 should evict these lines first. Even the hint of no change slows the loads that many blocks share.
TILE_DEVICE u64 evict_first_policy() {
    u64 policy;
    asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(policy));
    return policy;
}

// Those two loads with such a `policy`.
template <int RANK>
TILE_DEVICE void load_box(SharedAddress destination, const TensorMap& map, const i32 (&corner)[RANK],
                          SharedAddress barrier, u64 policy) {
    TILE_TMA("cp.async.bulk.tensor", TILE_OWN_SHARED ".global.mbarrier::complete_tx::bytes.L2::cache_hint [%6], ",
             ", [%7], %8", "l"(&map), "r"(destination), "r"(barrier), "l"(policy))
}

template <int RANK>
TILE_DEVICE void multicast_box(SharedAddress destination, const TensorMap& map, const i32 (&corner)[RANK],
                               SharedAddress barrier, u16 ranks, u64 policy) {
    TILE_TMA("cp.async.bulk.tensor",
             "shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster.L2::cache_hint [%6], ",
             ", [%7], %8, %9", "l"(&map), "r"(destination), "r"(barrier), "h"(ranks), "l"(policy))
}

// Starts to copy a box to the tensor, without what lies past its end. But it writes whole chunks of 16 bytes, so a row
// that ends inside one overwrites what follows it. No coordinate may be negative. Each thread that wrote `source` must
// have run `fence_async_proxy` since.
template <int RANK>
TILE_DEVICE void store_box(const TensorMap& map, const i32 (&corner)[RANK], SharedAddress source) {
    TILE_TMA("cp.async.bulk.tensor", "global.shared::cta.bulk_group ", ", [%6]", "l"(&map), "r"(source))
}

#undef TILE_OWN_SHARED
#undef TILE_TMA
#undef TILE_TMA_OF_RANK

TILE_DEVICE void commit_box_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Returns when at most the `PENDING` newest groups of this thread still read shared memory. A block must not exit, nor
// overwrite a box, before then.
template <int PENDING>
TILE_DEVICE void wait_for_box_reads() {
    asm volatile("cp.async.bulk.wait_group.read %0;" :: "n"(PENDING) : "memory");
}

// The same, and the other groups have reached global memory too.
template <int PENDING>
TILE_DEVICE void wait_for_box_stores() {
    asm volatile("cp.async.bulk.wait_group %0;" :: "n"(PENDING) : "memory");
}

// Orders this thread's earlier loads and stores of shared memory before the accesses of the TMA and of `wgmma`.
TILE_DEVICE void fence_async_proxy() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

#endif

}  // namespace tile::detail

// Named barriers, mbarriers, the barrier of a cluster, and programmatic dependent launch.
#pragma once

#include "tile/ptx/memory.cuh"

namespace tile::detail {

// ---- Named barriers. A block has 16, and `__syncthreads` uses number 0. Whole warps call these, and `threads` counts
// both those that wait and those that only arrive.

TILE_DEVICE void named_barrier_sync(u32 id, u32 threads) {
    asm volatile("bar.sync %0, %1;" :: "r"(id), "r"(threads) : "memory");
}

TILE_DEVICE void named_barrier_arrive(u32 id, u32 threads) {
    asm volatile("bar.arrive %0, %1;" :: "r"(id), "r"(threads) : "memory");
}

// ---- mbarriers, which take 8 bytes of shared memory each.

TILE_DEVICE void barrier_init(SharedAddress barrier, u32 arrivals) {
    asm volatile("mbarrier.init.shared.b64 [%0], %1;" :: "r"(barrier), "r"(arrivals) : "memory");
}

TILE_DEVICE void barrier_arrive(SharedAddress barrier) {
    asm volatile("{\n.reg .b64 state;\nmbarrier.arrive.shared.b64 state, [%0];\n}" :: "r"(barrier) : "memory");
}

// Arrives once all of this thread's earlier `copy_async`s have landed. It is one of the arrivals of `barrier_init`.
TILE_DEVICE void barrier_arrive_after_copies(SharedAddress barrier) {
    asm volatile("cp.async.mbarrier.arrive.noinc.shared.b64 [%0];" :: "r"(barrier) : "memory");
}

// Returns once the phase of that parity is over.
TILE_DEVICE void barrier_wait(SharedAddress barrier, u32 parity) {
#if TILE_HAS_TMA
    asm volatile("{\n.reg .pred done;\nagain:\nmbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
                 "@!done bra again;\n}" :: "r"(barrier), "r"(parity) : "memory");
#else
    // `test_wait` never suspends, so without the sleep a waiting warp would take issue slots from the others.
    asm volatile("{\n.reg .pred done;\nagain:\nmbarrier.test_wait.parity.shared.b64 done, [%0], %1;\n"
                 "@!done nanosleep.u32 20;\n@!done bra again;\n}" :: "r"(barrier), "r"(parity) : "memory");
#endif
}

#if TILE_HAS_CLUSTERS

// Shows initialised barriers to the cluster, before the `cluster_meet` that precedes their use.
TILE_DEVICE void fence_barrier_init() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

TILE_DEVICE void barrier_arrive_for(SharedAddress barrier, u32 arrivals) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0], %1;" :: "r"(barrier), "r"(arrivals) : "memory");
}

// Arrives, and holds the phase open until the TMA has copied `bytes` more.
TILE_DEVICE void barrier_expect(SharedAddress barrier, u32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" :: "r"(barrier), "r"(bytes) : "memory");
}

// Arrives at the barrier of the same address in block `rank` of the cluster.
TILE_DEVICE void barrier_arrive(SharedAddress barrier, u32 rank) {
    asm volatile("{\n.reg .b32 remote;\nmapa.shared::cluster.u32 remote, %0, %1;\n"
                 "mbarrier.arrive.shared::cluster.b64 _, [remote];\n}" :: "r"(barrier), "r"(rank) : "memory");
}

// ---- Clusters.

TILE_DEVICE u32 cluster_rank() {
    u32 rank;
    asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
    return rank;
}

TILE_DEVICE void cluster_sync() {
    asm volatile("barrier.cluster.arrive;\nbarrier.cluster.wait;" ::: "memory");
}

// The same, but it does not publish earlier stores, and so does not wait for them to drain.
TILE_DEVICE void cluster_meet() {
    asm volatile("barrier.cluster.arrive.relaxed;\nbarrier.cluster.wait;" ::: "memory");
}

// Stores 16 bytes at the same address in block `rank` of the cluster, if that `is_wanted`. With a branch in place of
// the predicate, each store would find the block's memory anew.
template <class T>
TILE_DEVICE void store_to_peer(SharedAddress address, u32 rank, const T& value, bool is_wanted = true) {
    u32 words[4];
    static_assert(sizeof(T) == sizeof(words));
    memcpy(words, &value, sizeof(words));
    asm volatile("{\n.reg .b32 remote;\n.reg .pred p;\nmapa.shared::cluster.u32 remote, %0, %1;\n"
                 "setp.ne.b32 p, %6, 0;\n@p st.shared::cluster.v4.b32 [remote], {%2, %3, %4, %5};\n}"
                 :: "r"(address), "r"(rank), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]),
                    "r"(u32{is_wanted}) : "memory");
}

// `st.async` came with CUDA 12.1.
inline constexpr bool HAS_ASYNC_STORES = __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201;

// The same, and the bytes count at that block's `barrier` when they have landed, as the TMA's do.
template <class T>
TILE_DEVICE void store_to_peer_async(SharedAddress address, SharedAddress barrier, u32 rank, const T& value) {
    u32 words[4];
    static_assert(sizeof(T) == sizeof(words));
    memcpy(words, &value, sizeof(words));
    asm volatile("{\n.reg .b32 remote, counter;\nmapa.shared::cluster.u32 remote, %0, %2;\n"
                 "mapa.shared::cluster.u32 counter, %1, %2;\n"
                 "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.b32 "
                 "[remote], {%3, %4, %5, %6}, [counter];\n}"
                 :: "r"(address), "r"(barrier), "r"(rank), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
}

#endif
#if TILE_HAS_DEPENDENT_LAUNCH

// ---- Overlap with the stream's neighbouring kernels.

// Returns when the previous kernel has finished and its writes are visible. No global access may precede it.
TILE_DEVICE void wait_for_previous_kernel() { asm volatile("griddepcontrol.wait;" ::: "memory"); }

TILE_DEVICE void allow_next_kernel() { asm volatile("griddepcontrol.launch_dependents;" ::: "memory"); }

#endif

}  // namespace tile::detail

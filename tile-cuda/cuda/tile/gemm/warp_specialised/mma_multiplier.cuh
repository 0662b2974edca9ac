// A multiplying warp of the warp-specialised schedule, where the operator is `mma.sync`.
#pragma once

#include "tile/gemm/warp_fragments.cuh"
#include "tile/gemm/warp_specialised/ring.cuh"

#if TILE_HAS_WGMMA

namespace tile::detail {

// Its sums, and its side of the ring. Each term is multiplied while the next is fetched, from stage to stage.
template <class Plan>
struct MmaMultiplier {
    Ring<Plan> ring;
    u32 warp;
    WeightsOf<Plan> weights;
    Sums<Plan> sums{};
    WarpFragments<Plan> fetched{};

    TILE_DEVICE void multiply(bool is_first) {
        static_assert(Plan::CLUSTER_M * Plan::CLUSTER_N == 1 && !Plan::SPLITS_K);
        if (is_first) sums = {};
        barrier_wait(ring.full(), ring.parity);
        TILE_UNROLL
        for (int term = 0; term < Plan::TERMS; ++term) {
            const WarpFragments<Plan> previous = fetched;
            fetched.fetch(ring.a(), term, weights);
            if (!is_first || term > 0) previous.add_product_to(sums);
        }
        // Without the fence, the arrival overtakes loads that are still queued, and the TMA overwrites what they want.
        fence_async_proxy();
        __syncwarp();
        if (threadIdx.x % 32 == 0) barrier_arrive(ring.empty(), 0);
        ring.advance();
    }

    TILE_DEVICE void finish() { fetched.add_product_to(sums); }
};

}  // namespace tile::detail

#endif

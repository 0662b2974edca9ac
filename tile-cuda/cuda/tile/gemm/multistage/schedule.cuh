// The `mma.sync` schedule: every warp copies operands a few stages ahead, and multiplies. Where M is small, warps
// also share the depth of a stage, which keeps many bytes in flight for a narrow tile.
#pragma once

#include "tile/gemm/epilogue.cuh"
#include "tile/gemm/multistage/copier.cuh"
#include "tile/gemm/partial_sums.cuh"
#include "tile/gemm/warp_fragments.cuh"

namespace tile::detail {

template <class A, class B, class Output>
struct MultistageParameters {
    Factor<A> a;
    Factor<B> b;
    Outcome<Output> outcome;
};

// A warp's sums, and the fragments of its next step. Those are fetched a step early, to hide their latency.
template <class Plan>
struct WarpMultiplier {
    static constexpr int TERMS = Plan::TERMS;

    WeightsOf<Plan> weights;
    Sums<Plan> sums{};
    WarpFragments<Plan> next{};
    u32 stage_at = 0;

    TILE_DEVICE void await_stage() const {
        wait_for_copies<Plan::STAGES - 2>();
        // This shows the oldest stage to all threads, and frees the one that all have now finished reading.
        __syncthreads();
    }

    TILE_DEVICE void fetch(int term) { next.fetch(shared_memory() + stage_at, term, weights); }

    // Multiplies one stage, and refills the one before it. Bounds cost more instructions than the copies themselves,
    // so only copies that need none are spread among the multiplies.
    template <class AnyCopier>
    TILE_DEVICE void multiply(AnyCopier& copier, bool is_inside) {
        constexpr int PARTS = TERMS > 1 ? TERMS - 1 : 1;
        if (!is_inside) copier.copy();
        TILE_UNROLL
        for (int term = 0; term < TERMS; ++term) {
            const WarpFragments<Plan> current = next;
            if (term < TERMS - 1) fetch(term + 1);
            if (term < PARTS && is_inside) copier.copy_inside(term, PARTS);
            if (term == TERMS - 1) {
                copier.end_stage();
                await_stage();
                stage_at = next_stage<Plan>(stage_at);
                fetch(0);
            }
            current.add_product_to(sums);
        }
    }
};

template <class Plan>
TILE_DEVICE void multistage_gemm(const typename Plan::Parameters& parameters) {
    const auto& outcome = parameters.outcome;
    const TileIndex tile = outcome.grid.at(blockIdx.x);
    const i64 row = static_cast<i64>(tile.row) * Plan::TILE_M, column = static_cast<i64>(tile.column) * Plan::TILE_N;
    bool is_whole;
    auto copier = copier_of<Plan>(parameters, tile.batch, row, column, is_whole);
    WarpMultiplier<Plan> multiplier{WeightsOf<Plan>(parameters)};

    follow_previous_kernel();
    TILE_NO_UNROLL
    for (int stage = 0; stage < Plan::STAGES - 1; ++stage) {
        copier.copy();
        copier.end_stage();
    }
    multiplier.await_stage();
    multiplier.fetch(0);

    Totals<Plan> totals{};
    u32 left = outcome.grid.depth;
    do {
        const u32 after = Plan::INTERVAL > 0 && left > Plan::INTERVAL ? left - Plan::INTERVAL : 0;
        TILE_NO_UNROLL
        for (; left > after; --left) multiplier.multiply(copier, is_whole && left > Plan::STAGES);
        add_to_totals<Plan>(totals, multiplier.sums);
        multiplier.sums = {};
    } while (Plan::INTERVAL > 0 && left > 0);

    // The epilogue's memory takes the place of the stages.
    wait_for_copies<0>();
    __syncthreads();
    const u32 warp = threadIdx.x / 32;
    if constexpr (Plan::WARPS_K > 1) {
        constexpr u32 OWNERS = Plan::THREADS / 32 / Plan::WARPS_K;
        leave_partial_sums<Plan>(shared_memory(), warp % OWNERS * Plan::WARPS_K + warp / OWNERS, totals,
                                 [](SharedAddress address, PartialRun<Plan> run) { store_shared(address, run); });
        __syncthreads();
        if (warp >= OWNERS) return;
        add_partial_sums<Plan>(totals, shared_memory(), warp * Plan::WARPS_K, Plan::WARPS_K);
    }
    typename Plan::Epilogue epilogue(outcome, Plan::Epilogue::site(shared_memory(), warp, tile.batch, row, column));
    TILE_UNROLL
    for (int chunk = 0; Plan::PREFETCHES_MATRICES && chunk < Plan::CHUNKS; ++chunk) epilogue.prefetch(chunk);
    epilogue.start();
    epilogue.compute_and_store(totals);
}

}  // namespace tile::detail

// The warp-specialised schedule. A block stays resident and takes tile after tile: one thread keeps a ring of stages
// filled through the TMA, and the other warpgroups multiply, with `wgmma` or, where that has no format, `mma.sync`.
//
// A row of the grid is a cluster. It has a team of blocks that take neighbouring tiles and share their loads, or
// several such teams that split K. The hardware runs a cluster's blocks together, so none waits for one that is not
// resident.
#pragma once

#include "tile/gemm/epilogue.cuh"
#include "tile/gemm/partial_sums.cuh"
#include "tile/gemm/warp_specialised/mma_multiplier.cuh"
#include "tile/gemm/warp_specialised/producer.cuh"
#include "tile/gemm/warp_specialised/wgmma_multiplier.cuh"

#if TILE_HAS_WGMMA

namespace tile::detail {

template <class Output>
struct WarpSpecialisedParameters {
    TensorMap a;
    TensorMap b;
    // 1 for a factor with batches of its own, and 0 for one that all share.
    u32 a_batched;
    u32 b_batched;
    Outcome<Output> outcome;
    // What the boxes of a stage come to. They may be cut short of lines that no stored result depends on.
    u32 loaded_bytes;
};

// Under a split of K, the teams take turns to own a warp's share of D. True in the owner, which has the whole sums.
template <class Plan>
TILE_DEVICE bool join_split(SharedAddress shared, u32 warp, Totals<Plan>& totals) {
    // The slots take the place of the stages, which every block must have finished with.
    cluster_meet();
    const u32 team = Team<Plan>::number(), teams = Team<Plan>::count();
    const u32 owner = warp & (teams - 1), first = warp - owner;
    leave_partial_sums<Plan>(shared, first + team, totals, [&](SharedAddress address, PartialRun<Plan> run) {
        store_to_peer(address, Team<Plan>::rank(owner, Team<Plan>::member()), run);
    });
    cluster_sync();
    if (owner == team) add_partial_sums<Plan>(totals, shared, first, teams);
    return owner == team;
}

template <class Plan>
TILE_DEVICE void consume(const typename Plan::Parameters& parameters, const Ring<Plan>& ring, u32 warp) {
    using Epilogue = typename Plan::Epilogue;
    const auto& outcome = parameters.outcome;
    using Multiplier = typename Choose<Plan::FETCHES, MmaMultiplier<Plan>, WgmmaMultiplier<Plan>>::Type;
    Multiplier multiplier{ring, warp, WeightsOf<Plan>(parameters)};
    follow_previous_kernel();

    // Where registers allow, a tile's results leave and the next tile's inputs arrive in the shadow of its multiplies.
    // These errands are spread evenly: in a burst they would take all of memory's bandwidth, and starve the ring.
    constexpr u32 ERRANDS = Plan::CHUNKS * (Plan::DEFERS_STORES + Plan::PREFETCHES_MATRICES);
    using Results = typename Epilogue::Results;
    Results results[Plan::CHUNKS];
    Site site{};
    bool is_pending = false;
    [[maybe_unused]] u32 lead_parity = 0;
    for (Work<Plan> work{outcome.grid}; work.is_left(); work.advance()) {
        multiplier.multiply(true);
        u32 stage = 1, errands = 0;
        const auto multiply_until = [&](u32 end) {
            TILE_NO_UNROLL
            for (; stage < end; ++stage) multiplier.multiply(false);
        };
        // Finding the tile takes divisions, which belong here, where the tensor cores are busy.
        TileIndex origin = work.origin();
        pin_register(origin.batch);
        pin_register(origin.row);
        pin_register(origin.column);
        const Site previous = site;
        site = Epilogue::site(ring.shared, warp, origin.batch, origin.row, origin.column);
        Epilogue epilogue(outcome, site);
        TILE_UNROLL
        for (int chunk = 0; chunk < Plan::CHUNKS; ++chunk) {
            if constexpr (Plan::DEFERS_STORES) {
                multiply_until(u64(work.stages) * errands++ / ERRANDS);
                if (is_pending) Epilogue::store(outcome, previous, results[chunk], chunk);
            }
            if constexpr (Plan::PREFETCHES_MATRICES) {
                multiply_until(u64(work.stages) * errands++ / ERRANDS);
                epilogue.prefetch(chunk);
            }
        }
        epilogue.start();
        Totals<Plan> totals{};
        if constexpr (Plan::INTERVAL > 0) {
            static_assert(ERRANDS == 0);
            // The warpgroups pause at different stages, so that one keeps the tensor cores busy.
            const u32 first_end = Plan::INTERVAL - warp / 4 % 2 * (Plan::INTERVAL / 2);
            TILE_NO_UNROLL
            for (u32 end = first_end; end < work.stages; end += Plan::INTERVAL) {
                multiply_until(end);
                multiplier.finish();
                add_to_totals<Plan>(totals, multiplier.sums);
                multiplier.multiply(true);
                ++stage;
            }
        }
        if constexpr (Plan::LAG > 0) {
            // The second warpgroup holds back its last stages, so that each multiplies during the other's epilogue. A
            // tile longer than the ring keeps the first from passing two phases of their barrier.
            if (work.stages > Plan::STAGES) {
                multiply_until(work.stages - warp / 4 * Plan::LAG);
                if (warp >= 4) barrier_wait(ring.lead(), lead_parity);
                if (warp < 4 && threadIdx.x % 32 == 0) barrier_arrive(ring.lead(), cluster_rank());
                lead_parity ^= 1;
            }
        }
        multiply_until(work.stages);
        multiplier.finish();
        add_to_totals<Plan>(totals, multiplier.sums);
        if constexpr (Plan::SPLITS_K) {
            // Then this is the cluster's only tile.
            if (Team<Plan>::count() > 1 && !join_split<Plan>(ring.shared, warp, totals)) return;
        }
        if constexpr (Plan::DEFERS_STORES) {
            epilogue.compute(totals, [&](const Results& computed, int chunk) { results[chunk] = computed; });
            is_pending = true;
        } else {
            epilogue.compute_and_store(totals);
        }
    }
    if (is_pending) Epilogue::store_all(outcome, site, results);
}

// Every block has at least one stage of K.
template <class Plan>
TILE_DEVICE void warp_specialised_gemm(const typename Plan::Parameters& parameters) {
    constexpr u32 CONSUMER_WARPS = Plan::THREADS / 32 - 4;
    // The shuffle tells the compiler that a warp agrees on this, so that descriptors stay in uniform registers.
    const u32 warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
    const bool is_producer = threadIdx.x == 32 * CONSUMER_WARPS;
    const Ring<Plan> ring{shared_memory()};

    if (is_producer) {
        prefetch_tensor_map(parameters.a);
        prefetch_tensor_map(parameters.b);
        if constexpr (Plan::HAS_WEIGHTS) prefetch_tensor_map(parameters.scales);
        for (Ring<Plan> stage = ring; stage.parity == 0; stage.advance()) {
            barrier_init(stage.full(), 1);
            barrier_init(stage.empty(), CONSUMER_WARPS * Team<Plan>::SIZE);
        }
        if constexpr (Plan::LAG > 0) barrier_init(ring.lead(), 4);
        fence_barrier_init();
    }
    if constexpr (Team<Plan>::SIZE > 1) {
        cluster_meet();
    } else {
        __syncthreads();
    }

    if (warp >= CONSUMER_WARPS) {
        if constexpr (Plan::PRODUCER_REGISTERS > 0) release_registers<Plan::PRODUCER_REGISTERS>();
        if (is_producer) produce(parameters, ring);
    } else {
        if constexpr (Plan::PRODUCER_REGISTERS > 0) claim_registers<Plan::CONSUMER_REGISTERS>();
        consume(parameters, ring, warp);
    }
}

}  // namespace tile::detail

#endif

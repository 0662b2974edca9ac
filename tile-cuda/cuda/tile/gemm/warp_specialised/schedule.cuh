// The warp-specialised schedule. A block stays resident and takes tile after tile. The producer keeps a pipeline
// filled, and the consumer warpgroups multiply. One of the producer's threads drives the TMA. The others run only if
// the tile scheduler needs a whole warp, or to copy the rows that the TMA cannot.
//
// It reads of `Kernel`:
// - `Parameters`, the `Scheduler`, and the `Pipeline` that lies at `STAGES_AT` and `BARRIERS_AT`;
// - the producer's `Loaders` and `RowLoaders`, and the consumers' `Mainloop` and its `Widths`;
// - the policies `Promotion`, `PingPong`, `SplitK`, `Slices`, `Epilogue` and `Stores`;
// - `CONSUMER_REGISTERS` and `PRODUCER_REGISTERS`, which is 0 if each thread keeps those of the launch.
#pragma once

#include "tile/dependent_launch.cuh"
#include "tile/gemm/promotion.cuh"
#include "tile/gemm/row_loaders.cuh"
#include "tile/gemm/slices.cuh"
#include "tile/gemm/split_k.cuh"
#include "tile/gemm/warp_specialised/loaders.cuh"
#include "tile/gemm/warp_specialised/mainloops.cuh"
#include "tile/gemm/warp_specialised/policies.cuh"

#if TILE_HAS_WGMMA

namespace tile::detail {

// The producer's threads that copy. Each arrives at every stage, beside the one that drives the TMA.
template <class Kernel>
inline constexpr u32 COPYING_THREADS = Kernel::RowLoaders::IS_EMPTY ? 0 : 128;

// Shows the mbarriers to the warps that have work. Each first finds its tile, while one thread initialises them. In a
// cluster with no work, none comes.
template <class Kernel>
TILE_DEVICE void meet_at_first_tile() {
    if constexpr (Kernel::Scheduler::GROUP_BLOCKS > 1) cluster_meet();
    else named_barrier_sync(1, Kernel::Mainloop::Mma::THREADS + (COPYING_THREADS<Kernel> > 0 ? 128 : 32));
}

// Whole warps call it. One lane of the first drives the TMA.
template <class Kernel>
TILE_DEVICE void produce(
    const typename Kernel::Parameters& parameters, typename Kernel::Pipeline pipeline, Thread thread) {
    using Scheduler = typename Kernel::Scheduler;
    constexpr u32 K = Kernel::Mainloop::Mma::K;
    constexpr bool COPIES = COPYING_THREADS<Kernel> > 0, IS_ALONE = !COPIES && Scheduler::LANES == 1;
    const auto is_elected = [&] { return COPIES ? thread.index == 0 : elect_one(); };
    if (is_elected()) Kernel::Loaders::prefetch_maps(parameters);
    auto work = Scheduler::of(parameters);
    if (Scheduler::HAS_IDLE_BLOCKS && !work.has_work()) return;
    TileIndex tile = work.tile();
    // L2 stays coherent with whatever the previous kernel still writes, so it can fill while that one ends. More than
    // one k-block would hold up that kernel's loads, and then its own.
    if (is_elected()) Kernel::Loaders::template of<Scheduler>(parameters, tile).prefetch(work.first_k_block() * K);
    meet_at_first_tile<Kernel>();
    // A lane that is alone keeps its state in uniform registers, where the TMA's instructions want it.
    if (IS_ALONE && !elect_one()) return;
    const auto is_driver = [&] { return IS_ALONE || is_elected(); };
    while (true) {
        const auto boxes = Kernel::Loaders::template of<Scheduler>(parameters, tile);
        if (work.is_first()) sync_dependent_launch();
        const typename Kernel::RowLoaders rows(parameters, tile, thread.index);
        if (COPIES || is_driver()) {
            TILE_NO_UNROLL
            for (u32 k_block = 0; k_block < work.k_blocks(); ++k_block) {
                const auto stage = pipeline.acquire();
                const u32 k = (work.first_k_block() + k_block) * K;
                if (!COPIES || is_driver()) boxes.load(stage, k);
                rows.load(stage.address, k);
                if constexpr (COPIES) stage.commit_async_copies();
            }
        }
        work.advance();
        if (!work.has_work()) break;
        tile = work.tile();
    }
    if constexpr (COPIES) commit_copies(), wait_for_copies<0>();
    if (Scheduler::GROUP_BLOCKS > 1 && is_driver()) pipeline.drain();
}

template <class Kernel>
TILE_DEVICE typename Kernel::Pipeline pipeline_at(SharedAddress memory) {
    return {memory + Kernel::STAGES_AT, memory + Kernel::BARRIERS_AT};
}

template <class Kernel>
TILE_DEVICE typename Kernel::Mainloop mainloop_of(const typename Kernel::Parameters& parameters, Thread thread) {
    SharedAddress memory = shared_memory();
    // With three planes of sums, the compiler would save registers by finding each address anew in every k-block.
    if constexpr (Kernel::Mainloop::Mma::PLANES == 3) {
        memory = __shfl_sync(~0u, memory, 0);
        thread.index = __shfl_sync(~0u, thread.index, thread.lane());
    }
    return {typename Kernel::KBlock(parameters, thread), pipeline_at<Kernel>(memory)};
}

template <class Kernel>
TILE_DEVICE void consume(const typename Kernel::Parameters& parameters, Thread thread) {
    using Promotion = typename Kernel::Promotion;
    using Epilogue = typename Kernel::Epilogue;
    using Widths = typename Kernel::Widths;
    using Tile = typename Kernel::Stores::Tile;
    auto mainloop = mainloop_of<Kernel>(parameters, thread);
    typename Kernel::Stores stores(parameters.epilogue);
    typename Kernel::PingPong ping_pong;
    Intervals<Promotion> intervals;

    auto work = Kernel::Scheduler::of(parameters);
    if (Kernel::Scheduler::HAS_IDLE_BLOCKS && !work.has_work()) return;
    Tile tile = Tile::of(work);
    meet_at_first_tile<Kernel>();
    sync_dependent_launch();
    do {
        // Without the shuffle, ptxas finds it anew at each promotion, while the warpgroup multiplies nothing.
        const u32 count = Promotion::INTERVAL > 0 ? __shfl_sync(~0u, work.k_blocks(), 0) : work.k_blocks();
        Epilogue epilogue(parameters.epilogue);
        typename Promotion::Promoted promoted{};
        mainloop.start(), stores.start(count), ping_pong.start(count, thread), intervals.start(count, thread);

        u32 done = 0;
        TILE_UNROLL
        for (int chunk = 0; chunk < Kernel::Stores::UNROLLED_CHUNKS; ++chunk) {
            done = multiply_until<Widths>(stores.due(), mainloop, done, tile.width);
            stores.run(tile, thread, epilogue);
        }
        constexpr bool PAUSES_TO_STORE = Kernel::Stores::UNROLLED_CHUNKS == 0;
        const auto stores_due = [&] { return PAUSES_TO_STORE ? stores.due() : NEVER; };
        do {
            const u32 pause = min(min(count, stores_due()), min(ping_pong.due(), intervals.due()));
            done = multiply_until<Widths>(pause, mainloop, done, tile.width);
            if (PAUSES_TO_STORE && stores_due() <= done) stores.run(tile, thread, epilogue);
            if (ping_pong.due() <= done) ping_pong.run(thread);
            if (intervals.due() <= done) intervals.run(mainloop, promoted);
        } while (done < count || stores_due() != NEVER);

        // The tensor cores are still busy with the last k-blocks.
        const Tile finished = tile;
        work.advance();
        if (work.has_work()) tile = Tile::of(work);
        epilogue.start(finished.warp(thread));
        mainloop.finish();
        Promotion::add(promoted, mainloop.accumulators);

        if (!Kernel::SplitK::reduce(promoted, thread, finished.width)) continue;
        if (Kernel::Slices::leave(promoted, parameters, epilogue.warp())) continue;
        stores.finish_tile(finished, epilogue, promoted);
    } while (work.has_work());
    stores.flush(thread);
}

// Every tile has at least one k-block.
template <class Kernel>
TILE_DEVICE void warp_specialised_gemm(const typename Kernel::Parameters& parameters) {
    constexpr u32 CONSUMER_WARPS = Kernel::Mainloop::Mma::THREADS / 32;
    if constexpr (constexpr int COUNT = Kernel::Mainloop::NAMED_REGISTERS; COUNT > 0) declare_named_registers<COUNT>();
    const Thread thread = Thread::with_uniform_warp();
    const Thread producer{thread.index - 32 * CONSUMER_WARPS, thread.warp - CONSUMER_WARPS};
    const auto pipeline = pipeline_at<Kernel>(shared_memory());
    if (thread.index == 0) {
        // What lies outside the operands is not loaded, and no stored result depends on it.
        allow_unwritten_reads(shared_memory() + Kernel::STAGES_AT, pipeline.BYTES);
        pipeline.init(1 + COPYING_THREADS<Kernel>, CONSUMER_WARPS * Kernel::Mainloop::ARRIVALS);
        Kernel::PingPong::init();
        fence_barrier_init();
    }

    if (thread.warp >= CONSUMER_WARPS) {
        if constexpr (Kernel::PRODUCER_REGISTERS > 0) release_registers<Kernel::PRODUCER_REGISTERS>();
        if (COPYING_THREADS<Kernel> > 0 || producer.warp == 0) produce<Kernel>(parameters, pipeline, producer);
    } else {
        if constexpr (Kernel::PRODUCER_REGISTERS > 0) claim_registers<Kernel::CONSUMER_REGISTERS>();
        consume<Kernel>(parameters, thread);
    }
}

}  // namespace tile::detail

#endif

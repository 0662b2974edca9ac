// The multistage schedule: every warp copies operands a few k-blocks ahead with `cp.async`, and multiplies with
// `mma.sync`. Where M is small, warps also split each k-block, which keeps many bytes in flight for a narrow tile.
//
// It reads of `Kernel`: `Parameters`, `Scheduler`, the `Pipeline` whose stages lie at `STAGES_AT`, `Loaders`,
// `RowLoaders`, `KBlock`, and the policies `Scales`, `Promotion`, `SplitK`, `Slices` and `Epilogue`.
#pragma once

#include "tile/dependent_launch.cuh"
#include "tile/gemm/epilogue.cuh"
#include "tile/gemm/multistage/loaders.cuh"
#include "tile/gemm/promotion.cuh"
#include "tile/gemm/row_loaders.cuh"
#include "tile/gemm/scales.cuh"
#include "tile/gemm/slices.cuh"
#include "tile/gemm/sources.cuh"
#include "tile/gemm/split_k.cuh"
#include "tile/parts/pipeline.cuh"
#include "tile/parts/tile_scheduler.cuh"

namespace tile::detail {

template <class Kernel>
struct MultistageMainloop {
    using KBlock = typename Kernel::KBlock;
    using Pipeline = typename Kernel::Pipeline;

    typename Kernel::Loaders loaders;
    typename Kernel::RowLoaders rows;
    KBlock k_block;
    // Where the next k-block to be loaded starts.
    i64 k;
    Pipeline pipeline{shared_memory() + Kernel::STAGES_AT};
    typename KBlock::Mma::Accumulators accumulators{};
    typename KBlock::Fragments next{};
    SharedAddress stage = 0;

    // Fills all stages but one, as far as there are `k_blocks`, and loads the first fragments.
    TILE_DEVICE void start(u32 k_blocks) {
        // Fragments are loaded a product ahead, so the last come from a stage that a short K never fills.
        if (constexpr u32 BYTES = Pipeline::BYTES / Pipeline::STAGES; k_blocks < Pipeline::STAGES) {
            allow_unwritten_reads(pipeline.acquire() + k_blocks * BYTES, BYTES);
        }
        TILE_NO_UNROLL
        for (u32 filled = 0; filled < Pipeline::STAGES - 1; ++filled) {
            if (filled < k_blocks) loaders.load(pipeline.acquire());
            commit(filled < k_blocks);
        }
        stage = pipeline.wait();
        next = k_block.fragments(stage, 0);
    }

    // Multiplies a k-block, and if it `refills`, loads the stage of the one before. Predicates cost more instructions
    // than the copies themselves, so only those of a k-block that `is_inside` go among the multiplies. They go in so
    // many `PARTS`. ptxas pads each, but a large tile's would crowd out the loads of fragments if they went together.
    template <int PARTS = 1>
    TILE_DEVICE void multiply(bool refills, bool is_inside) {
        constexpr int LAST = KBlock::PRODUCTS - 1;
        if (!is_inside && refills) loaders.load(pipeline.acquire());
        // Unaligned copies pass through registers, and need those that held the fragments.
        if constexpr (!Kernel::Loaders::ARE_ALIGNED) next = k_block.fragments(stage, 0);
        TILE_UNROLL
        for (int product = 0; product <= LAST; ++product) {
            const auto current = next;
            if (product < LAST) next = k_block.fragments(stage, product + 1);
            if (is_inside && product < PARTS) loaders.load_inside(pipeline.acquire(), product, PARTS);
            if (product == LAST) {
                commit(refills);
                stage = pipeline.wait();
                next = k_block.fragments(stage, 0);
            }
            current.add_to(accumulators);
        }
    }

    // An empty group keeps the count of groups steady.
    TILE_DEVICE void commit(bool is_filled) {
        if (is_filled) {
            loaders.end_k_block(pipeline.acquire());
            rows.load(pipeline.acquire(), static_cast<u64>(k));
            k += KBlock::Mma::K;
        }
        pipeline.commit();
    }
};

template <class Kernel>
TILE_DEVICE void multistage_gemm(const typename Kernel::Parameters& parameters) {
    using Mma = typename Kernel::KBlock::Mma;
    using Promotion = typename Kernel::Promotion;
    using Epilogue = typename Kernel::Epilogue;
    constexpr u32 STAGES = Kernel::Pipeline::STAGES;
    const Thread thread = Thread::of_block();
    const auto work = Kernel::Scheduler::of(parameters);
    if (Kernel::Scheduler::HAS_IDLE_BLOCKS && !work.has_work()) return;
    const TileIndex tile = work.tile();
    const i64 k = i64{work.first_k_block()} * Mma::K;
    MultistageMainloop<Kernel> mainloop{
        Kernel::Loaders::of(parameters, tile, k), {parameters, tile, thread.index}, {parameters, thread}, k};
    const bool is_inside = mainloop.loaders.are_inside();

    sync_dependent_launch();
    // Even a K of 0 has scales.
    mainloop.start(max(work.k_blocks(), 1u));
    typename Promotion::Promoted promoted{};
    u32 left = work.k_blocks();
    do {
        const u32 after = Promotion::INTERVAL > 0 && left > Promotion::INTERVAL ? left - Promotion::INTERVAL : 0;
        // With scales, an interval is one k-block.
        const auto scales = Kernel::Scales::load(mainloop.stage, thread, 0);
        // In one loop for both kinds of k-block, ptxas finds each address anew. Row loaders leave no registers for two.
        constexpr bool HAS_TWO_LOOPS = Kernel::Loaders::ARE_ALIGNED && Kernel::RowLoaders::IS_EMPTY;
        if constexpr (HAS_TWO_LOOPS) {
            TILE_NO_UNROLL
            for (; is_inside && left > max(after, STAGES); --left) mainloop.multiply(true, true);
        }
        TILE_NO_UNROLL
        for (; left > after; --left) mainloop.multiply(left >= STAGES, !HAS_TWO_LOOPS && is_inside && left > STAGES);
        scales.apply(mainloop.accumulators);
        Promotion::add(promoted, mainloop.accumulators);
        mainloop.accumulators = {};
    } while (Promotion::INTERVAL > 0 && left > 0);
    mainloop.pipeline.drain();

    if (!Kernel::SplitK::reduce(promoted, thread)) return;
    const i64 row = tile.first<true, i64>(Epilogue::ROWS), column = tile.first<false, i64>(Epilogue::COLUMNS);
    const WarpTile warp = Epilogue::warp_tile(thread, tile.batch, row, column, tile.end);
    if (!Kernel::Slices::leave(promoted, parameters, warp)) Epilogue(parameters.epilogue).run(warp, promoted);
}

}  // namespace tile::detail

// The multistage schedule for a block that has a multiprocessor to itself, so that no other hides its first loads or
// its epilogue. It stays resident and takes tile after tile, and its loads run on from one tile into the next.
//
// It reads the same of `Kernel`, which must have K whole and no row loaders.
#pragma once

#include "tile/gemm/multistage/schedule.cuh"

namespace tile::detail {

template <class Kernel>
TILE_DEVICE void persistent_multistage_gemm(const typename Kernel::Parameters& parameters) {
    using Loaders = typename Kernel::Loaders;
    using Promotion = typename Kernel::Promotion;
    using Epilogue = typename Kernel::Epilogue;
    using Chunk = typename Epilogue::Chunk;
    static_assert(Loaders::ARE_ALIGNED && Kernel::RowLoaders::IS_EMPTY && Promotion::INTERVAL == 0);
    Thread thread = Thread::with_uniform_warp();
    auto multiplying = Kernel::Scheduler::of(parameters), loading = multiplying;
    // A K of 0 has one k-block, of zeros. Only a tile's last can be partial.
    const u32 count = max(multiplying.k_blocks(), 1u), partial = Loaders::are_whole(parameters, count) ? 0 : 1;
    MultistageMainloop<Kernel> mainloop{
        Loaders::of(parameters, loading.tile(), 0), {parameters, {}, thread.index}, {parameters, thread}, 0};
    // The k-blocks that are left of the tile that it is `loading`: 0 only after the block's last tile.
    u32 unloaded = count;
    const auto count_loaded = [&](u32 loaded) {
        if (unloaded == 0 || (unloaded -= loaded) > 0) return;
        loading.advance();
        if (loading.has_work()) mainloop.loaders = Loaders::of(parameters, loading.tile(), 0), unloaded = count;
    };

    // Fragments are loaded a product ahead, so the last may come from a stage that is never filled.
    if (thread.index == 0) allow_unwritten_reads(mainloop.pipeline.acquire(), Kernel::Pipeline::BYTES);
    sync_dependent_launch();
    TILE_NO_UNROLL
    for (u32 filled = 0; filled < Kernel::Pipeline::STAGES - 1; ++filled) {
        if (unloaded > 0) mainloop.loaders.load(mainloop.pipeline.acquire());
        mainloop.commit(unloaded > 0);
        count_loaded(1);
    }
    mainloop.stage = mainloop.pipeline.wait();

    do {
        // The last k-block loaded these fragments too, but the epilogue has since needed their registers.
        mainloop.next = mainloop.k_block.fragments(mainloop.stage, 0);
        mainloop.accumulators = {};
        TILE_NO_UNROLL
        for (u32 left = count; left > 0;) {
            // A run ends where either tile does. The loads of its last `guarded` k-blocks need predicates, or are none.
            const u32 run = unloaded > 0 ? min(left, unloaded) : left;
            const u32 guarded = unloaded == 0 || !mainloop.loaders.are_inside() ? run : run == unloaded ? partial : 0;
            u32 rest = run;
            TILE_NO_UNROLL
            for (; rest > guarded; --rest) mainloop.template multiply<Kernel::KBlock::PRODUCTS>(true, true);
            TILE_NO_UNROLL
            for (; rest > 0; --rest) mainloop.multiply(unloaded > 0, false);
            left -= run;
            count_loaded(run);
        }
        typename Promotion::Promoted promoted{};
        Promotion::add(promoted, mainloop.accumulators);
        // Without the pin, the epilogue's addresses would be found once, and hold registers in the loop over K.
        pin_register(thread.index);
        const TileIndex tile = multiplying.tile();
        const i64 row = tile.first<true, i64>(Epilogue::ROWS), column = tile.first<false, i64>(Epilogue::COLUMNS);
        Epilogue epilogue(parameters.epilogue);
        epilogue.start(Epilogue::warp_tile(thread, tile.batch, row, column, tile.end));
        Vector<typename Chunk::Element, Epilogue::CHUNKS * Chunk::LENGTH> results;
        epilogue.compute(promoted, [&](const Chunk& values, int chunk) { results.set_part(chunk, values); });
        Epilogue::store(parameters.epilogue, epilogue.warp(), results, 0);
        multiplying.advance();
    } while (multiplying.has_work());
}

}  // namespace tile::detail

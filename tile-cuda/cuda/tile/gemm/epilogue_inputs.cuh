// What an epilogue reads beside the accumulators. Loads begin in `prefetch` or `start`, and overlap the multiplies.
// `arrive` ends them, and `values` gives a chunk in the order of the fragment iterator.
#pragma once

#include "tile/inputs.cuh"
#include "tile/parts/staging.cuh"

namespace tile::detail {

// A matrix of the output's size. It reads of `Plan`: its `SLOT` among the inputs of the `Function`, its `Staging` in
// `CHUNKS` chunks, and whether registers hold all of them: `IS_HELD`. If so they are loaded in `start`, or in
// `prefetch` if that `IS_SPREAD`. Otherwise `prefetch` brings them only as far as L2.
template <class Plan>
class MatrixInput {
    using Staging = typename Plan::Staging;
    using Values = typename Staging::Values;

public:
    TILE_DEVICE void prefetch(const Inputs& inputs, const WarpTile& warp, int chunk) {
        if constexpr (Plan::IS_SPREAD) loaded_[chunk] = staging(inputs, warp).start_load(chunk);
        else if (Plan::Function::needs(inputs, Plan::SLOT)) staging(inputs, warp).prefetch(chunk);
    }

    TILE_DEVICE void start(const Inputs& inputs, const WarpTile& warp) {
        TILE_UNROLL
        for (int chunk = 0; Plan::IS_HELD && !Plan::IS_SPREAD && chunk < Plan::CHUNKS; ++chunk) {
            loaded_[chunk] = staging(inputs, warp).start_load(chunk);
        }
    }

    TILE_DEVICE void arrive(const WarpTile&) const {}

    TILE_DEVICE Values values(const Inputs& inputs, const WarpTile& warp, int chunk) const {
        if (!Plan::Function::needs(inputs, Plan::SLOT)) return {};
        const Staging source = staging(inputs, warp);
        return source.finish_load(Plan::IS_HELD ? loaded_[chunk] : source.start_load(chunk), chunk);
    }

private:
    typename Staging::Loaded loaded_[Plan::CHUNKS];

    static TILE_DEVICE Staging staging(const Inputs& inputs, const WarpTile& warp) {
        Staging source(inputs.matrix<typename Staging::Element>(Plan::SLOT), warp);
        if (!Plan::Function::needs(inputs, Plan::SLOT)) source.clear_mask();
        return source;
    }
};

// A value for each row or each column. Many lanes need the same one, so the warp keeps its stretch in shared memory.
//
// It reads of `Plan`: its `SLOT` among the inputs of the `Function`, whether it is `PER_ROW`, the iterator `Load`, the
// shared `Tile` that lies `AT` in the warp's scratch, and the map that `Read`s that for all `CHUNKS`.
template <class Plan>
class VectorInput {
    using Load = typename Plan::Load;
    using Fill = typename Load::Map;
    using Read = typename Plan::Read;
    using Tile = typename Plan::Tile;
    using Wide = typename Tile::Element;

public:
    TILE_DEVICE void prefetch(const Inputs&, const WarpTile&, int) {}

    TILE_DEVICE void start(const Inputs& inputs, const WarpTile& warp) {
        const auto vector = inputs.matrix<typename Load::Element>(Plan::SLOT).batch(warp.batch);
        const i64 row = Plan::PER_ROW ? warp.row : 0, column = Plan::PER_ROW ? 0 : warp.column;
        Load source(vector, warp.lane % Fill::THREADS, row, column);
        if (!Plan::Function::needs(inputs, Plan::SLOT)) source.clear_mask();
        TILE_UNROLL
        for (int access = 0; access < Fill::ACCESSES; ++access) loaded_[access] = source.load_whole(access);
    }

    TILE_DEVICE void arrive(const WarpTile& warp) const {
        if (warp.lane >= Fill::THREADS) return;
        Vector<Wide, Fill::ACCESSES> wide;
        TILE_UNROLL
        for (int access = 0; access < Fill::ACCESSES; ++access) wide.set(access, widen(loaded_[access].get(0)));
        Tile(warp.scratch + Plan::AT).template store<Fill>(warp.lane, wide);
    }

    TILE_DEVICE auto values(const Inputs&, const WarpTile& warp, int chunk) const {
        constexpr int ACCESSES = Read::ACCESSES / Plan::CHUNKS, RUN = Read::ELEMENTS_PER_ACCESS;
        const Tile tile(warp.scratch + Plan::AT);
        Vector<Wide, ACCESSES * RUN> values;
        TILE_UNROLL
        for (int access = 0; access < ACCESSES; ++access) {
            const SharedAddress address = tile.template address<Read>(warp.lane, chunk * ACCESSES + access);
            values.set_part(access, load_shared<Vector<Wide, RUN>>(address));
        }
        return values;
    }

private:
    typename Load::Access loaded_[Fill::ACCESSES];
};

}  // namespace tile::detail

// The tile scheduler: which block takes which tiles of an output, and which k-blocks of each.
#pragma once

#include "tile/coordinate.cuh"

namespace tile::detail {

// Of a divisor that the host knows. A kernel's first load waits for its divisions, and each would take 30 instructions.
struct Reciprocal {
    u32 multiplier;
    u32 shift;

    // The number must be below 2^31.
    TILE_DEVICE u32 divide(u32 number) const { return static_cast<u32>(u64{number} * multiplier >> shift); }
};

// The Rust side's `TileGrid` describes these.
struct TileGrid {
    u32 count;
    u32 rows;
    u32 columns;
    u32 band;
    u32 k_blocks;
    u32 k_blocks_per_split;
    u32 width;
    u32 output_columns;
    Reciprocal batch_tiles;
    Reciprocal band_tiles;
    Reciprocal band_rows;
    Reciprocal last_band_rows;
};

// A tile's `row` and `column` count tiles, from the element `origin` on. Only for a tile of a group, or a narrowed
// one, is that not the output's first, and does the tile `end` before the output does.
struct TileIndex {
    u32 batch;
    u32 row;
    u32 column;
    Coordinate origin = {};
    Bounds end = {};
    // The columns to multiply, if it is narrowed. The last tile has as many as the others. If it were quicker, it would
    // run ahead of those that share its rows, and they would no longer find them in L2.
    u32 width = 0;
    // Whether it is known to be the only tile that reads its columns of a group's weights.
    bool reads_weights_once = false;

    // Its first row, or with `IS_ROW` false its first column, where a tile has `side` of them.
    template <bool IS_ROW, class Integer>
    TILE_DEVICE Integer first(Integer side) const {
        return IS_ROW ? origin.row + row * side : origin.column + column * side;
    }
};

// It reads of `Plan`: `IS_PERSISTENT`, `SPLITS_K`, `SLICES_K`, whether a launch `NARROWS` its tiles, the `CLUSTER_M`
// by `CLUSTER_N` blocks of a multicast group, `cta_coordinate(rank)` in that group, and the `row_mask` and the
// `column_mask` of the ranks in a row or a column.
//
// A persistent kernel has a cluster in each row of its grid. Any other has a block for each tile. If the plan slices K,
// each layer of the grid has a slice.
template <class Plan>
class TileScheduler : public Plan {
public:
    static constexpr u32 GROUP_BLOCKS = Plan::CLUSTER_M * Plan::CLUSTER_N;
    // The lanes of a warp that must call it together.
    static constexpr u32 LANES = 1;
    static constexpr bool HAS_IDLE_BLOCKS = false;

    // How many multicast groups of a cluster split K, and which of them this block is in.
    static TILE_DEVICE u32 splits() { return Plan::SPLITS_K ? gridDim.x / GROUP_BLOCKS : 1; }
    static TILE_DEVICE u32 split() { return Plan::SPLITS_K ? blockIdx.x / GROUP_BLOCKS : 0; }

    // Which slice of K its cluster has. No launch both slices K and splits it.
    static TILE_DEVICE u32 slice() { return Plan::SLICES_K ? blockIdx.z : 0; }

    static TILE_DEVICE u32 rank_in_group() { return blockIdx.x % GROUP_BLOCKS; }
    static TILE_DEVICE Coordinate coordinate() { return Plan::cta_coordinate(rank_in_group()); }

    // The rank in the cluster of a group's first block.
    static TILE_DEVICE u32 first_rank(u32 group = split()) { return group * GROUP_BLOCKS; }

    // The ranks in the cluster of the blocks that have the same rows of the output as this one, or the same columns.
    static TILE_DEVICE u32 ranks_in_row() { return Plan::row_mask(coordinate().row) << first_rank(); }
    static TILE_DEVICE u32 ranks_in_column() { return Plan::column_mask(coordinate().column) << first_rank(); }

    TILE_DEVICE explicit TileScheduler(const TileGrid& grid) : grid_(grid) {}

    template <class Parameters>
    static TILE_DEVICE TileScheduler of(const Parameters& parameters) { return TileScheduler(parameters.grid); }

    TILE_DEVICE bool has_work() const { return index_ < grid_.count; }
    TILE_DEVICE bool is_first() const { return index_ == cluster(); }
    TILE_DEVICE void advance() { index_ = Plan::IS_PERSISTENT ? index_ + gridDim.y : grid_.count; }

    TILE_DEVICE u32 first_k_block() const { return first_k_block_; }
    TILE_DEVICE u32 k_blocks() const { return k_blocks_; }

    // The block's tile. At the edges, that of a block in a multicast group may lie outside the output.
    TILE_DEVICE TileIndex tile() const {
        const u32 batch = grid_.batch_tiles.divide(index_);
        const Coordinate at = in_bands<true>(index_ - batch * grid_.rows * grid_.columns, grid_.rows);
        return narrowed(own_tile(batch, at), 0, grid_.width, grid_.output_columns);
    }

protected:
    const TileGrid& grid_;

    // The number of this block's cluster, and how many the launch deals tiles to.
    static TILE_DEVICE u32 cluster() { return Plan::IS_PERSISTENT ? blockIdx.y : blockIdx.x; }
    static TILE_DEVICE u32 clusters() { return Plan::IS_PERSISTENT ? gridDim.y : gridDim.x; }

    // Tiles go down a band of rows before they go across, so that those in flight share their inputs in L2.
    // `IS_WHOLE` if the `rows` are the grid's own.
    template <bool IS_WHOLE>
    TILE_DEVICE Coordinate in_bands(u32 index, u32 rows) const {
        const u32 columns = grid_.columns, band_rows = grid_.band;
        const u32 band = grid_.band_tiles.divide(index), in_band = index - band * band_rows * columns;
        const u32 height = min(band_rows, rows - band * band_rows);
        const u32 in_full = grid_.band_rows.divide(in_band), in_last = grid_.last_band_rows.divide(in_band);
        const u32 across = !IS_WHOLE ? in_band / height : height == band_rows ? in_full : in_last;
        // Every other band runs backwards, and so starts on the columns whose inputs L2 still holds.
        return {band * band_rows + in_band - across * height, band % 2 == 0 ? across : columns - 1 - across};
    }

    // This block's part of its multicast group's tile.
    static TILE_DEVICE TileIndex own_tile(u32 batch, Coordinate at) {
        return {batch, at.row * Plan::CLUSTER_M + coordinate().row, at.column * Plan::CLUSTER_N + coordinate().column};
    }

    // The same tile among those of `width` columns that lie from `begin` to `end`, if the plan narrows.
    static TILE_DEVICE TileIndex narrowed(TileIndex tile, u32 begin, u32 width, u32 end) {
        if (!Plan::NARROWS) return tile;
        tile.origin.column = min(begin + tile.column * width, end);
        tile.end.columns = min(tile.origin.column + width, end);
        tile.column = 0;
        tile.width = width;
        return tile;
    }

private:
    u32 first_k_block_ = (slice() + split()) * grid_.k_blocks_per_split;
    u32 k_blocks_ = Plan::SPLITS_K || Plan::SLICES_K ? min(grid_.k_blocks_per_split, grid_.k_blocks - first_k_block_)
                                                     : grid_.k_blocks;
    // The number of the multicast group's tile, among those of all batches.
    u32 index_ = cluster();
};

}  // namespace tile::detail

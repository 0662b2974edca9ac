// The order in which blocks take the tiles of D.
#pragma once

#include "tile/overlap.cuh"
#include "tile/place.cuh"

namespace tile::detail {

struct TileIndex {
    u32 batch;
    u32 row;
    u32 column;
};

// The twin of the Rust side's `TileGrid`. Where blocks share their loads, a tile here is a whole cluster's.
struct TileGrid {
    // The tiles of all batches.
    u32 count;
    u32 rows;
    u32 columns;
    // Tiles go down a band of this many rows before they go across, so that those in flight share operands in L2.
    u32 band;
    // The stages that K takes, and the most of them that one block takes.
    u32 depth;
    u32 block_depth;

    TILE_DEVICE TileIndex at(u32 index) const {
        const u32 batch = index / (rows * columns), in_batch = index % (rows * columns);
        const u32 which = in_batch / (band * columns), in_band = in_batch % (band * columns);
        const u32 height = min(band, rows - which * band), column = in_band / height;
        // Every other band runs backwards, and so starts on the part of B that L2 still holds.
        return {batch, which * band + in_band % height, which % 2 == 0 ? column : columns - 1 - column};
    }
};

}  // namespace tile::detail

// The order in which blocks take the tiles of D.
#pragma once

#include "tile/place.cuh"

namespace tile::detail {

// The fields of the Rust side's `TileGrid`. Where blocks form clusters, a tile here is a whole cluster's.
struct TileGrid {
    u32 rows;
    u32 columns;
    // Tiles go down a band of this many rows before they go across, so that those in flight share operands in L2.
    u32 band;
    // The steps of the block's depth that K takes.
    u32 depth;

    TILE_DEVICE u32 count() const { return rows * columns; }

    TILE_DEVICE Coordinate at(u32 index) const {
        const u32 which = index / (band * columns), within = index % (band * columns);
        const u32 height = min(band, rows - which * band), column = within / height;
        // Every other band runs backwards, and so starts on the part of B that L2 still holds.
        return {which * band + within % height, which % 2 == 0 ? column : columns - 1 - column};
    }
};

}  // namespace tile::detail

// What the loading thread and the multiplying warps agree on: the stages, the cluster and the order of work.
#pragma once

#include "tile/gemm/tile_grid.cuh"

#if TILE_HAS_WGMMA

namespace tile::detail {

// A position in the ring of stages. Each stage has a barrier that says it is full and one that says it is empty.
template <class Plan>
struct Ring {
    SharedAddress shared;
    u32 stage = 0;
    u32 parity = 0;

    TILE_DEVICE SharedAddress a() const { return shared + stage * Plan::STAGE_BYTES; }
    TILE_DEVICE SharedAddress b() const { return a() + Plan::B_AT; }
    TILE_DEVICE SharedAddress full() const { return shared + Plan::BARRIERS_AT + stage * sizeof(u64); }
    TILE_DEVICE SharedAddress empty() const { return full() + Plan::STAGES * sizeof(u64); }
    // Says that the first warpgroup has started the last stage of its tile.
    TILE_DEVICE SharedAddress lead() const { return shared + Plan::BARRIERS_AT + 2 * Plan::STAGES * sizeof(u64); }

    TILE_DEVICE void advance() {
        if (++stage == Plan::STAGES) {
            stage = 0;
            parity ^= 1;
        }
    }
};

// A block's place in its cluster.
template <class Plan>
struct Team {
    static constexpr u32 SIZE = Plan::CLUSTER_M * Plan::CLUSTER_N;

    static TILE_DEVICE u32 count() { return Plan::SPLITS_K ? gridDim.x / SIZE : 1; }
    static TILE_DEVICE u32 number() { return Plan::SPLITS_K ? blockIdx.x / SIZE : 0; }
    static TILE_DEVICE u32 member() { return blockIdx.x % SIZE; }
    static TILE_DEVICE u32 rank(u32 team, u32 member) { return team * SIZE + member; }
};

// The tiles and the stages of K that fall to a block.
template <class Plan>
struct Work {
    const TileGrid& grid;
    Coordinate seat = Plan::seat(Team<Plan>::member());
    u32 first_stage = Team<Plan>::number() * grid.block_depth;
    u32 stages = Plan::SPLITS_K ? min(grid.block_depth, grid.depth - first_stage) : grid.depth;
    u32 index = blockIdx.y;

    TILE_DEVICE bool is_left() const { return index < grid.count; }
    TILE_DEVICE void advance() { index += gridDim.y; }

    // The batch, and the first row and column, of the block's tile.
    TILE_DEVICE TileIndex origin() const {
        const TileIndex tile = grid.at(index);
        return {tile.batch, (tile.row * Plan::CLUSTER_M + seat.row) * Plan::TILE_M,
                (tile.column * Plan::CLUSTER_N + seat.column) * Plan::TILE_N};
    }
};

}  // namespace tile::detail

#endif

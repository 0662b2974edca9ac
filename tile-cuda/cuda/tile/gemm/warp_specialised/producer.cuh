// The thread that fills the ring of stages.
#pragma once

#include "tile/element.cuh"
#include "tile/gemm/warp_specialised/ring.cuh"

#if TILE_HAS_WGMMA

namespace tile::detail {

// The blocks that need the same tile each load some of its boxes, for all of them.
template <class Plan, class Boxes, class Shared>
struct TileLoader {
    const TensorMap& map;
    u32 batch;
    // The tile's first row of A, or column of B.
    u32 mn;
    u32 sharer;
    u32 sharers;

    TILE_DEVICE void load(SharedAddress tile, u32 k, SharedAddress full) const {
        each_box(k, [&](Place box, i32 x, i32 y) {
            const SharedAddress target = tile + bytes_of<typename Shared::Element>(Shared::unswizzled(box));
            if constexpr (Boxes::SHARERS > 1) {
                multicast_box(target, map, x, y, batch, full, sharers << Team<Plan>::rank(Team<Plan>::number(), 0));
            } else {
                load_box(target, map, x, y, batch, full);
            }
        });
    }

    TILE_DEVICE void prefetch(u32 k) const {
        each_box(k, [&](Place, i32 x, i32 y) { prefetch_box(map, x, y, batch); });
    }

    template <class Visit>
    TILE_DEVICE void each_box(u32 k, Visit visit) const {
        TILE_UNROLL
        for (int turn = 0; turn < Boxes::BOXES / Boxes::SHARERS; ++turn) {
            const Place box = Boxes::origin(turn * Boxes::SHARERS + sharer);
            // To the TMA, elements smaller than a byte are bytes, and those wider than 64 bits are several.
            constexpr u32 WIDTH = BITS<typename Shared::Element>, UNIT = WIDTH < 8 ? 8 : WIDTH > 64 ? 64 : WIDTH;
            const u32 along = (Boxes::TRANSPOSED ? mn : k) + box.contiguous;
            visit(box, WIDTH < UNIT ? along / (UNIT / WIDTH) : along * (WIDTH / UNIT),
                  (Boxes::TRANSPOSED ? k : mn) + box.strided);
        }
    }
};

// Packed weights: a stage's words, and the lines of scales from that of its first group on.
template <class Plan>
struct WeightLoader {
    TileLoader<Plan, typename Plan::BoxesA, typename Plan::SharedA> words;
    TileLoader<Plan, typename Plan::BoxesScales, typename Plan::SharedScales> scales;
    u32 group_shift;

    TILE_DEVICE void load(SharedAddress tile, u32 k, SharedAddress full) const {
        words.load(tile, k / Plan::BLOCK_DEPTH, full);
        scales.load(tile + Plan::SharedA::BYTES, k >> group_shift, full);
    }

    TILE_DEVICE void prefetch(u32 k) const {
        words.prefetch(k / Plan::BLOCK_DEPTH);
        scales.prefetch(k >> group_shift);
    }
};

template <class Plan>
TILE_DEVICE auto loader_of_a(const typename Plan::Parameters& parameters, TileIndex origin, Coordinate seat) {
    if constexpr (Plan::HAS_WEIGHTS) {
        return WeightLoader<Plan>{{parameters.a, 0, origin.row * Plan::WORDS_PER_COLUMN, 0, 0},
                                  {parameters.scales, 0, origin.row, 0, 0}, parameters.group_shift};
    } else {
        return TileLoader<Plan, typename Plan::BoxesA, typename Plan::SharedA>{
            parameters.a, origin.batch * parameters.a_batched, origin.row, seat.column, Plan::members_in_row(seat.row)};
    }
}

template <class Plan>
TILE_DEVICE void produce(const typename Plan::Parameters& parameters, Ring<Plan> ring) {
    for (Work<Plan> work{parameters.outcome.grid}; work.is_left(); work.advance()) {
        const TileIndex origin = work.origin();
        const Coordinate seat = work.seat;
        const auto a = loader_of_a<Plan>(parameters, origin, seat);
        const TileLoader<Plan, typename Plan::BoxesB, typename Plan::SharedB> b{
            parameters.b, origin.batch * parameters.b_batched, origin.column, seat.row,
            Plan::members_in_column(seat.column)};
        if (work.index == blockIdx.y) {
            // L2 stays coherent with whatever the previous kernel still writes, so it can fill while that one ends.
            // More than a stage would hold up the loads behind it.
            a.prefetch(work.first_stage * Plan::TILE_K);
            b.prefetch(work.first_stage * Plan::TILE_K);
            follow_previous_kernel();
        }
        TILE_NO_UNROLL
        for (u32 stage = 0; stage < work.stages; ++stage, ring.advance()) {
            // A new barrier counts as having finished the opposite parity, so the first round does not wait.
            barrier_wait(ring.empty(), ring.parity ^ 1);
            barrier_expect(ring.full(), parameters.loaded_bytes);
            const u32 k = (work.first_stage + stage) * Plan::TILE_K;
            a.load(ring.a(), k, ring.full());
            b.load(ring.b(), k, ring.full());
        }
    }
    // The other blocks signal this one's barriers to the end, so its shared memory must outlive their last stage.
    if constexpr (Team<Plan>::SIZE > 1) {
        for (int stage = 0; stage < Plan::STAGES; ++stage, ring.advance()) barrier_wait(ring.empty(), ring.parity ^ 1);
    }
}

}  // namespace tile::detail

#endif

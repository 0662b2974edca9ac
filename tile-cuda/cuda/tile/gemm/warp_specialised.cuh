// The `wgmma` schedule. A block stays resident and takes tile after tile: one thread keeps a ring of stages filled
// through the TMA, and the other warpgroups multiply.
#pragma once

#include "tile/gemm/epilogue.cuh"
#include "tile/gemm/tile_grid.cuh"

#if TILE_HAS_WGMMA

namespace tile::detail {

template <class Output>
struct WarpSpecialisedParameters {
    TensorMap a;
    TensorMap b;
    Matrix<Output> d;
    TileGrid grid;
};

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

    TILE_DEVICE void advance() {
        if (++stage == Plan::STAGES) {
            stage = 0;
            parity ^= 1;
        }
    }
};

// A block's place in its cluster, and the tiles that fall to it.
template <class Plan>
struct Work {
    static constexpr u32 BLOCKS = Plan::CLUSTER_M * Plan::CLUSTER_N;

    const TileGrid& grid;
    Coordinate seat = Plan::seat(BLOCKS > 1 ? cluster_rank() : 0);
    u32 index = blockIdx.x / BLOCKS;

    TILE_DEVICE bool is_left() const { return index < grid.count(); }
    TILE_DEVICE void advance() { index += gridDim.x / BLOCKS; }
    TILE_DEVICE Work previous() const { return {grid, seat, index - gridDim.x / BLOCKS}; }

    TILE_DEVICE Coordinate origin() const {
        const Coordinate tile = grid.at(index);
        return {(tile.row * Plan::CLUSTER_M + seat.row) * Plan::TILE_M,
                (tile.column * Plan::CLUSTER_N + seat.column) * Plan::TILE_N};
    }
};

// The blocks that need the same tile each load some of its boxes, for all of them. `mn` and `k` are its first element.
template <class Boxes, class Shared>
TILE_DEVICE void load_tile(SharedAddress tile, const TensorMap& map, u32 mn, u32 k, SharedAddress full, u32 sharer,
                           u16 sharers) {
    TILE_UNROLL
    for (int turn = 0; turn < Boxes::BOXES / Boxes::SHARERS; ++turn) {
        const Place box = Boxes::origin(turn * Boxes::SHARERS + sharer);
        const SharedAddress target = tile + bytes_of<typename Shared::Element>(Shared::unswizzled(box));
        const i32 x = (Boxes::TRANSPOSED ? mn : k) + box.contiguous, y = (Boxes::TRANSPOSED ? k : mn) + box.strided;
        if constexpr (Boxes::SHARERS > 1) {
            multicast_box(target, map, x, y, 0, full, sharers);
        } else {
            load_box(target, map, x, y, 0, full);
        }
    }
}

template <class Plan>
TILE_DEVICE void produce(const typename Plan::Parameters& parameters, Ring<Plan> ring) {
    for (Work<Plan> work{parameters.grid}; work.is_left(); work.advance()) {
        const Coordinate origin = work.origin(), seat = work.seat;
        TILE_NO_UNROLL
        for (u32 step = 0; step < parameters.grid.depth; ++step, ring.advance()) {
            // A new barrier counts as having finished the opposite parity, so the first round does not wait.
            barrier_wait(ring.empty(), ring.parity ^ 1);
            barrier_expect(ring.full(), Plan::SharedA::BYTES + Plan::SharedB::BYTES);
            const u32 k = step * Plan::TILE_K;
            load_tile<typename Plan::BoxesA, typename Plan::SharedA>(ring.a(), parameters.a, origin.row, k, ring.full(),
                                                                     seat.column, Plan::ranks_in_row(seat.row));
            load_tile<typename Plan::BoxesB, typename Plan::SharedB>(ring.b(), parameters.b, origin.column, k, ring.full(),
                                                                     seat.row, Plan::ranks_in_column(seat.column));
        }
    }
    // The other blocks signal this one's barriers to the end, so its shared memory must outlive their last stage.
    if constexpr (Work<Plan>::BLOCKS > 1) {
        for (int stage = 0; stage < Plan::STAGES; ++stage, ring.advance()) barrier_wait(ring.empty(), ring.parity ^ 1);
    }
}

// The descriptor of what a warpgroup's operator `index` reads from a tile.
template <class Operands, class Shared>
TILE_DEVICE u64 describe(SharedAddress tile, u32 warpgroup, int index) {
    using Element = typename Shared::Element;
    // A descriptor holds bits 4 to 17 of the address. Those above name the block within its cluster.
    const u32 start = (tile + bytes_of<Element>(Shared::unswizzled(Operands::start(warpgroup)))) % (1 << 18) / 16;
    const u32 step = bytes_of<Element>(Shared::unswizzled(Operands::delta(index))) / 16;
    return Operands::DESCRIPTOR >> 32 << 32 | (static_cast<u32>(Operands::DESCRIPTOR) + start + step);
}

template <class Plan>
TILE_DEVICE void consume(const typename Plan::Parameters& parameters, Ring<Plan> ring, u32 warp) {
    using Operator = typename Plan::Operator;
    const u32 lane = threadIdx.x % 32, warpgroup = warp / 4;
    Epilogue<Plan> epilogue(parameters.d, ring.shared + Plan::STAGING_AT, warp, lane);
    Vector<typename Operator::Sum, Plan::OPERATORS_M * Plan::OPERATORS_N * Operator::C_VALUES> sums{};

    const auto pin_sums = [&] {
        TILE_UNROLL
        for (int index = 0; index < sums.WORDS; ++index) pin_register(sums.words[index]);
    };
    // Every block of the cluster writes into this stage, so each is told.
    const auto release = [&](SharedAddress empty) {
        if (lane < Work<Plan>::BLOCKS) barrier_arrive(empty, lane);
    };

    SharedAddress in_use = 0;
    const auto multiply_stage = [&](bool is_first) {
        barrier_wait(ring.full(), ring.parity);
        wgmma_fence();
        TILE_UNROLL
        for (int step = 0; step < Plan::OPERATORS_K; ++step) {
            TILE_UNROLL
            for (int index = 0; index < Plan::OPERATORS_M * Plan::OPERATORS_N; ++index) {
                const int a = step * Plan::OPERATORS_M + index / Plan::OPERATORS_N;
                const int b = step * Plan::OPERATORS_N + index % Plan::OPERATORS_N;
                Operator::issue(sums.words + index * Operator::C_VALUES,
                                describe<typename Plan::OperandsA, typename Plan::SharedA>(ring.a(), warpgroup, a),
                                describe<typename Plan::OperandsB, typename Plan::SharedB>(ring.b(), warpgroup, b),
                                !is_first || step > 0);
            }
        }
        wgmma_commit();
        if (!is_first) {
            // The stage just issued keeps the tensor cores busy while the one before is released.
            wgmma_wait<1>();
            release(in_use);
        }
        in_use = ring.empty();
        ring.advance();
    };

    // A tile's results can leave in the shadow of the next tile's first stages, a chunk after each.
    constexpr int SHADOWED = Plan::DEFERS_STORES ? Plan::CHUNKS : 1;
    bool is_pending = false;
    Work<Plan> work{parameters.grid};
    // Finding a tile takes divisions, so this too waits for the shadow.
    const auto aim_at_previous = [&] {
        const Coordinate origin = work.previous().origin();
        epilogue.aim(origin.row, origin.column);
    };
    while (work.is_left()) {
        TILE_UNROLL
        for (int depth = 0; depth < SHADOWED; ++depth) {
            if (depth == 0 || depth < parameters.grid.depth) multiply_stage(depth == 0);
            if (is_pending && depth == 0) aim_at_previous();
            if (is_pending) epilogue.store(depth);
        }
        TILE_NO_UNROLL
        for (u32 depth = SHADOWED; depth < parameters.grid.depth; ++depth) multiply_stage(false);
        wgmma_wait<0>();
        pin_sums();
        release(in_use);
        epilogue.take(sums);
        work.advance();
        is_pending = Plan::DEFERS_STORES && work.is_left();
        if (!is_pending) {
            aim_at_previous();
            epilogue.store_all();
        }
    }
}

// K is not 0, and the grid is a whole number of clusters.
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
        for (Ring<Plan> stage = ring; stage.parity == 0; stage.advance()) {
            barrier_init(stage.full(), 1);
            barrier_init(stage.empty(), CONSUMER_WARPS * Work<Plan>::BLOCKS);
        }
        fence_barrier_init();
    }
    if constexpr (Work<Plan>::BLOCKS > 1) {
        cluster_sync();
    } else {
        __syncthreads();
    }
    wait_for_previous_kernel();
    allow_next_kernel();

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

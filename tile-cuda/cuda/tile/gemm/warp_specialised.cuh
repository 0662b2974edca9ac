// The `wgmma` schedule. A block stays resident and takes tile after tile: one thread keeps a ring of stages filled
// through the TMA, and the other warpgroups multiply.
//
// A row of the grid is a cluster. Its blocks either take neighbouring tiles and share their loads, or take one tile
// and split K. The hardware runs a cluster's blocks together, so none waits for one that is not resident.
#pragma once

#include "tile/gemm/epilogue.cuh"
#include "tile/gemm/partial_sums.cuh"

#if TILE_HAS_WGMMA

namespace tile::detail {

template <class Output>
struct WarpSpecialisedParameters {
    TensorMap a;
    TensorMap b;
    // 1 for a factor with batches of its own, and 0 for one that all share.
    u32 a_batched;
    u32 b_batched;
    Outcome<Output> outcome;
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

// A block's place in its cluster, and the tiles and the stages of K that fall to it.
template <class Plan>
struct Work {
    static constexpr u32 SHARERS = Plan::CLUSTER_M * Plan::CLUSTER_N;

    const TileGrid& grid;
    Coordinate seat = Plan::seat(SHARERS > 1 ? blockIdx.x : 0);
    u32 first_stage = Plan::SPLITS_K ? blockIdx.x * grid.block_depth : 0;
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

// The blocks that need the same tile each load some of its boxes, for all of them.
template <class Boxes, class Shared>
struct TileLoader {
    const TensorMap& map;
    u32 batch;
    // The tile's first row of A, or column of B.
    u32 mn;
    u32 sharer;
    u16 sharers;

    TILE_DEVICE void load(SharedAddress tile, u32 k, SharedAddress full) const {
        TILE_UNROLL
        for (int turn = 0; turn < Boxes::BOXES / Boxes::SHARERS; ++turn) {
            const Place box = Boxes::origin(turn * Boxes::SHARERS + sharer);
            const SharedAddress target = tile + bytes_of<typename Shared::Element>(Shared::unswizzled(box));
            const i32 x = (Boxes::TRANSPOSED ? mn : k) + box.contiguous, y = (Boxes::TRANSPOSED ? k : mn) + box.strided;
            if constexpr (Boxes::SHARERS > 1) {
                multicast_box(target, map, x, y, batch, full, sharers);
            } else {
                load_box(target, map, x, y, batch, full);
            }
        }
    }
};

template <class Plan>
TILE_DEVICE void produce(const typename Plan::Parameters& parameters, Ring<Plan> ring) {
    for (Work<Plan> work{parameters.outcome.grid}; work.is_left(); work.advance()) {
        const TileIndex origin = work.origin();
        const Coordinate seat = work.seat;
        const TileLoader<typename Plan::BoxesA, typename Plan::SharedA> a{
            parameters.a, origin.batch * parameters.a_batched, origin.row, seat.column, Plan::ranks_in_row(seat.row)};
        const TileLoader<typename Plan::BoxesB, typename Plan::SharedB> b{
            parameters.b, origin.batch * parameters.b_batched, origin.column, seat.row, Plan::ranks_in_column(seat.column)};
        // As late as can be, so that the first tile is found while that kernel ends.
        follow_previous_kernel();
        TILE_NO_UNROLL
        for (u32 stage = 0; stage < work.stages; ++stage, ring.advance()) {
            // A new barrier counts as having finished the opposite parity, so the first round does not wait.
            barrier_wait(ring.empty(), ring.parity ^ 1);
            barrier_expect(ring.full(), Plan::SharedA::BYTES + Plan::SharedB::BYTES);
            const u32 k = (work.first_stage + stage) * Plan::TILE_K;
            a.load(ring.a(), k, ring.full());
            b.load(ring.b(), k, ring.full());
        }
    }
    // The other blocks signal this one's barriers to the end, so its shared memory must outlive their last stage.
    if constexpr (Work<Plan>::SHARERS > 1) {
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

// A multiplying warp's sums, and its side of the ring.
template <class Plan>
struct Multiplier {
    using Operator = typename Plan::Operator;

    Ring<Plan> ring;
    u32 warp;
    Vector<typename Operator::Sum, Plan::OPERATORS_M * Plan::OPERATORS_N * Operator::C_VALUES> sums{};
    SharedAddress in_use = 0;

    // Starts on the next stage, which replaces the sums if it `is_first`.
    TILE_DEVICE void multiply(bool is_first) {
        barrier_wait(ring.full(), ring.parity);
        wgmma_fence();
        TILE_UNROLL
        for (int step = 0; step < Plan::OPERATORS_K; ++step) {
            TILE_UNROLL
            for (int index = 0; index < Plan::OPERATORS_M * Plan::OPERATORS_N; ++index) {
                const int a = step * Plan::OPERATORS_M + index / Plan::OPERATORS_N;
                const int b = step * Plan::OPERATORS_N + index % Plan::OPERATORS_N;
                Operator::issue(sums.words + index * Operator::C_VALUES,
                                describe<typename Plan::OperandsA, typename Plan::SharedA>(ring.a(), warp / 4, a),
                                describe<typename Plan::OperandsB, typename Plan::SharedB>(ring.b(), warp / 4, b),
                                !is_first || step > 0);
            }
        }
        wgmma_commit();
        if (!is_first) {
            // The stage just issued keeps the tensor cores busy while the one before is released.
            wgmma_wait<1>();
            release();
        }
        in_use = ring.empty();
        ring.advance();
    }

    TILE_DEVICE void finish() {
        wgmma_wait<0>();
        TILE_UNROLL
        for (int index = 0; index < sums.WORDS; ++index) pin_register(sums.words[index]);
        release();
    }

    // Every block that loads into this stage is told.
    TILE_DEVICE void release() const {
        const u32 lane = threadIdx.x % 32;
        if (lane < Work<Plan>::SHARERS) barrier_arrive(in_use, Work<Plan>::SHARERS > 1 ? lane : blockIdx.x);
    }

    // Under a split of K, the blocks take turns to own a warp's share of D. True in the owner, which has the whole sums.
    TILE_DEVICE bool gather_sums() {
        // The slots take the place of the stages, which every block must have finished with.
        cluster_sync();
        const u32 splits = gridDim.x, owner = warp & (splits - 1), first = warp - owner;
        leave_partial_sums<Plan>(ring.shared, first + blockIdx.x, sums, [&](SharedAddress address, PartialRun<Plan> run) {
            store_to_peer(address, owner, run);
        });
        cluster_sync();
        if (owner == blockIdx.x) add_partial_sums<Plan>(sums, ring.shared, first, splits);
        return owner == blockIdx.x;
    }
};

template <class Plan>
TILE_DEVICE void consume(const typename Plan::Parameters& parameters, const Ring<Plan>& ring, u32 warp) {
    using Epilogue = typename Plan::Epilogue;
    const auto& outcome = parameters.outcome;
    Multiplier<Plan> multiplier{ring, warp};
    follow_previous_kernel();

    // A tile's results can leave in the shadow of the next tile's first stages, a chunk after each.
    constexpr int SHADOWED = Plan::DEFERS_STORES ? Plan::CHUNKS : 1;
    using Results = typename Epilogue::Results;
    Results results[Plan::CHUNKS];
    Site site;
    bool is_pending = false;
    for (Work<Plan> work{outcome.grid}; work.is_left(); work.advance()) {
        TILE_UNROLL
        for (int stage = 0; stage < SHADOWED; ++stage) {
            if (stage == 0 || stage < work.stages) multiplier.multiply(stage == 0);
            if (is_pending) Epilogue::store(outcome, site, results[stage], stage);
        }
        // Finding the tile takes divisions, which belong here, where the tensor cores are busy.
        TileIndex origin = work.origin();
        pin_register(origin.batch);
        pin_register(origin.row);
        pin_register(origin.column);
        site = Epilogue::site(ring.shared, warp, origin.batch, origin.row, origin.column);
        const Epilogue epilogue(outcome, site);
        TILE_NO_UNROLL
        for (u32 stage = SHADOWED; stage < work.stages; ++stage) multiplier.multiply(false);
        multiplier.finish();
        if constexpr (Plan::SPLITS_K) {
            // Then this is the cluster's only tile.
            if (gridDim.x > 1 && !multiplier.gather_sums()) return;
        }
        if constexpr (Plan::DEFERS_STORES) {
            epilogue.compute(multiplier.sums, [&](const Results& computed, int chunk) { results[chunk] = computed; });
            is_pending = true;
        } else {
            epilogue.compute_and_store(multiplier.sums);
        }
    }
    TILE_UNROLL
    for (int chunk = 0; chunk < Plan::CHUNKS; ++chunk) {
        if (is_pending) Epilogue::store(outcome, site, results[chunk], chunk);
    }
}

// Every block has at least one stage of K.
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
            barrier_init(stage.empty(), CONSUMER_WARPS * Work<Plan>::SHARERS);
        }
        fence_barrier_init();
    }
    if constexpr (Work<Plan>::SHARERS > 1) {
        cluster_sync();
    } else {
        __syncthreads();
    }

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

// The warp-specialised schedule. A block stays resident and takes tile after tile: one thread keeps a ring of stages
// filled through the TMA, and the other warpgroups multiply, with `wgmma` or, where that has no format, `mma.sync`.
//
// A row of the grid is a cluster. It has a team of blocks that take neighbouring tiles and share their loads, or
// several such teams that split K. The hardware runs a cluster's blocks together, so none waits for one that is not
// resident.
#pragma once

#include "tile/gemm/epilogue.cuh"
#include "tile/gemm/fetching_multiplier.cuh"
#include "tile/gemm/partial_sums.cuh"
#include "tile/gemm/weights.cuh"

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
    // What the boxes of a stage come to. They may be cut short of lines that no stored result depends on.
    u32 loaded_bytes;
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
    static constexpr int TILES = Plan::OPERATORS_M * Plan::OPERATORS_N;

    Ring<Plan> ring;
    u32 warp;
    WeightsOf<Plan> weights;
    // The dequantised steps of a block, which `wgmma` reads until it is done.
    Vector<u32, Plan::HAS_WEIGHTS ? 4 * 4 * Plan::OPERATORS_M : 1> held{};
    Sums<Plan> sums{};
    Vector<typename Operator::Sum, Plan::TURN ? Operator::C_VALUES : 1> short_sums{};
    SharedAddress in_use = 0;

    // Starts on the next stage, which replaces the sums if it `is_first`.
    TILE_DEVICE void multiply(bool is_first) {
        barrier_wait(ring.full(), ring.parity);
        if constexpr (Plan::TURN > 0) {
            take_turns(is_first);
        } else if constexpr (Plan::HAS_WEIGHTS) {
            dequantise_and_start(is_first);
        } else {
            start_stage(is_first);
        }
        ring.advance();
    }

    TILE_DEVICE void start_stage(bool is_first) {
        wgmma_fence();
        TILE_UNROLL
        for (int term = 0; term < Plan::TERMS; ++term) {
            TILE_UNROLL
            for (int tile = 0; tile < TILES; ++tile) {
                issue(sums.words + tile * Operator::C_VALUES, tile, term, !is_first || term > 0);
            }
        }
        wgmma_commit();
        if (!is_first) {
            // The stage just issued keeps the tensor cores busy while the one before is released.
            wgmma_wait<1>();
            release();
        }
        in_use = ring.empty();
    }

    // Half a block of weights is dequantised while the other half is multiplied.
    TILE_DEVICE void dequantise_and_start(bool is_first) {
        using Block = WeightBlock<Plan>;
        constexpr int STEPS = Block::STEPS, HALF = STEPS / 2, LENGTH = Block::Fragments::LENGTH;
        static_assert(STEPS * LENGTH == decltype(held)::LENGTH);
        weights.load(ring.a(), 0);
        TILE_UNROLL
        for (int first = 0; first < Plan::TERMS; first += HALF) {
            TILE_UNROLL
            for (int step = first % STEPS; step < first % STEPS + HALF; ++step) {
                held.set_part(step, weights.dequantise(step));
                TILE_UNROLL
                for (int index = 0; index < LENGTH; ++index) pin_register(held.words[step * LENGTH + index]);
            }
            const int next = first + HALF;
            if (next % STEPS == 0 && next < Plan::TERMS) weights.load(ring.a(), next / STEPS);
            wgmma_fence();
            TILE_UNROLL
            for (int term = first; term < next; ++term) {
                TILE_UNROLL
                for (int tile = 0; tile < TILES; ++tile) {
                    issue(sums.words + tile * Operator::C_VALUES, tile, term, !is_first || term > 0);
                }
            }
            wgmma_commit();
            wgmma_wait<1>();
            if (first == 0 && !is_first) release();
        }
        in_use = ring.empty();
    }

    // Each tile sums a few terms apart, and adds them with proper rounding while another warpgroup multiplies.
    TILE_DEVICE void take_turns(bool is_first) {
        in_use = ring.empty();
        TILE_UNROLL
        for (int first = 0; first < Plan::TERMS; first += Plan::TURN) {
            TILE_UNROLL
            for (int tile = 0; tile < TILES; ++tile) {
                wgmma_fence();
                TILE_UNROLL
                for (int term = first; term < first + Plan::TURN && term < Plan::TERMS; ++term) {
                    issue(short_sums.words, tile, term, term > first);
                }
                wgmma_commit();
                await(short_sums);
                if (first + Plan::TURN >= Plan::TERMS && tile == TILES - 1) release();
                TILE_UNROLL
                for (int index = 0; index < Operator::C_VALUES; ++index) {
                    auto& sum = sums.words[tile * Operator::C_VALUES + index];
                    sum = is_first && first == 0 ? short_sums.words[index] : sum + short_sums.words[index];
                }
            }
        }
    }

    TILE_DEVICE void issue(typename Operator::Sum* target, int tile, int term, bool accumulates) const {
        const int a = Plan::step_of_a(term) * Plan::OPERATORS_M + tile / Plan::OPERATORS_N;
        const int b = Plan::step_of_b(term) * Plan::OPERATORS_N + tile % Plan::OPERATORS_N;
        const u64 of_b = describe<typename Plan::OperandsB, typename Plan::SharedB>(ring.b(), warp / 4, b);
        if constexpr (Plan::HAS_WEIGHTS) {
            Operator::issue(target, held.words + a * Operator::A_REGISTERS % held.LENGTH, of_b, accumulates);
        } else {
            const u64 of_a = describe<typename Plan::OperandsA, typename Plan::SharedA>(ring.a(), warp / 4, a);
            Operator::issue(target, of_a, of_b, accumulates);
        }
    }

    template <class Pending>
    static TILE_DEVICE void await(Pending& pending) {
        wgmma_wait<0>();
        TILE_UNROLL
        for (int index = 0; index < Pending::WORDS; ++index) pin_register(pending.words[index]);
    }

    TILE_DEVICE void finish() {
        if constexpr (Plan::TURN == 0) {
            await(sums);
            release();
        }
    }

    // Every block that loads into this stage is told.
    TILE_DEVICE void release() const {
        const u32 lane = threadIdx.x % 32;
        if (lane < Team<Plan>::SIZE) barrier_arrive(in_use, Team<Plan>::rank(Team<Plan>::number(), lane));
    }

    // Under a split of K, the teams take turns to own a warp's share of D. True in the owner, which has the whole sums.
    TILE_DEVICE bool gather(Totals<Plan>& totals) const {
        // The slots take the place of the stages, which every block must have finished with.
        cluster_meet();
        const u32 team = Team<Plan>::number(), teams = Team<Plan>::count();
        const u32 owner = warp & (teams - 1), first = warp - owner;
        leave_partial_sums<Plan>(ring.shared, first + team, totals, [&](SharedAddress address, PartialRun<Plan> run) {
            store_to_peer(address, Team<Plan>::rank(owner, Team<Plan>::member()), run);
        });
        cluster_sync();
        if (owner == team) add_partial_sums<Plan>(totals, ring.shared, first, teams);
        return owner == team;
    }
};

template <class Plan>
TILE_DEVICE void consume(const typename Plan::Parameters& parameters, const Ring<Plan>& ring, u32 warp) {
    using Epilogue = typename Plan::Epilogue;
    const auto& outcome = parameters.outcome;
    using Chosen = typename Choose<Plan::FETCHES, FetchingMultiplier<Plan, Ring<Plan>>, Multiplier<Plan>>::Type;
    Chosen multiplier{ring, warp, WeightsOf<Plan>(parameters)};
    follow_previous_kernel();

    // Where registers allow, a tile's results leave and the next tile's inputs arrive in the shadow of its multiplies.
    // These errands are spread evenly: in a burst they would take all of memory's bandwidth, and starve the ring.
    constexpr u32 ERRANDS = Plan::CHUNKS * (Plan::DEFERS_STORES + Plan::PREFETCHES_MATRICES);
    using Results = typename Epilogue::Results;
    Results results[Plan::CHUNKS];
    Site site{};
    bool is_pending = false;
    for (Work<Plan> work{outcome.grid}; work.is_left(); work.advance()) {
        multiplier.multiply(true);
        u32 stage = 1, errands = 0;
        const auto multiply_until = [&](u32 end) {
            TILE_NO_UNROLL
            for (; stage < end; ++stage) multiplier.multiply(false);
        };
        // Finding the tile takes divisions, which belong here, where the tensor cores are busy.
        TileIndex origin = work.origin();
        pin_register(origin.batch);
        pin_register(origin.row);
        pin_register(origin.column);
        const Site previous = site;
        site = Epilogue::site(ring.shared, warp, origin.batch, origin.row, origin.column);
        Epilogue epilogue(outcome, site);
        TILE_UNROLL
        for (int chunk = 0; chunk < Plan::CHUNKS; ++chunk) {
            if constexpr (Plan::DEFERS_STORES) {
                multiply_until(u64(work.stages) * errands++ / ERRANDS);
                if (is_pending) Epilogue::store(outcome, previous, results[chunk], chunk);
            }
            if constexpr (Plan::PREFETCHES_MATRICES) {
                multiply_until(u64(work.stages) * errands++ / ERRANDS);
                epilogue.prefetch(chunk);
            }
        }
        epilogue.start();
        Totals<Plan> totals{};
        if constexpr (Plan::INTERVAL > 0) {
            static_assert(ERRANDS == 0);
            // The warpgroups pause at different stages, so that one keeps the tensor cores busy.
            const u32 first_end = Plan::INTERVAL - warp / 4 % 2 * (Plan::INTERVAL / 2);
            TILE_NO_UNROLL
            for (u32 end = first_end; end < work.stages; end += Plan::INTERVAL) {
                multiply_until(end);
                multiplier.finish();
                add_to_totals<Plan>(totals, multiplier.sums);
                multiplier.multiply(true);
                ++stage;
            }
        }
        multiply_until(work.stages);
        multiplier.finish();
        add_to_totals<Plan>(totals, multiplier.sums);
        if constexpr (Plan::SPLITS_K) {
            // Then this is the cluster's only tile.
            if (Team<Plan>::count() > 1 && !multiplier.gather(totals)) return;
        }
        if constexpr (Plan::DEFERS_STORES) {
            epilogue.compute(totals, [&](const Results& computed, int chunk) { results[chunk] = computed; });
            is_pending = true;
        } else {
            epilogue.compute_and_store(totals);
        }
    }
    if (is_pending) Epilogue::store_all(outcome, site, results);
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
        if constexpr (Plan::HAS_WEIGHTS) prefetch_tensor_map(parameters.scales);
        for (Ring<Plan> stage = ring; stage.parity == 0; stage.advance()) {
            barrier_init(stage.full(), 1);
            barrier_init(stage.empty(), CONSUMER_WARPS * Team<Plan>::SIZE);
        }
        fence_barrier_init();
    }
    if constexpr (Team<Plan>::SIZE > 1) {
        cluster_meet();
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

// The `mma.sync` schedule: every warp copies operands a few stages ahead, and multiplies. Where M is small, warps
// also share the depth of a stage, which keeps many bytes in flight for a narrow tile.
#pragma once

#include "tile/gemm/epilogue.cuh"
#include "tile/gemm/factor.cuh"
#include "tile/gemm/partial_sums.cuh"
#include "tile/gemm/warp_fragments.cuh"

namespace tile::detail {

template <class A, class B, class Output>
struct MultistageParameters {
    Factor<A> a;
    Factor<B> b;
    Outcome<Output> outcome;
};

// Where in shared memory the stage after the one at `at` lies.
template <class Plan>
TILE_DEVICE u32 next_stage(u32 at) {
    return at == (Plan::STAGES - 1) * Plan::STAGE_BYTES ? 0 : at + Plan::STAGE_BYTES;
}

// A thread's share of the copies into the stages. Past the end of K they fill zeros that nobody multiplies, which keeps
// the count of groups steady.
template <class Plan>
struct Copier {
    typename Plan::LoadA a;
    typename Plan::LoadB b;
    u32 stage_at = 0;

    // Starts a stage's copies, whatever their bounds.
    TILE_DEVICE void copy() const {
        copy_bounded(a, typename Plan::SharedA(shared_memory() + stage_at));
        copy_bounded(b, typename Plan::SharedB(shared_memory() + stage_at + Plan::B_AT));
    }

    // Starts one of `parts` of a stage whose tiles lie wholly inside their matrices.
    TILE_DEVICE void copy_inside(int part, int parts) const {
        copy_part(a, typename Plan::SharedA(shared_memory() + stage_at), part, parts);
        copy_part(b, typename Plan::SharedB(shared_memory() + stage_at + Plan::B_AT), part, parts);
    }

    TILE_DEVICE void end_stage() {
        commit_copies();
        // The lines of packed weights follow one another along K.
        a.advance(Plan::HAS_WEIGHTS ? Plan::LoadA::ROWS : 0, Plan::HAS_WEIGHTS ? 0 : Plan::TILE_K);
        b.advance(Plan::TILE_K, 0);
        stage_at = next_stage<Plan>(stage_at);
    }

    template <class Map>
    static TILE_DEVICE bool takes_part() {
        return Map::THREADS == Plan::THREADS || threadIdx.x < Map::THREADS;
    }

    template <class Load, class Shared>
    static TILE_DEVICE void copy_bounded(const Load& source, const Shared& target) {
        using Map = typename Load::Map;
        if (!takes_part<Map>()) return;
        if constexpr (Plan::ALIGNED) {
            // A real loop keeps this behind a branch. Straight code would be predicated, and issued in every stage.
            constexpr int HALF = Map::ACCESSES % 2 == 0 ? Map::ACCESSES / 2 : 1;
            TILE_NO_UNROLL
            for (int first = 0; first < Map::ACCESSES; first += HALF) {
                TILE_UNROLL
                for (int access = first; access < first + HALF; ++access) {
                    source.copy_async(target.template address<Map>(threadIdx.x, access), access);
                }
            }
        } else {
            target.template store<Map>(threadIdx.x, source.load());
        }
    }

    template <class Load, class Shared>
    static TILE_DEVICE void copy_part(const Load& source, const Shared& target, int part, int parts) {
        using Map = typename Load::Map;
        TILE_UNROLL
        for (int access = 0; access < Map::ACCESSES; ++access) {
            if (access * parts / Map::ACCESSES != part || !takes_part<Map>()) continue;
            source.template copy_async<true>(target.template address<Map>(threadIdx.x, access), access);
        }
    }
};

// The same with the scales of packed weights. Each stage gets the lines from that of its first group on.
template <class Plan>
struct CopierWithScales : Copier<Plan> {
    typename Plan::LoadScales scales;
    u32 group_shift;
    u64 k = 0;

    TILE_DEVICE void end_stage() {
        this->copy_bounded(scales, typename Plan::SharedScales(shared_memory() + this->stage_at + Plan::SharedA::BYTES));
        scales.advance(((k + Plan::TILE_K) >> group_shift) - (k >> group_shift), 0);
        k += Plan::TILE_K;
        Copier<Plan>::end_stage();
    }
};

// The copier of the tile at (row, column), and whether that lies wholly inside its matrices.
template <class Plan>
TILE_DEVICE auto copier_of(const typename Plan::Parameters& parameters, u32 batch, i64 row, i64 column, bool& is_whole) {
    const typename Plan::LoadB b(parameters.b.batch(batch), threadIdx.x, 0, column);
    is_whole = Plan::ALIGNED && column + Plan::TILE_N <= parameters.b.columns;
    if constexpr (Plan::HAS_WEIGHTS) {
        is_whole &= row + Plan::TILE_M <= parameters.scales.columns;
        return CopierWithScales<Plan>{{{parameters.a, threadIdx.x, 0, row * Plan::WORDS_PER_COLUMN}, b},
                                      {parameters.scales, threadIdx.x, 0, row}, parameters.group_shift};
    } else {
        is_whole &= row + Plan::TILE_M <= parameters.a.rows;
        return Copier<Plan>{{parameters.a.batch(batch), threadIdx.x, row, 0}, b};
    }
}

// A warp's sums, and the fragments of its next step. Those are fetched a step early, to hide their latency.
template <class Plan>
struct WarpMultiplier {
    static constexpr int TERMS = Plan::TERMS;

    WeightsOf<Plan> weights;
    Sums<Plan> sums{};
    WarpFragments<Plan> next{};
    u32 stage_at = 0;

    TILE_DEVICE void await_stage() const {
        wait_for_copies<Plan::STAGES - 2>();
        // This shows the oldest stage to all threads, and frees the one that all have now finished reading.
        __syncthreads();
    }

    TILE_DEVICE void fetch(int term) { next.fetch(shared_memory() + stage_at, term, weights); }

    // Multiplies one stage, and refills the one before it. Bounds cost more instructions than the copies themselves,
    // so only copies that need none are spread among the multiplies.
    template <class AnyCopier>
    TILE_DEVICE void multiply(AnyCopier& copier, bool is_inside) {
        constexpr int PARTS = TERMS > 1 ? TERMS - 1 : 1;
        if (!is_inside) copier.copy();
        TILE_UNROLL
        for (int term = 0; term < TERMS; ++term) {
            const WarpFragments<Plan> current = next;
            if (term < TERMS - 1) fetch(term + 1);
            if (term < PARTS && is_inside) copier.copy_inside(term, PARTS);
            if (term == TERMS - 1) {
                copier.end_stage();
                await_stage();
                stage_at = next_stage<Plan>(stage_at);
                fetch(0);
            }
            current.add_product_to(sums);
        }
    }
};

template <class Plan>
TILE_DEVICE void multistage_gemm(const typename Plan::Parameters& parameters) {
    const auto& outcome = parameters.outcome;
    const TileIndex tile = outcome.grid.at(blockIdx.x);
    const i64 row = static_cast<i64>(tile.row) * Plan::TILE_M, column = static_cast<i64>(tile.column) * Plan::TILE_N;
    bool is_whole;
    auto copier = copier_of<Plan>(parameters, tile.batch, row, column, is_whole);
    WarpMultiplier<Plan> multiplier{WeightsOf<Plan>(parameters)};

    follow_previous_kernel();
    TILE_NO_UNROLL
    for (int stage = 0; stage < Plan::STAGES - 1; ++stage) {
        copier.copy();
        copier.end_stage();
    }
    multiplier.await_stage();
    multiplier.fetch(0);

    Totals<Plan> totals{};
    u32 left = outcome.grid.depth;
    do {
        const u32 after = Plan::INTERVAL > 0 && left > Plan::INTERVAL ? left - Plan::INTERVAL : 0;
        TILE_NO_UNROLL
        for (; left > after; --left) multiplier.multiply(copier, is_whole && left > Plan::STAGES);
        add_to_totals<Plan>(totals, multiplier.sums);
        multiplier.sums = {};
    } while (Plan::INTERVAL > 0 && left > 0);

    // The epilogue's memory takes the place of the stages.
    wait_for_copies<0>();
    __syncthreads();
    const u32 warp = threadIdx.x / 32;
    if constexpr (Plan::WARPS_K > 1) {
        constexpr u32 OWNERS = Plan::THREADS / 32 / Plan::WARPS_K;
        leave_partial_sums<Plan>(shared_memory(), warp % OWNERS * Plan::WARPS_K + warp / OWNERS, totals,
                                 [](SharedAddress address, PartialRun<Plan> run) { store_shared(address, run); });
        __syncthreads();
        if (warp >= OWNERS) return;
        add_partial_sums<Plan>(totals, shared_memory(), warp * Plan::WARPS_K, Plan::WARPS_K);
    }
    typename Plan::Epilogue epilogue(outcome, Plan::Epilogue::site(shared_memory(), warp, tile.batch, row, column));
    TILE_UNROLL
    for (int chunk = 0; Plan::PREFETCHES_MATRICES && chunk < Plan::CHUNKS; ++chunk) epilogue.prefetch(chunk);
    epilogue.start();
    epilogue.compute_and_store(totals);
}

}  // namespace tile::detail

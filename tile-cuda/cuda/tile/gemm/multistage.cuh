// The `mma.sync` schedule: every warp copies operands a few stages ahead, and multiplies. Where M is small, warps
// also share the depth of a stage, which keeps many bytes in flight for a narrow tile.
#pragma once

#include "tile/gemm/epilogue.cuh"
#include "tile/gemm/partial_sums.cuh"

namespace tile::detail {

template <class Input, class Output>
struct MultistageParameters {
    Matrix<const Input> a;
    Matrix<const Input> b;
    Outcome<Output> outcome;
};

// Copies part `part` of `parts` of a thread's share of an operand's tile.
template <bool ALIGNED, class Load, class Shared>
TILE_DEVICE void copy_part(const Load& source, const Shared& target, u32 thread, int part, int parts) {
    using Map = typename Load::Map;
    TILE_UNROLL
    for (int access = 0; access < Map::ACCESSES; ++access) {
        if (access * parts / Map::ACCESSES != part) continue;
        if constexpr (ALIGNED) {
            source.copy_async(target.template address<Map>(thread, access), access);
        } else {
            target.template store<Map>(thread, source.load(access), access);
        }
    }
}

template <class Plan>
TILE_DEVICE void multistage_gemm(const typename Plan::Parameters& parameters) {
    using Operator = typename Plan::Operator;
    using SharedA = typename Plan::SharedA;
    using SharedB = typename Plan::SharedB;
    constexpr int STAGES = Plan::STAGES, STEPS = Plan::OPERATORS_K;
    // The last step of a stage is left free of copies, since it waits for them.
    constexpr int COPY_STEPS = STEPS > 1 ? STEPS - 1 : 1;

    const u32 thread = threadIdx.x;
    const SharedAddress shared = shared_memory();
    const TileIndex tile = parameters.outcome.grid.at(blockIdx.x);
    const i64 row = static_cast<i64>(tile.row) * Plan::TILE_M, column = static_cast<i64>(tile.column) * Plan::TILE_N;

    typename Plan::LoadA load_a(parameters.a.batch(tile.batch), thread, row, 0);
    typename Plan::LoadB load_b(parameters.b.batch(tile.batch), thread, 0, column);
    u32 write_stage = 0, read_stage = 0;
    const auto next = [](u32 at) { return at == (STAGES - 1) * Plan::STAGE_BYTES ? 0 : at + Plan::STAGE_BYTES; };

    // Past the end of K the copies fill zeros that nobody multiplies, which keeps the count of groups steady.
    const auto copy = [&](int part, int parts) {
        constexpr int COPIERS_A = Plan::LoadA::Map::THREADS, COPIERS_B = Plan::LoadB::Map::THREADS;
        if (COPIERS_A == Plan::THREADS || thread < COPIERS_A) {
            copy_part<Plan::ALIGNED>(load_a, SharedA(shared + write_stage), thread, part, parts);
        }
        if (COPIERS_B == Plan::THREADS || thread < COPIERS_B) {
            copy_part<Plan::ALIGNED>(load_b, SharedB(shared + write_stage + Plan::B_AT), thread, part, parts);
        }
        if (part == parts - 1) {
            commit_copies();
            load_a.advance(0, Plan::TILE_K);
            load_b.advance(Plan::TILE_K, 0);
            write_stage = next(write_stage);
        }
    };
    const auto await_stage = [] {
        wait_for_copies<STAGES - 2>();
        // This shows the oldest stage to all threads, and frees the one that all have now finished reading.
        __syncthreads();
    };
    const auto fetch_a = [&](int step) {
        return SharedA(shared + read_stage).template load_matrices<typename Plan::FetchA>(thread, step);
    };
    const auto fetch_b = [&](int step) {
        return SharedB(shared + read_stage + Plan::B_AT).template load_matrices<typename Plan::FetchB>(thread, step);
    };

    follow_previous_kernel();
    TILE_NO_UNROLL
    for (int stage = 0; stage < STAGES - 1; ++stage) copy(0, 1);
    await_stage();

    Vector<typename Operator::Sum, Plan::OPERATORS_M * Plan::OPERATORS_N * Operator::C_VALUES> sums{};
    auto next_a = fetch_a(0);
    auto next_b = fetch_b(0);
    TILE_NO_UNROLL
    for (u32 left = parameters.outcome.grid.depth; left > 0; --left) {
        TILE_UNROLL
        for (int step = 0; step < STEPS; ++step) {
            const auto a = next_a;
            const auto b = next_b;
            if (step < COPY_STEPS) copy(step, COPY_STEPS);
            if (step == STEPS - 1) {
                await_stage();
                read_stage = next(read_stage);
            }
            // Fragments are fetched a step early, so that this step's multiplies hide their latency.
            next_a = fetch_a((step + 1) % STEPS);
            next_b = fetch_b((step + 1) % STEPS);
            TILE_UNROLL
            for (int m = 0; m < Plan::OPERATORS_M; ++m) {
                TILE_UNROLL
                for (int across = 0; across < Plan::OPERATORS_N; ++across) {
                    // Turning round at each row's end reuses a fragment of B while it is still in the operand cache.
                    const int n = m % 2 == 0 ? across : Plan::OPERATORS_N - 1 - across;
                    Operator::issue(sums.words + (m * Plan::OPERATORS_N + n) * Operator::C_VALUES,
                                    a.words + m * Operator::A_REGISTERS, b.words + n * Operator::B_REGISTERS);
                }
            }
        }
    }

    // The epilogue's memory takes the place of the stages.
    wait_for_copies<0>();
    __syncthreads();
    const u32 warp = thread / 32;
    if constexpr (Plan::WARPS_K > 1) {
        constexpr u32 OWNERS = Plan::THREADS / 32 / Plan::WARPS_K;
        leave_partial_sums<Plan>(shared, warp % OWNERS * Plan::WARPS_K + warp / OWNERS, sums,
                                 [](SharedAddress address, PartialRun<Plan> run) { store_shared(address, run); });
        __syncthreads();
        if (warp >= OWNERS) return;
        add_partial_sums<Plan>(sums, shared, warp * Plan::WARPS_K, Plan::WARPS_K);
    }
    using Epilogue = typename Plan::Epilogue;
    Epilogue(parameters.outcome, Epilogue::site(shared, warp, tile.batch, row, column)).compute_and_store(sums);
}

}  // namespace tile::detail

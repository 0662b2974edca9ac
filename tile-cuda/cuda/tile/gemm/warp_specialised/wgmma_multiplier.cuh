// A multiplying warp of the warp-specialised schedule, where the operator is `wgmma`.
#pragma once

#include "tile/gemm/totals.cuh"
#include "tile/gemm/warp_specialised/ring.cuh"
#include "tile/gemm/weights.cuh"

#if TILE_HAS_WGMMA

namespace tile::detail {

// The descriptor of what a warpgroup's operator `index` reads from a tile.
template <class Operands, class Shared>
TILE_DEVICE u64 describe(SharedAddress tile, u32 warpgroup, int index) {
    using Element = typename Shared::Element;
    // A descriptor holds bits 4 to 17 of the address. Those above name the block within its cluster.
    const u32 start = (tile + bytes_of<Element>(Shared::unswizzled(Operands::start(warpgroup)))) % (1 << 18) / 16;
    const u32 step = bytes_of<Element>(Shared::unswizzled(Operands::delta(index))) / 16;
    return Operands::DESCRIPTOR >> 32 << 32 | (static_cast<u32>(Operands::DESCRIPTOR) + start + step);
}

// Its sums, and its side of the ring.
template <class Plan>
struct WgmmaMultiplier {
    using Operator = typename Plan::Operator;
    static constexpr int TILES = Plan::OPERATORS_M * Plan::OPERATORS_N;

    Ring<Plan> ring;
    u32 warp;
    WeightsOf<Plan> weights;
    // The dequantised steps of a block, which `wgmma` reads until it is done.
    Vector<u32, WeightsOf<Plan>::BLOCK_REGISTERS> held{};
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
};

}  // namespace tile::detail

#endif

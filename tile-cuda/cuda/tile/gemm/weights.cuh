// 4-bit weights, from a stage of shared memory to an operator's registers of A, in either schedule.
#pragma once

#include "tile/shared_tile.cuh"

namespace tile::detail {

// A schedule's parameters, whose A holds the words of the weights: the twin of the Rust side's `WithScales`.
template <class Parameters, class Scales>
struct WithScales : Parameters {
    Scales scales;
    // A group is 1 << group_shift steps of K, so a stage has whole groups or lies within one.
    u32 group_shift;
};

// A thread's words and scales for one block along K.
template <class Plan>
class WeightBlock {
    using Words = Vector<u32, Plan::FetchA::ELEMENTS_PER_ACCESS>;
    using Scales = Vector<u32, Plan::FetchScales::ELEMENTS_PER_ACCESS>;
    static constexpr int OPERATORS = Plan::OPERATORS_M, GROUPS = Plan::BLOCK_DEPTH / Plan::LEAST_GROUP;

public:
    static constexpr int STEPS = Words::LENGTH;
    // A step's registers, an operator after another.
    using Fragments = Vector<u32, OPERATORS * Plan::Operator::A_REGISTERS>;
    static constexpr int BLOCK_REGISTERS = STEPS * Fragments::LENGTH;

    TILE_DEVICE explicit WeightBlock(const typename Plan::Parameters& parameters)
        : group_shift_(parameters.group_shift) {}

    // Loads that block of the warp's stretch of a stage.
    TILE_DEVICE void load(SharedAddress stage, int block) {
        const typename Plan::SharedA words(stage);
        const typename Plan::SharedScales scales(stage + Plan::SharedA::BYTES);
        const u32 k = Plan::warp_depth(threadIdx.x / 32) + block * Plan::BLOCK_DEPTH;
        TILE_UNROLL
        for (int m = 0; m < OPERATORS; ++m) {
            words_[m] =
                load_shared<Words>(words.template address<typename Plan::FetchA>(threadIdx.x, block * OPERATORS + m));
            TILE_UNROLL
            for (int group = 0; group < GROUPS; ++group) {
                const u32 line = (k + group * Plan::LEAST_GROUP) >> group_shift_;
                scales_[group][m] = load_shared<Scales>(
                    scales.template address<typename Plan::FetchScales>(threadIdx.x, line * OPERATORS + m));
            }
        }
    }

    // Each weight less its zero point, which is exact, and then times its scale.
    TILE_DEVICE Fragments dequantise(int step) const {
        constexpr int REGISTERS = Plan::Operator::A_REGISTERS;
        Fragments fragments;
        TILE_UNROLL
        for (int index = 0; index < fragments.LENGTH; ++index) {
            const int m = index / REGISTERS, own = index % REGISTERS;
            const u32 nibbles = words_[m].get(step) >> 4 * Plan::register_nibble(own);
            const u32 biased = masked_or(nibbles, IN_BOTH_HALVES * 0xF, IN_BOTH_HALVES * Plan::BIAS);
            const u32 scale = scales_[step * GROUPS / STEPS][m].get(Plan::register_scale(own));
            fragments.set(index, offset_and_scale<SAME<typename Plan::SharedB::Element, bf16>>(biased, scale));
        }
        return fragments;
    }

private:
    static constexpr u32 IN_BOTH_HALVES = 0x10001;

    u32 group_shift_;
    Words words_[OPERATORS]{};
    Scales scales_[GROUPS][OPERATORS]{};
};

struct NoWeights {
    // An array cannot be empty.
    static constexpr int BLOCK_REGISTERS = 1;

    template <class Parameters>
    TILE_DEVICE explicit NoWeights(const Parameters&) {}
};

template <class Plan>
using WeightsOf = typename Choose<Plan::HAS_WEIGHTS, WeightBlock<Plan>, NoWeights>::Type;

}  // namespace tile::detail

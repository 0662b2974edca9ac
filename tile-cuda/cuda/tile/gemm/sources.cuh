// Operand sources: how a k-step of A or B gets from a stage to the tensor cores, in either schedule.
#pragma once

#include "tile/parts/mma.cuh"

namespace tile::detail {

// An operand that a stage holds as it is, in the `Plan::Tile` that lies `Plan::AT`. `Plan::IS_A` says which.
template <class Mma, class Plan>
struct SharedSource {
    template <class Parameters>
    TILE_DEVICE explicit SharedSource(const Parameters&) {}

    TILE_DEVICE auto step(SharedAddress stage, Thread thread, int step) const {
        const typename Plan::Tile tile(stage + Plan::AT);
        if constexpr (Plan::IS_A) return Mma::a_step(tile, thread, step);
        else return Mma::b_step(tile, thread, step);
    }
};

// 4-bit weights, which are dequantised into the registers of A a block of `BLOCK_DEPTH` at a time. It reads of `Plan`:
// - `Words` and `Scales`, each with its `Tile`, where that lies `AT`, and the map that `Read`s it;
// - the `MIN_GROUP`, the `BIAS`, and the k in a stage at which a warp starts: `warp_depth(warp)`;
// - for each register of an instruction's A, its `register_nibble` in a word and its `register_scale`.
template <class Mma, class Plan>
class PackedWeightsSource {
    using ReadWords = typename Plan::Words::Read;
    using ReadScales = typename Plan::Scales::Read;
    using Words = Vector<u32, ReadWords::ELEMENTS_PER_ACCESS>;
    using Scales = Vector<u32, ReadScales::ELEMENTS_PER_ACCESS>;
    static constexpr int TILES = Mma::TILES_M, GROUPS = Plan::BLOCK_DEPTH / Plan::MIN_GROUP;

public:
    static constexpr int STEPS_IN_BLOCK = Words::LENGTH;
    using Step = Vector<typename Mma::ElementA, Mma::A_STEP>;

    template <class Parameters>
    TILE_DEVICE explicit PackedWeightsSource(const Parameters& parameters) : group_shift_(parameters.group_shift) {}

    // Steps must come in order.
    TILE_DEVICE Step step(SharedAddress stage, Thread thread, int step) {
        if (step % STEPS_IN_BLOCK == 0) load(stage, thread, step / STEPS_IN_BLOCK);
        return dequantise(step % STEPS_IN_BLOCK);
    }

    // Loads the thread's words and scales for one block of the warp's part of a stage.
    TILE_DEVICE void load(SharedAddress stage, Thread thread, int block) {
        const typename Plan::Words::Tile words(stage + Plan::Words::AT);
        const typename Plan::Scales::Tile scales(stage + Plan::Scales::AT);
        const u32 k = Plan::warp_depth(thread.warp) + block * Plan::BLOCK_DEPTH;
        TILE_UNROLL
        for (int m = 0; m < TILES; ++m) {
            words_[m] = load_shared<Words>(words.template address<ReadWords>(thread.index, block * TILES + m));
            TILE_UNROLL
            for (int group = 0; group < GROUPS; ++group) {
                const u32 row = (k + group * Plan::MIN_GROUP) >> group_shift_;
                const SharedAddress address = scales.template address<ReadScales>(thread.index, row * TILES + m);
                scales_[group][m] = load_shared<Scales>(address);
            }
        }
    }

    // One step of that block: each weight less its zero point, which is exact, and then times its scale.
    TILE_DEVICE Step dequantise(int step) const {
        constexpr int REGISTERS = Step::WORDS / TILES;
        Step values;
        TILE_UNROLL
        for (int index = 0; index < Step::WORDS; ++index) {
            const int m = index / REGISTERS, own = index % REGISTERS;
            const u32 nibbles = words_[m].get(step) >> 4 * Plan::register_nibble(own);
            const u32 biased = masked_or(nibbles, IN_BOTH_HALVES * 0xF, IN_BOTH_HALVES * Plan::BIAS);
            const u32 scale = scales_[step * GROUPS / STEPS_IN_BLOCK][m].get(Plan::register_scale(own));
            values.words[index] = offset_and_scale<SAME<typename Mma::ElementA, bf16>>(biased, scale);
        }
        return values;
    }

private:
    static constexpr u32 IN_BOTH_HALVES = 0x10001;

    u32 group_shift_;
    Words words_[TILES]{};
    Scales scales_[GROUPS][TILES]{};
};

// A k-block's products. `Plan` has `SourceA`, `SourceB` and the number of `PRODUCTS`, each of the k-steps
// `step_of_a(product)` and `step_of_b(product)`. Those differ only for numbers that are split into high and low parts.
template <class Plan, class TiledMma>
struct KBlock : Plan {
    using Mma = TiledMma;

    // One product's operands in registers, for `mma.sync`. Loading them a product early hides the latency.
    struct Fragments {
        Vector<typename Mma::ElementA, Mma::A_STEP> a;
        Vector<typename Mma::ElementB, Mma::B_STEP> b;
        u32 salt;

        template <int WIDTH = Mma::WIDTH>
        TILE_DEVICE void add_to(typename Mma::Accumulators& accumulators) const {
            Mma::template multiply<WIDTH>(accumulators, a, b, true, salt);
        }
    };

    Thread thread;
    typename Plan::SourceA source_a;
    typename Plan::SourceB source_b;

    template <class Parameters>
    TILE_DEVICE KBlock(const Parameters& parameters, Thread thread)
        : thread(thread), source_a(parameters), source_b(parameters) {}

    TILE_DEVICE auto a(SharedAddress stage, int product) {
        return source_a.step(stage, thread, Plan::step_of_a(product));
    }

    TILE_DEVICE auto b(SharedAddress stage, int product) {
        return source_b.step(stage, thread, Plan::step_of_b(product));
    }

    TILE_DEVICE Fragments fragments(SharedAddress stage, int product) {
        return {a(stage, product), b(stage, product), stage + product + 2};
    }
};

}  // namespace tile::detail

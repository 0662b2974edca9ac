// The mainloops of a consumer. After `start` the accumulators are zero. `multiply<WIDTH>` waits for the next k-block,
// and starts to add the first `WIDTH` columns of its product. After `finish`, the accumulators can be read and no stage
// is held.
#pragma once

#include "tile/gemm/scales.cuh"
#include "tile/gemm/sources.cuh"
#include "tile/gemm/splitting.cuh"
#include "tile/parts/pipeline.cuh"
#include "tile/parts/register_tile.cuh"

#if TILE_HAS_WGMMA

namespace tile::detail {

// Calls `run<WIDTH>` of an action, with the least `WIDTH` that spans `width` columns. `Widths` has their `MIN`, `STEP`
// and `MAX`. NVRTC takes no generic lambda.
template <class Widths, int MIN = Widths::MIN, int MAX = Widths::MAX, class Action>
TILE_DEVICE void with_width([[maybe_unused]] u32 width, Action action) {
    if constexpr (constexpr int MIDDLE = MIN + (MAX - MIN) / Widths::STEP / 2 * Widths::STEP; MIN < MAX) {
        if (width <= MIDDLE) with_width<Widths, MIN, MIDDLE>(width, action);
        else with_width<Widths, MIDDLE + Widths::STEP, MAX>(width, action);
    } else {
        action.template run<MAX>();
    }
}

// What every mainloop has. `IS_GATHERED` if an operand comes by `cp.async`. They are aggregates, since an old NVRTC
// takes their inherited constructors for host code.
template <class Block, class Pipeline, class Scheduler, bool IS_GATHERED>
struct Consumer {
    using KBlock = Block;
    using Mma = typename KBlock::Mma;
    using Stage = typename Pipeline::FullStage;
    static constexpr int PRODUCTS = KBlock::PRODUCTS;
    static constexpr bool HAS_LOOP_FOR_EACH_WIDTH = true;
    static constexpr int NAMED_REGISTERS = Mma::USES_NAMED_REGISTERS ? Mma::Accumulators::LENGTH : 0;
    // How many arrivals a stage's "empty" barrier expects for each consumer warp of a block.
    static constexpr u32 ARRIVALS = Scheduler::GROUP_BLOCKS;

    KBlock k_block;
    Pipeline pipeline;
    typename Mma::Accumulators accumulators{};

    TILE_DEVICE void start() { accumulators = {}; }

    TILE_DEVICE Stage wait() {
        const Stage stage = pipeline.wait();
        // `wgmma` reads through the async proxy, which does not otherwise see what threads have copied.
        if constexpr (IS_GATHERED) fence_async_proxy();
        return stage;
    }

    // Tells every block that loads into the stage.
    TILE_DEVICE void release(const Stage& stage) const {
        stage.template release_to<Scheduler::GROUP_BLOCKS>(k_block.thread, Scheduler::first_rank());
    }
};

// `wgmma` reads both operands from the stage. From `start` to `finish`, the sums are in named registers.
template <class Base>
struct WgmmaMainloop : Base {
    typename Base::Stage in_flight{};
    bool holds_stage = false;
    bool overwrites = false;

    TILE_DEVICE void start() {
        Base::start();
        Base::Mma::Instruction::clear_named();
    }

    // Starts a new sum within a tile, so at least one more k-block must follow. Zeroing the accumulators would take
    // twice as many instructions as promoting them, so the next `wgmma` overwrites them.
    TILE_DEVICE void restart() { overwrites = true; }

    template <int WIDTH>
    TILE_DEVICE void multiply() {
        const auto stage = this->wait();
        wgmma_fence();
        TILE_UNROLL
        for (int product = 0; product < Base::PRODUCTS; ++product) {
            Base::Mma::template multiply<WIDTH>(this->accumulators, this->k_block.a(stage.address, product),
                                                this->k_block.b(stage.address, product), product > 0 || !overwrites);
        }
        wgmma_commit();
        // The k-block just issued keeps the tensor cores busy while the one before is released.
        wgmma_wait<1>();
        hold(stage);
    }

    TILE_DEVICE void hold(const typename Base::Stage& stage) {
        if (holds_stage) this->release(in_flight);
        in_flight = stage;
        holds_stage = true;
        overwrites = false;
    }

    TILE_DEVICE void finish() {
        wgmma_wait<0>();
        Base::Mma::Instruction::read_named(this->accumulators.words);
        this->release(in_flight);
        holds_stage = false;
    }
};

// A is in registers. Some of its steps are made while `wgmma` reads others. It reads of `Steps`:
// - how many `PRODUCTS` a part of a k-block has, and whether a loop for each width fits the registers: `IS_COMPACT`;
// - `make(source, stage, thread, first)` for the part from that product on, and then `of_product(product)`.
template <class Base, class Steps>
struct RegisterWgmmaMainloop : WgmmaMainloop<Base> {
    static constexpr bool HAS_LOOP_FOR_EACH_WIDTH = Steps::IS_COMPACT;
    Steps steps{};

    struct Issue {
        RegisterWgmmaMainloop& own;
        SharedAddress stage;
        int first;

        template <int WIDTH>
        TILE_DEVICE void run() const {
            wgmma_fence();
            TILE_UNROLL
            for (int product = first; product < first + Steps::PRODUCTS; ++product) {
                const auto b = own.k_block.b(stage, product);
                Base::Mma::template multiply<WIDTH>(own.accumulators, own.steps.of_product(product), b,
                                                    product > 0 || !own.overwrites);
            }
            wgmma_commit();
        }
    };

    template <int WIDTH>
    struct OneWidth {
        static constexpr int MIN = WIDTH, STEP = 1, MAX = WIDTH;
    };

    template <int WIDTH>
    TILE_DEVICE void multiply() { multiply<OneWidth<WIDTH>>(WIDTH); }

    template <class Widths>
    TILE_DEVICE void multiply(u32 width) {
        const auto stage = this->wait();
        TILE_UNROLL
        for (int first = 0; first < Base::PRODUCTS; first += Steps::PRODUCTS) {
            steps.make(this->k_block.source_a, stage.address, this->k_block.thread, first);
            with_width<Widths>(width, Issue{*this, stage.address, first});
            wgmma_wait<1>();
            if (first == 0) this->hold(stage);
        }
    }
};

// Packed weights, dequantised half a block at a time.
template <class KBlock>
struct DequantisedSteps {
    using Source = typename KBlock::SourceA;
    static constexpr int STEPS = Source::STEPS_IN_BLOCK, PRODUCTS = STEPS / 2;
    static constexpr bool IS_COMPACT = true;
    typename Source::Step steps[STEPS];

    TILE_DEVICE void make(Source& weights, SharedAddress stage, Thread thread, int first) {
        if (first == 0) weights.load(stage, thread, 0);
        const int next = first + PRODUCTS;
        TILE_UNROLL
        for (int step = first; step < next; ++step) {
            steps[step % STEPS] = weights.dequantise(step % STEPS);
            pin_registers(steps[step % STEPS]);
        }
        if (next % STEPS == 0 && next < KBlock::PRODUCTS) weights.load(stage, thread, next / STEPS);
    }

    TILE_DEVICE auto of_product(int product) const { return KBlock::Mma::a_step(steps[product % STEPS], {}, 0); }
};

// f32 that was not packed, split half a k-block at a time. A product's step of A is twice that of its numbers, plus one
// for their low parts.
template <class KBlock>
struct SplitSteps {
    using Mma = typename KBlock::Mma;
    static constexpr int STEPS = Mma::STEPS / 4, PRODUCTS = KBlock::PRODUCTS / 2;
    static constexpr bool IS_COMPACT = Mma::WIDTH <= 32;
    HighAndLow<STEPS * Mma::A_STEP> halves[2];

    TILE_DEVICE void make(const typename KBlock::SourceA& numbers, SharedAddress stage, Thread thread, int first) {
        auto& parts = halves[first / PRODUCTS];
        parts = numbers.template split<STEPS>(stage, thread, first / PRODUCTS);
        pin_registers(parts.high), pin_registers(parts.low);
    }

    TILE_DEVICE auto of_product(int product) const {
        const auto& parts = halves[product / PRODUCTS];
        const int step = KBlock::step_of_a(product);
        return Mma::a_step(step % 2 == 0 ? parts.high : parts.low, {}, step / 2 % STEPS);
    }
};

// For a promotion `INTERVAL` of a few k-steps. One instruction tile at a time sums that many apart, and adds them to
// its accumulators, times any `Scales`, while another warpgroup multiplies. That takes one tile of spare registers.
template <class Base, int INTERVAL, class Scales>
struct PromotingWgmmaMainloop : Base {
    using Mma = typename Base::Mma;
    // Threads both write and read scales, and racecheck does not see that one lane can release them for the others.
    static constexpr bool LANES_ARRIVE = !SAME<Scales, NoScales>;
    static constexpr u32 ARRIVALS = Base::ARRIVALS + (LANES_ARRIVE ? 32 : 0);

    TILE_DEVICE void release(const typename Base::Stage& stage) const {
        if constexpr (LANES_ARRIVE) barrier_arrive(stage.empty);
        Base::release(stage);
    }

    template <int WIDTH>
    TILE_DEVICE void multiply() {
        // Each tile's first `wgmma` overwrites it.
        Vector<typename Mma::Accumulator, Mma::C_VALUES> partial;
        const auto stage = this->wait();
        TILE_UNROLL
        for (int first = 0; first < Base::PRODUCTS; first += INTERVAL) {
            const int end = first + INTERVAL < Base::PRODUCTS ? first + INTERVAL : Base::PRODUCTS;
            const Scales scales = Scales::load(stage.address, this->k_block.thread, first / INTERVAL);
            TILE_UNROLL
            for (int tile = 0; tile < Mma::TILES; ++tile) {
                wgmma_fence();
                TILE_UNROLL
                for (int product = first; product < end; ++product) {
                    Mma::template multiply_tile<WIDTH>(partial.words, tile, this->k_block.a(stage.address, product),
                                                       this->k_block.b(stage.address, product), product > first);
                }
                wgmma_commit();
                wgmma_wait<0>();
                if (end == Base::PRODUCTS && tile == Mma::TILES - 1) release(stage);
                TILE_UNROLL
                for (int value = 0; value < Mma::C_VALUES * WIDTH / Mma::WIDTH; ++value) {
                    const int slot = Mma::first_slot(tile) + value;
                    pin_register(partial.words[value]);
                    this->accumulators.words[slot] += scales.times(slot, partial.words[value]);
                }
            }
        }
    }

    TILE_DEVICE void finish() {}
};

// `mma.sync`, for f64. Each product is multiplied while the next is loaded, and if it
// `CARRIES`, from one k-block into the next. That costs a product of zeros after each `start`.
template <class Base, bool CARRIES>
struct MmaSyncMainloop : Base {
    using Fragments = typename Base::KBlock::Fragments;
    Fragments loaded{};

    TILE_DEVICE void start() {
        Base::start();
        loaded = {};
    }

    template <int WIDTH>
    TILE_DEVICE void multiply() {
        const auto stage = this->wait();
        TILE_UNROLL
        for (int product = 0; product < Base::PRODUCTS; ++product) {
            const Fragments previous = loaded;
            loaded = this->k_block.fragments(stage.address, product);
            if (CARRIES || product > 0) previous.template add_to<WIDTH>(this->accumulators);
        }
        stage.finish_loads();
        this->release(stage);
        if (!CARRIES) loaded.template add_to<WIDTH>(this->accumulators);
    }

    TILE_DEVICE void finish() {
        if (CARRIES) loaded.add_to(this->accumulators);
    }
};

// At least one. A test for none in the loop of each width would take the compiler a tenth longer.
template <class Mainloop>
struct KBlocks {
    Mainloop& mainloop;
    u32 count;

    template <int WIDTH>
    TILE_DEVICE void run() {
        TILE_NO_UNROLL
        do mainloop.template multiply<WIDTH>();
        while (--count > 0);
    }
};

// The k-blocks of a tile of that `width`, from those that are `done` up to `end`. Returns how many then are.
template <class Widths, class Mainloop>
TILE_DEVICE u32 multiply_until(u32 end, Mainloop& mainloop, u32 done, u32 width) {
    u32 count = max(end, done) - done;
    if constexpr (Mainloop::HAS_LOOP_FOR_EACH_WIDTH) {
        if (count > 0) with_width<Widths>(width, KBlocks<Mainloop>{mainloop, count});
    } else {
        TILE_NO_UNROLL
        for (; count > 0; --count) mainloop.template multiply<Widths>(width);
    }
    return max(end, done);
}

}  // namespace tile::detail

#endif

// Operands of f32 or complex f32 that were not packed. Each thread splits its fragments into a high and a low
// TF32 as it multiplies, which costs less than a packed copy when a tile uses each number only a few times.
#pragma once

#include "tile/gemm/sources.cuh"
#include "tile/pack/encodings.cuh"

namespace tile::detail {

// Of N numbers.
template <int N>
struct HighAndLow {
    static_assert(N % 4 == 0, "the ends of the range are split in runs of four");

    Vector<f32, N> high;
    Vector<f32, N> low;

    // Whole warps call it.
    static TILE_DEVICE HighAndLow of(const Vector<f32, N>& numbers) {
        HighAndLow parts;
        // The sum of the magnitudes is at least the largest, and is NaN if any is.
        f32 total = 0.0f;
        u32 least = ~0u;
        TILE_UNROLL
        for (int index = 0; index < N; ++index) {
            const f32 value = numbers.get(index), high = truncated_tf32(__float_as_uint(value) + HALF_UNIT);
            parts.high.set(index, high);
            // The tensor cores drop the low bits themselves.
            parts.low.set(index, __uint_as_float(__float_as_uint(value - high) + HALF_UNIT));
            total += fabsf(value);
            least = min(least, rank(value));
        }
        const bool is_extreme = !(total < SplitTf32::OVERFLOW_START) | (least < rank(SplitTf32::LEAST));
        if (__builtin_expect(__any_sync(~0u, is_extreme), false)) parts = of_any(numbers);
        return parts;
    }

private:
    // Half of a TF32's last place.
    static constexpr u32 HALF_UNIT = 1 << 12;

    // It orders numbers by magnitude, but puts zero last.
    static TILE_DEVICE u32 rank(f32 value) { return 2 * __float_as_uint(value) - 1; }

    // Packing's own rules for the ends of the range take several times the instructions. Straight code would be
    // predicated, and issued even when skipped, so a real loop rotates the numbers past one copy of it.
    static TILE_DEVICE HighAndLow of_any(const Vector<f32, N>& numbers) {
        HighAndLow parts{numbers, {}};
        TILE_NO_UNROLL
        for (int run = 0; run < N / 4; ++run) {
            const auto both = SplitTf32::encode(parts.high.template part<4>(0));
            TILE_UNROLL
            for (int at = 0; at < N; ++at) {
                parts.high.set(at, at + 4 < N ? parts.high.get(at + 4) : both.get(at % 4));
                parts.low.set(at, at + 4 < N ? parts.low.get(at + 4) : both.get(4 + at % 4));
            }
        }
        return parts;
    }
};

// An A for `wgmma`, beside a B that was packed. The two parts of a complex number are those of two stacked rows. It
// reads of `Plan`: the `Tile` that lies `AT` in a stage, the map that `Read`s it, and whether it `CONJUGATES`.
template <class Mma, class Plan>
struct SplittingSource {
    template <class Parameters>
    TILE_DEVICE explicit SplittingSource(const Parameters&) {}

    // The `part` of a k-block's numbers that has `STEPS` k-steps.
    template <int STEPS>
    TILE_DEVICE HighAndLow<STEPS * Mma::A_STEP> split(SharedAddress stage, Thread thread, int part) const {
        const typename Plan::Tile tile(stage + Plan::AT);
        Vector<f32, STEPS * Mma::A_STEP> numbers;
        TILE_UNROLL
        for (int step = 0; step < STEPS; ++step) {
            const auto loaded = tile.template load_step<typename Plan::Read>(thread.index, part * STEPS + step);
            numbers.set_part(step, bit_cast<Vector<f32, Mma::A_STEP>>(loaded));
        }
        TILE_UNROLL
        for (int at = 1; Plan::CONJUGATES && at < numbers.LENGTH; at += 2) numbers.set(at, -numbers.get(at));
        return HighAndLow<numbers.LENGTH>::of(numbers);
    }
};

// Both operands, for `mma.sync`.
template <class Plan, class Mma>
struct SplittingKBlock : KBlock<Plan, Mma> {
    using Whole = typename KBlock<Plan, Mma>::Fragments;

    template <class Parameters>
    TILE_DEVICE SplittingKBlock(const Parameters& parameters, Thread thread) : KBlock<Plan, Mma>(parameters, thread) {}

    struct Pair {
        decltype(Whole::a) a;
        decltype(Whole::b) b;
    };
    static constexpr int COUNT = sizeof(Pair) / sizeof(f32);

    struct Fragments : Whole {
        // Low times low is too small to matter.
        TILE_DEVICE void add_to(typename Mma::Accumulators& accumulators) const {
            // Both operands share one test, since the compiler moves nothing across its branch.
            const auto parts = HighAndLow<COUNT>::of(bit_cast<Vector<f32, COUNT>>(Pair{this->a, this->b}));
            const Pair high = bit_cast<Pair>(parts.high), low = bit_cast<Pair>(parts.low);
            Mma::multiply(accumulators, low.a, high.b);
            Mma::multiply(accumulators, high.a, low.b);
            Mma::multiply(accumulators, high.a, high.b);
        }
    };

    TILE_DEVICE Fragments fragments(SharedAddress stage, int product) {
        return {KBlock<Plan, Mma>::fragments(stage, product)};
    }
};

}  // namespace tile::detail

// From the tensor cores' sums to the totals that an epilogue gets.
//
// Tensor cores truncate as they add, which shows over a long sum. So where a plan has an `INTERVAL`, the sums start
// again after so many stages, and are added to the totals with proper rounding.
#pragma once

#include "tile/vector.cuh"

namespace tile::detail {

template <class Plan>
using Sums = Vector<typename Plan::Operator::Sum,
                    Plan::PLANES * Plan::OPERATORS_M * Plan::OPERATORS_N * Plan::Operator::C_VALUES>;

// Complex totals are two planes.
template <class Plan>
using Totals = Vector<typename Plan::Operator::Sum,
                      Plan::PLANES == 3 ? Sums<Plan>::LENGTH / 3 * 2 : Sums<Plan>::LENGTH / Plan::EXPANSION>;

template <class Plan>
TILE_DEVICE void add_to_totals(Totals<Plan>& totals, const Sums<Plan>& sums) {
    [[maybe_unused]] constexpr int PLANE = Totals<Plan>::LENGTH / 2;
    if constexpr (Plan::EXPANSION > 1) {
        TILE_UNROLL
        for (int index = 0; index < PLANE; ++index) {
            const auto* re_re = sums.words + Plan::stacked_slot(index);
            totals.words[index] += re_re[0] - re_re[Plan::IMAGINARY_A + Plan::IMAGINARY_B];
            totals.words[PLANE + index] += re_re[Plan::IMAGINARY_A] + re_re[Plan::IMAGINARY_B];
        }
    } else if constexpr (Plan::PLANES == 3) {
        // These are the only sums, of the products that `each_gaussian_product` makes.
        TILE_UNROLL
        for (int index = 0; index < PLANE; ++index) {
            const f64 re_re = sums.words[index], im_im = sums.words[PLANE + index];
            totals.words[index] = re_re - im_im;
            totals.words[PLANE + index] = sums.words[2 * PLANE + index] - (re_re + im_im);
        }
    } else if constexpr (Plan::INTERVAL > 0) {
        TILE_UNROLL
        for (int index = 0; index < totals.WORDS; ++index) totals.words[index] += sums.words[index];
    } else {
        // These are the only sums.
        totals = sums;
    }
}

// The spec's function, for factors whose rows and columns were packed scaled by powers of two.
template <class Function>
struct Rescaled {
    using Result = typename Function::Result;

    template <class Inputs, class Sum, class... Values>
    static TILE_DEVICE Result apply(const Inputs& inputs, Sum sum, i32 row, i32 column, Values... values) {
        if constexpr (SAME<Sum, f32>) {
            return Function::apply(inputs, ::ldexpf(sum, row + column), values...);
        } else {
            const Sum rescaled(::ldexpf(sum.re, row + column), ::ldexpf(sum.im, row + column));
            return Function::apply(inputs, rescaled, values...);
        }
    }

    template <class Inputs>
    static TILE_DEVICE bool needs(const Inputs& inputs, int slot) {
        return slot >= Inputs::SLOTS - 2 || Function::needs(inputs, slot);
    }
};

}  // namespace tile::detail

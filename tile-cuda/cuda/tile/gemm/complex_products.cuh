// Products of `Complex<f64>` fragments, in the forms that leave the f64 pipe the least to do beside its operators.
#pragma once

#include "tile/gemm/totals.cuh"
#include "tile/real_products.cuh"

namespace tile::detail {

// A copy that the compiler cannot see through. An operator wants each operand in adjacent registers, and the compiler
// would make a plain copy anew for every operator, merge two equal ones, and negate in the pipe that the tensor cores
// share. Blocks have one dimension, so both factors are 1.
TILE_DEVICE f64 opaque_copy(f64 part, bool negate, int which = 0) {
    const u32 ones[] = {blockDim.y, blockDim.z};
    auto words = bit_cast<Vector<u32, 2>>(part);
    words.words[0] *= ones[which];
    words.words[1] = words.words[1] * ones[which] + (negate ? 1u << 31 : 0);
    return bit_cast<f64>(words);
}

template <bool CONJUGATES, class T, int LENGTH>
TILE_DEVICE Vector<T, LENGTH> conjugated(Vector<T, LENGTH> values) {
    if constexpr (CONJUGATES) {
        TILE_UNROLL
        for (int index = 0; index < LENGTH; ++index) values.words[index].im = -values.words[index].im;
    }
    return values;
}

// All four real products in one operator of twice the rows and twice the depth: [re -im; im re] times [re; im]. It
// reads and writes the two planes of the sums half as often as four operators do.
template <class Plan, class A, class B>
TILE_DEVICE void multiply_whole(Sums<Plan>& sums, const A& a, const B& b) {
    constexpr bool CONJUGATES_A = Plan::CONJUGATES_A, CONJUGATES_B = Plan::CONJUGATES_B;
    TILE_UNROLL
    for (int m = 0; m < Plan::OPERATORS_M; ++m) {
        const auto left = a.get(m);
        const f64 matrix[] = {left.re, CONJUGATES_A ? opaque_copy(left.im, true, 1) : left.im,
                              opaque_copy(left.im, CONJUGATES_A == CONJUGATES_B),
                              opaque_copy(left.re, CONJUGATES_B)};
        TILE_UNROLL
        for (int across = 0; across < Plan::OPERATORS_N; ++across) {
            const int n = m % 2 == 0 ? across : Plan::OPERATORS_N - 1 - across;
            f64* const re = sums.words + (m * Plan::OPERATORS_N + n) * Plan::Operator::C_VALUES;
            f64* const im = re + sums.LENGTH / 2;
            const f64 right[] = {b.get(n).re, b.get(n).im};
            f64 both[] = {re[0], re[1], im[0], im[1]};
            Plan::WholeOperator::issue(both, matrix, right);
            re[0] = both[0], re[1] = both[1], im[0] = both[2], im[1] = both[3];
        }
    }
}

// The values, conjugated or not, and copied if an operator takes more than one part: `COUNT` of them.
template <bool CONJUGATES, int COUNT, class T, int LENGTH>
TILE_DEVICE Vector<T, LENGTH> gathered(Vector<T, LENGTH> values) {
    if constexpr (COUNT == 1) {
        return conjugated<CONJUGATES>(values);
    } else {
        TILE_UNROLL
        for (int index = 0; index < LENGTH; ++index) {
            const T z = values.get(index);
            values.set(index, T(opaque_copy(z.re, false), opaque_copy(z.im, CONJUGATES)));
        }
        return values;
    }
}

// Calls `add(plane, parts of a, parts of b)` for the real parts, the imaginary parts, and the sums of the two.
// Additions take the pipe of the tensor cores, and this Gaussian form has the fewest. `salt` is above 1, and differs
// from call to call.
template <class Plan, class A, class B, class Add>
TILE_DEVICE void each_gaussian_product(const A& a, const B& b, u32 salt, Add add) {
    using T = typename A::Element;
    const A left = gathered<Plan::CONJUGATES_A, Plan::A_VALUES>(a);
    const B right = gathered<Plan::CONJUGATES_B, Plan::B_VALUES>(b);
    const auto re = [](T z) { return z.re; };
    const auto im = [](T z) { return z.im; };
    auto of_a = parts_of<f64>(left, im);
    auto of_b = parts_of<f64>(right, im);
    add(0, parts_of<f64>(left, re), parts_of<f64>(right, re));
    add(1, of_a, of_b);
    // Each switch from operators to additions costs as much as five of those, and the assembler would scatter them.
    // It cannot tell that this loop runs once, so it keeps them together.
    TILE_NO_UNROLL
    do {
        TILE_UNROLL
        for (int index = 0; index < A::LENGTH; ++index) of_a.words[index] += left.get(index).re;
        TILE_UNROLL
        for (int index = 0; index < B::LENGTH; ++index) of_b.words[index] += right.get(index).re;
    } while (salt == blockDim.z);
    add(2, of_a, of_b);
}

}  // namespace tile::detail

// A complex product of f64 in one operator of twice the rows and twice the depth: [re -im; im re] times [re; im].
// It reads and writes the sums half as often as four real products do.
#pragma once

#include "tile/gemm/totals.cuh"

namespace tile::detail {

// A copy that the compiler cannot see through. It would make a plain one anew for every operator, merge two equal
// ones, and negate in the pipe that the tensor cores share. The grid and the block have one dimension, so each of the
// four masks is 0.
TILE_DEVICE f64 opaque_copy(f64 part, int which, bool negate) {
    const u32 masks[] = {blockIdx.y, blockIdx.z, threadIdx.y, threadIdx.z};
    auto words = bit_cast<Vector<u32, 2>>(part);
    words.words[0] ^= masks[which];
    words.words[1] ^= masks[which] + (negate ? gridDim.z << 31 : 0);
    return bit_cast<f64>(words);
}

// Adds the product of one step's fragments, which are not yet conjugated, to the two planes of the sums.
template <class Plan, class A, class B>
TILE_DEVICE void multiply_whole(Sums<Plan>& sums, const A& a, const B& b) {
    constexpr bool CONJUGATES_A = Plan::CONJUGATES_A, CONJUGATES_B = Plan::CONJUGATES_B;
    TILE_UNROLL
    for (int m = 0; m < Plan::OPERATORS_M; ++m) {
        const auto left = a.get(m);
        const f64 matrix[] = {opaque_copy(left.re, 0, false), opaque_copy(left.im, 1, CONJUGATES_A),
                              opaque_copy(left.im, 2, CONJUGATES_A == CONJUGATES_B),
                              opaque_copy(left.re, 3, CONJUGATES_B)};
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

}  // namespace tile::detail

// A warp's product of two tiles, as a grid of `mma.sync` instructions.
#pragma once

#include "tile/fragment_iterator.cuh"
#include "tile/real_products.cuh"

namespace tile::detail {

// `Plan` is generated: the instruction, and the shapes round it.
template <class Plan, class T>
class Operator {
public:
    using Element = T;
    using Fragments = typename Plan::Fragments;
    using AccumulatorTile = typename Fragments::AccumulatorTile;
    static constexpr int M = Plan::M;
    static constexpr int N = Plan::N;
    static constexpr int K = Plan::K;
    static constexpr int THREADS = Plan::THREADS;
    static constexpr int STEPS = Plan::STEPS;

    // Adds a * b to the sums, for all steps of k or for one. Whole warps must call it together.
    template <int A_LENGTH, int B_LENGTH>
    static TILE_DEVICE void multiply(
        AccumulatorTile& sums, const Vector<T, A_LENGTH>& a, const Vector<T, B_LENGTH>& b) {
        constexpr int DEPTH = A_LENGTH / A_STEP;
        static_assert(A_LENGTH == DEPTH * A_STEP && B_LENGTH == DEPTH * B_STEP,
                      "the two fragments must be the same steps of this operator's maps of A and of B");
        TILE_UNROLL
        for (int step = 0; step < DEPTH; ++step) {
            multiply_step(sums, a.template part<A_STEP>(step), b.template part<B_STEP>(step));
        }
    }

private:
    using Part = typename Plan::Part;
    using Register = typename Choose<SAME<Part, f64>, f64, u32>::Type;
    static constexpr int A_STEP = Plan::OPERATORS_M * Plan::A_VALUES;
    static constexpr int B_STEP = Plan::OPERATORS_N * Plan::B_VALUES;

    static TILE_DEVICE void multiply_step(
        AccumulatorTile& sums, const Vector<T, A_STEP>& a, const Vector<T, B_STEP>& b) {
        each_real_product<Fragments::PLANES, Part>(
            a, b, [&](int plane, const Vector<Part, A_STEP>& a_parts, const Vector<Part, B_STEP>& b_parts) {
                issue_all(sums.words + plane * (AccumulatorTile::LENGTH / Fragments::PLANES), a_parts, b_parts);
            });
    }

    static TILE_DEVICE void issue_all(
        typename Plan::Sum* plane, const Vector<Part, A_STEP>& a, const Vector<Part, B_STEP>& b) {
        const auto a_registers = bit_cast<Vector<Register, Plan::OPERATORS_M * Plan::A_REGISTERS>>(a);
        const auto b_registers = bit_cast<Vector<Register, Plan::OPERATORS_N * Plan::B_REGISTERS>>(b);
        TILE_UNROLL
        for (int tile = 0; tile < Plan::OPERATORS_M * Plan::OPERATORS_N; ++tile) {
            Plan::issue(plane + Plan::tile_slot(tile), a_registers.words + tile % Plan::OPERATORS_M * Plan::A_REGISTERS,
                        b_registers.words + tile / Plan::OPERATORS_M * Plan::B_REGISTERS);
        }
    }
};

}  // namespace tile::detail

// What `mma.sync` multiplies, in either schedule: a warp's fragments of A and B for one term of a stage.
#pragma once

#include "tile/gemm/complex_products.cuh"
#include "tile/gemm/weights.cuh"
#include "tile/shared_tile.cuh"

namespace tile::detail {

template <class Plan>
class WarpFragments {
    using Operator = typename Plan::Operator;
    using Input = typename Plan::SharedB::Element;
    using Part = typename Plan::Part;
    static constexpr int A_LENGTH = Plan::OPERATORS_M * Plan::A_VALUES, B_LENGTH = Plan::OPERATORS_N * Plan::B_VALUES;

public:
    TILE_DEVICE void fetch(SharedAddress stage, int term, [[maybe_unused]] WeightsOf<Plan>& weights) {
        if constexpr (Plan::HAS_WEIGHTS) {
            constexpr int STEPS = WeightBlock<Plan>::STEPS;
            if (term % STEPS == 0) weights.load(stage, term / STEPS);
            a_ = bit_cast<Vector<Input, A_LENGTH>>(weights.dequantise(term % STEPS));
        } else {
            a_ = load<typename Plan::FetchA, A_LENGTH>(typename Plan::SharedA(stage), Plan::step_of_a(term));
        }
        b_ = load<typename Plan::FetchB, B_LENGTH>(typename Plan::SharedB(stage + Plan::B_AT), Plan::step_of_b(term));
        salt_ = stage + term + 2;
    }

    TILE_DEVICE void add_product_to(Sums<Plan>& sums) const {
        const auto add = [&](int plane, const Vector<Part, A_LENGTH>& a, const Vector<Part, B_LENGTH>& b) {
            issue(sums, plane, a, b);
        };
        if constexpr (Plan::MULTIPLIES_WHOLE) {
            multiply_whole<Plan>(sums, a_, b_);
        } else if constexpr (Plan::PLANES == 3) {
            each_gaussian_product<Plan>(a_, b_, salt_, add);
        } else if constexpr (Plan::PLANES == 2) {
            each_real_product<2, Part>(conjugated<Plan::CONJUGATES_A>(a_), conjugated<Plan::CONJUGATES_B>(b_), add);
        } else {
            add(0, a_, b_);
        }
    }

private:
    Vector<Input, A_LENGTH> a_;
    Vector<Input, B_LENGTH> b_;
    u32 salt_;

    template <class Fetch, int LENGTH, class Shared>
    static TILE_DEVICE Vector<Input, LENGTH> load(const Shared& tile, int step) {
        if constexpr (BITS<Input> <= 32) {
            return tile.template load_matrices<Fetch>(threadIdx.x, step);
        } else {
            Vector<Input, LENGTH> values;
            TILE_UNROLL
            for (int index = 0; index < LENGTH; ++index) {
                const SharedAddress address = tile.template address<Fetch>(threadIdx.x, step * LENGTH + index);
                values.set_part(index, load_shared<Vector<Input, 1>>(address));
            }
            return values;
        }
    }

    static TILE_DEVICE void issue(
        Sums<Plan>& sums, int plane, const Vector<Part, A_LENGTH>& a, const Vector<Part, B_LENGTH>& b) {
        using Register = typename Choose<SAME<Part, f64>, f64, u32>::Type;
        const auto a_registers = bit_cast<Vector<Register, Plan::OPERATORS_M * Operator::A_REGISTERS>>(a);
        const auto b_registers = bit_cast<Vector<Register, Plan::OPERATORS_N * Operator::B_REGISTERS>>(b);
        TILE_UNROLL
        for (int m = 0; m < Plan::OPERATORS_M; ++m) {
            TILE_UNROLL
            for (int across = 0; across < Plan::OPERATORS_N; ++across) {
                // Turning round at each row's end reuses a fragment of B while it is still in the operand cache.
                const int n = m % 2 == 0 ? across : Plan::OPERATORS_N - 1 - across;
                const int tile = (plane * Plan::OPERATORS_M + m) * Plan::OPERATORS_N + n;
                Operator::issue(sums.words + tile * Operator::C_VALUES, a_registers.words + m * Operator::A_REGISTERS,
                                b_registers.words + n * Operator::B_REGISTERS);
            }
        }
    }
};

}  // namespace tile::detail

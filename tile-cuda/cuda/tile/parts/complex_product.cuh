// A complex product as the real products that tensor cores have.
#pragma once

#include "tile/vector.cuh"

namespace tile::detail {

// The Rust side's `ComplexForm` describes these.
enum class ComplexForm { FourProducts, Fused, Gaussian, Karatsuba };

template <class Part>
TILE_DEVICE Part negated(Part part) {
    if constexpr (BITS<Part> == 16) {
        part.bits ^= 0x8000;
        return part;
    } else {
        return -part;
    }
}

// A copy that the compiler cannot see through. An instruction wants each operand in adjacent registers. The compiler
// would make a plain copy anew for every instruction, merge two equal copies, and negate in the f64 pipe, which the
// tensor cores share. Blocks have one dimension, so this multiplies by 1, and `which` picks one of two such ones.
TILE_DEVICE f64 opaque_copy(f64 part, bool negate, int which = 0) {
    const u32 ones[] = {blockDim.y, blockDim.z};
    auto words = bit_cast<Vector<u32, 2>>(part);
    words.words[0] *= ones[which];
    words.words[1] = words.words[1] * ones[which] + (negate ? 1u << 31 : 0);
    return bit_cast<f64>(words);
}

// The real and the imaginary parts of an operand's values, each in registers of their own.
template <class Part, int LENGTH>
struct Planes {
    Vector<Part, LENGTH> re;
    Vector<Part, LENGTH> im;
};

template <class Part, bool CONJUGATES, bool COPIES, class T, int LENGTH>
TILE_DEVICE Planes<Part, LENGTH> planes_of(const Vector<T, LENGTH>& values) {
    Planes<Part, LENGTH> planes{};
    TILE_UNROLL
    for (int index = 0; index < LENGTH; ++index) {
        const T z = values.get(index);
        if constexpr (COPIES) {
            planes.re.set(index, opaque_copy(z.re, false));
            planes.im.set(index, opaque_copy(z.im, CONJUGATES));
        } else {
            planes.re.set(index, z.re);
            planes.im.set(index, CONJUGATES ? negated(z.im) : z.im);
        }
    }
    return planes;
}

// Calls `add(plane, parts of a, parts of b)` for each real product that a * b adds to a plane of the accumulators.
template <class Part, int A_LENGTH, int B_LENGTH, class Add>
TILE_DEVICE void each_of_four_products(const Planes<Part, A_LENGTH>& a, const Planes<Part, B_LENGTH>& b, Add add) {
    Vector<Part, A_LENGTH> minus_im{};
    TILE_UNROLL
    for (int index = 0; index < A_LENGTH; ++index) minus_im.set(index, negated(a.im.get(index)));
    add(0, a.re, b.re);
    add(1, a.re, b.im);
    add(0, minus_im, b.im);
    add(1, a.im, b.re);
}

// The same for three products. The planes' meaning decides their operands, so there are two forms:
// - The public `Operator` must fill planes that read as (first - third) + (first + second)i. The only three products
//   that do so need three additions: re + im of one operand, and both im + re and im - re of the other.
// - A `Gemm` needs only re + im of each, which overwrites im once that is multiplied. It has no registers for a third
//   copy of B: in the public form it takes 9% longer at best, with its additions in two groups.
// For `Operator` to use the second form, every call would have to convert each accumulator to it and back, which in a
// call of one k-step costs at least as much as the fourth product.
//
// Additions share the f64 pipe with the tensor cores, where each switch between the two costs as much as five
// additions, and ptxas would scatter them. It keeps them together in a loop that it cannot prove to run once. For that,
// `salt` must be above 1, and differ from call to call in a way that it cannot see. With 0 there is no loop.
template <ComplexForm FORM, int A_LENGTH, int B_LENGTH, class Add>
TILE_DEVICE void each_of_three_products(
    const Planes<f64, A_LENGTH>& a, const Planes<f64, B_LENGTH>& b, u32 salt, Add add) {
    if constexpr (FORM == ComplexForm::Karatsuba) {
        add(0, a.re, b.re);
        add(1, a.im, b.im);
    }
    auto a_sum = a.im;
    auto b_sum = b.im, b_difference = b.im;
    TILE_NO_UNROLL
    do {
        TILE_UNROLL
        for (int index = 0; index < A_LENGTH; ++index) a_sum.words[index] += a.re.words[index];
        TILE_UNROLL
        for (int index = 0; index < B_LENGTH; ++index) {
            b_sum.words[index] += b.re.words[index];
            b_difference.words[index] -= b.re.words[index];
        }
    } while (salt == blockDim.z);
    if constexpr (FORM == ComplexForm::Karatsuba) {
        add(2, a_sum, b_sum);
    } else {
        add(0, a_sum, b.re);
        add(1, a.re, b_difference);
        add(2, a.im, b_sum);
    }
}

}  // namespace tile::detail

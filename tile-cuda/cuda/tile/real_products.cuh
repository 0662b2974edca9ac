// A complex product as the real products that tensor cores have.
#pragma once

#include "tile/vector.cuh"

namespace tile::detail {

template <class Part, class T, int LENGTH, class Function>
TILE_DEVICE Vector<Part, LENGTH> parts_of(const Vector<T, LENGTH>& values, Function function) {
    Vector<Part, LENGTH> parts{};
    TILE_UNROLL
    for (int index = 0; index < LENGTH; ++index) parts.set(index, function(values.get(index)));
    return parts;
}

template <class Part>
TILE_DEVICE Part negated(Part part) {
    if constexpr (BITS<Part> == 16) {
        part.bits ^= 0x8000;
        return part;
    } else {
        return -part;
    }
}

// Calls `add(plane, parts of a, parts of b)` for each real product that a * b adds to a plane of the sums: one for real
// elements, four for two planes, and three for the three planes of the Gaussian form.
template <int PLANES, class Part, class T, int A_LENGTH, int B_LENGTH, class Add>
TILE_DEVICE void each_real_product(const Vector<T, A_LENGTH>& a, const Vector<T, B_LENGTH>& b, Add add) {
    if constexpr (PLANES == 1) {
        add(0, a, b);
    } else {
        const auto re = [](T z) { return z.re; };
        const auto im = [](T z) { return z.im; };
        if constexpr (PLANES == 2) {
            add(0, parts_of<Part>(a, re), parts_of<Part>(b, re));
            add(1, parts_of<Part>(a, re), parts_of<Part>(b, im));
            add(0, parts_of<Part>(a, [](T z) { return negated(z.im); }), parts_of<Part>(b, im));
            add(1, parts_of<Part>(a, im), parts_of<Part>(b, re));
        } else {
            const auto sum = [](T z) { return z.re + z.im; };
            add(0, parts_of<Part>(a, sum), parts_of<Part>(b, re));
            add(1, parts_of<Part>(a, re), parts_of<Part>(b, [](T z) { return z.im - z.re; }));
            add(2, parts_of<Part>(a, im), parts_of<Part>(b, sum));
        }
    }
}

}  // namespace tile::detail

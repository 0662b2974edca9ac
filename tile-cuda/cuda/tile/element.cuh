// The 16-bit floats, and what every element type says of itself.
#pragma once

#include "tile/ptx.cuh"

namespace tile {

struct f16 {
    u16 bits;

    f16() = default;
    TILE_DEVICE explicit f16(f32 value) : bits(static_cast<u16>(detail::pack_f16(value, 0.0f))) {}
    TILE_DEVICE explicit operator f32() const { return detail::widen_f16(bits); }
};

struct bf16 {
    u16 bits;

    bf16() = default;
    TILE_DEVICE explicit bf16(f32 value) : bits(static_cast<u16>(detail::pack_bf16(value, 0.0f))) {}
    TILE_DEVICE explicit operator f32() const { return __uint_as_float(static_cast<u32>(bits) << 16); }
};

// The bits that one element takes in memory. Types smaller than a byte specialise it.
template <class T>
inline constexpr int BITS = 8 * sizeof(T);

namespace detail {

template <class A, class B>
inline constexpr bool SAME = false;
template <class A>
inline constexpr bool SAME<A, A> = true;

template <bool CONDITION, class Then, class Else>
struct Choose {
    using Type = Then;
};
template <class Then, class Else>
struct Choose<false, Then, Else> {
    using Type = Else;
};

// The value of type `To` that has the bytes of `from`.
template <class To, class From>
TILE_DEVICE To bit_cast(const From& from) {
    static_assert(sizeof(To) == sizeof(From));
    To to;
    memcpy(&to, &from, sizeof(To));
    return to;
}

}  // namespace detail
}  // namespace tile

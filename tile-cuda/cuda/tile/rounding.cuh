// Conversions between numbers. The twins are in tile-core's `functions`.
#pragma once

#include "tile/element.cuh"

namespace tile {

template <class T>
struct Complex;

}  // namespace tile

namespace tile::detail {

template <class T>
inline constexpr bool IS_FP8 = SAME<T, e4m3> || SAME<T, e5m2>;
template <class T>
inline constexpr bool IS_SHORT_FLOAT = SAME<T, f16> || SAME<T, bf16> || IS_FP8<T>;
template <class T>
inline constexpr bool IS_FLOAT = SAME<T, f32> || SAME<T, f64>;
template <class T>
inline constexpr bool IS_SIGNED = SAME<T, i8> || SAME<T, i16> || SAME<T, i32> || SAME<T, i64>;
template <class T>
inline constexpr bool IS_INTEGER = IS_SIGNED<T> || SAME<T, u8> || SAME<T, u16> || SAME<T, u32> || SAME<T, u64>;
template <class T>
inline constexpr bool IS_REAL = IS_SHORT_FLOAT<T> || IS_FLOAT<T> || IS_INTEGER<T> || BITS<T> < 8;
template <class T>
inline constexpr bool IS_COMPLEX = false;
template <class T>
inline constexpr bool IS_COMPLEX<Complex<T>> = true;

// The range of an integer type.
template <class T>
inline constexpr T GREATEST = static_cast<T>(~0ull >> (64 - BITS<T> + IS_SIGNED<T>));
template <class T>
inline constexpr T LEAST = static_cast<T>(~GREATEST<T>);

template <class T>
struct Widening : Choose<IS_SHORT_FLOAT<T>, f32, typename Choose<(BITS<T> < 32), i32, T>::Type> {};
template <class T>
struct Widening<Complex<T>> {
    using Type = Complex<typename Widening<T>::Type>;
};

// The type that an element has once an epilogue has loaded it.
template <class T>
using Widened = typename Widening<T>::Type;

template <class T>
TILE_DEVICE Widened<T> widen(T value) {
    return static_cast<Widened<T>>(value);
}

// The value of the integer type `To` that is nearest to an integer.
template <class To, class From>
TILE_DEVICE To saturate(From value) {
    if constexpr (static_cast<i64>(LEAST<From>) < static_cast<i64>(LEAST<To>)) {
        value = value < static_cast<From>(LEAST<To>) ? static_cast<From>(LEAST<To>) : value;
    }
    if constexpr (static_cast<u64>(GREATEST<From>) > static_cast<u64>(GREATEST<To>)) {
        value = value > static_cast<From>(GREATEST<To>) ? static_cast<From>(GREATEST<To>) : value;
    }
    return static_cast<To>(value);
}

// Rust's `as`. From a float to an integer it rounds towards zero, saturates, and makes 0 of NaN.
template <class To, class From>
TILE_DEVICE To cast(From value) {
    if constexpr (!IS_FLOAT<From> || !IS_INTEGER<To>) {
        return static_cast<To>(value);
    } else if constexpr (SAME<From, f32> && SAME<Widened<To>, i32>) {
        return saturate<To>(__float2int_rz(value));
    } else {
        if (value != value) return 0;
        if (value <= static_cast<From>(LEAST<To>)) return LEAST<To>;
        return value >= static_cast<From>(GREATEST<To>) ? GREATEST<To> : static_cast<To>(value);
    }
}

// `value` if an f32 holds it, or else the neighbour whose last bit is set. That one is no tie for a shorter float, so
// rounding it again gives what rounding `value` once would.
template <class From>
TILE_DEVICE f32 odd_near(From value) {
    if constexpr (IS_INTEGER<From>) {
        const bool is_negative = IS_SIGNED<From> && static_cast<i64>(value) < 0;
        const u64 magnitude = is_negative ? 0 - static_cast<u64>(value) : static_cast<u64>(value);
        const int dropped = 64 - __clzll(static_cast<i64>(magnitude >> 24));
        const u64 kept = magnitude >> dropped;
        const f32 odd = static_cast<f32>((kept | (kept << dropped != magnitude)) << dropped);
        return is_negative ? -odd : odd;
    } else {
        const f32 nearest = static_cast<f32>(value);
        if (SAME<From, f32> || !isfinite(nearest) || nearest == value) return nearest;
        const u32 towards_zero = __float_as_uint(nearest) - (::fabs(nearest) > ::fabs(value));
        return __uint_as_float(towards_zero | 1);
    }
}

// The value of type `To` that is nearest, ties to even. An integer saturates, and is 0 for NaN.
template <class To, class From>
TILE_DEVICE To nearest(From value) {
    if constexpr (SAME<To, From>) {
        return value;
    } else if constexpr (!SAME<From, Widened<From>>) {
        return nearest<To>(widen(value));
    } else if constexpr (IS_COMPLEX<To> && !IS_COMPLEX<From>) {
        return To(nearest<decltype(To::re)>(value));
    } else if constexpr (SAME<To, Complex<f16>> && SAME<From, Complex<f32>>) {
        return bit_cast<To>(pack_f16(value.re, value.im));
    } else if constexpr (SAME<To, Complex<bf16>> && SAME<From, Complex<f32>>) {
        return bit_cast<To>(pack_bf16(value.re, value.im));
    } else if constexpr (IS_COMPLEX<To>) {
        return To(nearest<decltype(To::re)>(value.re), nearest<decltype(To::im)>(value.im));
    } else if constexpr (BITS<To> < 8) {
        return To::saturating(nearest<i32>(value));
    } else if constexpr (IS_SHORT_FLOAT<To>) {
        return To(odd_near(value));
    } else if constexpr (IS_FLOAT<To>) {
        return static_cast<To>(value);
    } else if constexpr (IS_INTEGER<From>) {
        return saturate<To>(value);
    } else if constexpr (SAME<From, f32> && SAME<Widened<To>, i32>) {
        return saturate<To>(__float2int_rn(value));
    } else {
        return cast<To>(::rint(value));
    }
}

}  // namespace tile::detail

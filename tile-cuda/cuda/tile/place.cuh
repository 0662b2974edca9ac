// The two ways to name an element of a tile.
#pragma once

#include "tile/element.cuh"

namespace tile {

// How far along a line of memory, and which line.
struct Place {
    u32 contiguous;
    u32 strided;
};

struct Coordinate {
    u32 row;
    u32 column;
};

namespace detail {

// The bytes of `count` elements, which fill whole bytes.
template <class T, class Count>
TILE_DEVICE Count bytes_of(Count count) {
    if constexpr (BITS<T> < 8) {
        return count / (8 / BITS<T>);
    } else {
        return count * (BITS<T> / 8);
    }
}

}  // namespace detail
}  // namespace tile

// A matrix in global memory, as a launch passes it.
#pragma once

#include "tile/element.cuh"

namespace tile {

// The fields of the Rust side's `RawMatrix`. `T` is const in a matrix that is only read.
template <class T>
struct Matrix {
    T* data;
    i64 rows;
    i64 columns;
    // Elements from one line to the next.
    i64 stride;
};

}  // namespace tile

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
    i64 batches;
    // Elements from one batch to the next, which make whole bytes. It is 0 if there is one batch.
    i64 batch_stride;

    // One batch alone. A matrix of one batch gives that batch for every index, and so is shared by them all.
    TILE_DEVICE Matrix batch(i64 index) const {
        constexpr int PER_STORAGE = 8 * sizeof(T) / BITS<T>;
        return {data + index * (batch_stride / PER_STORAGE), rows, columns, stride, 1, 0};
    }
};

namespace detail {

// An argument of a user's kernel, whose type says how it lies so that a tile iterator can refuse another order.
template <class T, bool LINES_ARE_ROWS, int INTERLEAVE>
struct OrderedMatrix : Matrix<T> {
    TILE_DEVICE OrderedMatrix batch(i64 index) const { return {Matrix<T>::batch(index)}; }
};

template <class Memory, bool LINES_ARE_ROWS, int INTERLEAVE>
inline constexpr bool MAY_LIE_AS = true;
template <class T, bool OWN_ROWS, int OWN_INTERLEAVE, bool LINES_ARE_ROWS, int INTERLEAVE>
inline constexpr bool MAY_LIE_AS<OrderedMatrix<T, OWN_ROWS, OWN_INTERLEAVE>, LINES_ARE_ROWS, INTERLEAVE> =
    OWN_ROWS == LINES_ARE_ROWS && OWN_INTERLEAVE == INTERLEAVE;

}  // namespace detail
}  // namespace tile

// A factor as the `mma.sync` schedule is given it, and the window through which it reads one that is interleaved.
#pragma once

#include "tile/window.cuh"

namespace tile::detail {

// The twin of the Rust side's `Factor`. Interleaved along K, a matrix is lines along K that are cut into groups: its
// `stride` is then one group, and `gap` more elements follow each. With plain lines there is no gap.
template <class T>
struct Factor : Matrix<const T> {
    i64 gap;

    TILE_DEVICE Factor batch(i64 index) const { return {Matrix<const T>::batch(index), gap}; }
};

// For aligned accesses within a group, in a tile of whole groups. `Map` steps along a line by multiples of a power of
// two that is beyond every thread's start, so the groups that the two pass add up.
template <class Map, class T, bool LINES_ARE_ROWS, int GROUP>
class GappedWindow : public LineWindow<Map, T, LINES_ARE_ROWS, true> {
    using Lines = LineWindow<Map, T, LINES_ARE_ROWS, true>;

public:
    TILE_DEVICE GappedWindow(const Factor<T>& factor, Place start)
        : Lines(factor, start), gap_bytes_(bytes_of<T>(factor.gap)), skipped_(gaps(start.contiguous)) {}

    TILE_DEVICE void advance(i64 rows, i64 columns) {
        Lines::advance(rows, columns);
        skipped_ += gaps(LINES_ARE_ROWS ? columns : rows);
    }

    TILE_DEVICE u8* address(int access) const {
        return Lines::address(access) + (skipped_ + gaps(Map::delta(access).contiguous));
    }

private:
    i64 gap_bytes_;
    i64 skipped_;

    TILE_DEVICE i64 gaps(i64 elements) const { return elements / GROUP * gap_bytes_; }
};

}  // namespace tile::detail

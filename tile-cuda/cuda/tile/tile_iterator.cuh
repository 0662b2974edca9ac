// One thread's share of a tile of a matrix in global memory.
#pragma once

#include "tile/matrix.cuh"
#include "tile/place.cuh"
#include "tile/vector.cuh"

namespace tile {

// Elements outside the matrix load as zero and are not stored. Any alignment works; aligned lines go in vectors.
template <class ThreadMap, class T, bool LINES_ARE_ROWS>
class TileIterator {
public:
    using Map = ThreadMap;
    using Element = T;
    using Access = Vector<T, Map::ELEMENTS_PER_ACCESS>;
    using Fragment = Vector<T, Map::ACCESSES * Map::ELEMENTS_PER_ACCESS>;

    // At the tile whose first element is (row, column).
    template <class Stored>
    TILE_DEVICE TileIterator(const Matrix<Stored>& matrix, u32 thread, i64 row = 0, i64 column = 0)
        : pointer_(reinterpret_cast<u8*>(const_cast<T*>(matrix.data))),
          stride_bytes_(detail::bytes_of<T>(matrix.stride)),
          length_left_(LINES_ARE_ROWS ? matrix.columns : matrix.rows),
          lines_left_(LINES_ARE_ROWS ? matrix.rows : matrix.columns) {
        const Place start = Map::start(thread);
        move(start.contiguous, start.strided);
        advance(row, column);
    }

    TILE_DEVICE void advance(i64 rows, i64 columns) {
        move(LINES_ARE_ROWS ? columns : rows, LINES_ARE_ROWS ? rows : columns);
    }

    TILE_DEVICE Access load(int access) const {
        const int inside = elements_inside(access);
        if (inside == Access::LENGTH && is_aligned()) return detail::load_global<Access>(address(access));
        Access values{};
        TILE_UNROLL
        for (int index = 0; index < Access::LENGTH; ++index) {
            if (index < inside) values.set(index, detail::load_global<T>(address(access) + index * sizeof(T)));
        }
        return values;
    }

    TILE_DEVICE Fragment load() const {
        Fragment fragment{};
        TILE_UNROLL
        for (int access = 0; access < Map::ACCESSES; ++access) fragment.set_part(access, load(access));
        return fragment;
    }

    TILE_DEVICE void store(const Fragment& fragment) const {
        // One test covers the common case, since the last access reaches furthest along both sides.
        if (is_aligned() && elements_inside(Map::ACCESSES - 1) == Access::LENGTH) {
            TILE_UNROLL
            for (int access = 0; access < Map::ACCESSES; ++access) {
                detail::store_global(address(access), fragment.template part<Access::LENGTH>(access));
            }
            return;
        }
        TILE_UNROLL
        for (int access = 0; access < Map::ACCESSES; ++access) {
            const Access values = fragment.template part<Access::LENGTH>(access);
            const int inside = elements_inside(access);
            if (inside == Access::LENGTH && is_aligned()) {
                detail::store_global(address(access), values);
            } else if (inside > 0) {
                TILE_UNROLL
                for (int index = 0; index < Access::LENGTH; ++index) {
                    if (index < inside) detail::store_global(address(access) + index * sizeof(T), values.get(index));
                }
            }
        }
    }

    // Starts copying an access to shared memory. Unlike the rest, this needs lines that are aligned to an access.
    TILE_DEVICE void copy_async(detail::SharedAddress destination, int access) const {
        detail::copy_async<Access::BYTES>(destination, address(access), detail::bytes_of<T>(elements_inside(access)));
    }

private:
    u8* pointer_;
    i64 stride_bytes_;
    i64 length_left_;
    i64 lines_left_;

    TILE_DEVICE void move(i64 contiguous, i64 strided) {
        pointer_ += detail::bytes_of<T>(contiguous) + strided * stride_bytes_;
        length_left_ -= contiguous;
        lines_left_ -= strided;
    }

    TILE_DEVICE bool is_aligned() const {
        return (reinterpret_cast<u64>(pointer_) | static_cast<u64>(stride_bytes_)) % alignof(Access) == 0;
    }

    TILE_DEVICE u8* address(int access) const {
        const Place delta = Map::delta(access);
        return pointer_ + delta.strided * stride_bytes_ + detail::bytes_of<T>(delta.contiguous);
    }

    // Narrowing once to the tile keeps the test of each access in 32 bits.
    static TILE_DEVICE int clamp(i64 value, int most) {
        return value < 0 ? 0 : value < most ? static_cast<int>(value) : most;
    }

    TILE_DEVICE int elements_inside(int access) const {
        const Place delta = Map::delta(access);
        const int along = clamp(length_left_, Map::CONTIGUOUS) - static_cast<int>(delta.contiguous);
        const bool line_exists = static_cast<int>(delta.strided) < clamp(lines_left_, Map::STRIDED);
        return line_exists ? min(max(along, 0), Access::LENGTH) : 0;
    }
};

}  // namespace tile

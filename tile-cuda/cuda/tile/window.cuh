// Where a tile iterator's accesses lie in memory, and how much of each is inside the extent.
//
// An access is *whole* if one aligned vector moves it. Any other goes element by element.
#pragma once

#include "tile/matrix.cuh"
#include "tile/place.cuh"
#include "tile/subbyte.cuh"
#include "tile/tensor.cuh"

namespace tile::detail {

// For plain lines of whole bytes, where a thread needs one pointer. `FORWARD` promises that the tile never starts
// before the matrix, which saves a test of each access.
template <class Map, class T, bool LINES_ARE_ROWS, bool FORWARD>
class LineWindow {
    using Access = Vector<T, Map::ELEMENTS_PER_ACCESS>;

public:
    template <class Memory>
    static constexpr bool FITS = MAY_LIE_AS<Memory, LINES_ARE_ROWS, 1>;

    template <class Stored>
    TILE_DEVICE LineWindow(const Matrix<Stored>& matrix, Place start)
        : pointer_(reinterpret_cast<u8*>(const_cast<T*>(matrix.data))),
          stride_bytes_(bytes_of<T>(matrix.stride)),
          length_left_(LINES_ARE_ROWS ? matrix.columns : matrix.rows),
          lines_left_(LINES_ARE_ROWS ? matrix.rows : matrix.columns) {
        move(start.contiguous, start.strided);
    }

    TILE_DEVICE void advance(i64 rows, i64 columns) {
        move(LINES_ARE_ROWS ? columns : rows, LINES_ARE_ROWS ? rows : columns);
    }

    TILE_DEVICE bool is_whole(int access) const {
        return elements_before(access) == 0 && end_inside(access) == Access::LENGTH && is_aligned();
    }

    // Whether one test shows that every access is whole: the first reaches least far along both sides, and the last
    // furthest.
    TILE_DEVICE bool is_all_whole() const {
        return is_aligned() && elements_before(0) == 0 && end_inside(Map::ACCESSES - 1) == Access::LENGTH;
    }

    TILE_DEVICE u8* address(int access) const {
        const Place delta = Map::delta(access);
        return pointer_ + delta.strided * stride_bytes_ + bytes_of<T>(delta.contiguous);
    }

    TILE_DEVICE u8* address_if_all_whole(int access) const { return address(access); }

    TILE_DEVICE Access load_elements(int access) const {
        const int first = elements_before(access), end = end_inside(access);
        Access values{};
        TILE_UNROLL
        for (int index = 0; index < Access::LENGTH; ++index) {
            if (first <= index && index < end) values.set(index, load_global<T>(address(access) + index * sizeof(T)));
        }
        return values;
    }

    TILE_DEVICE void store_elements(int access, const Access& values) const {
        const int first = elements_before(access), end = end_inside(access);
        if (end <= first) return;
        TILE_UNROLL
        for (int index = 0; index < Access::LENGTH; ++index) {
            if (first <= index && index < end) store_global(address(access) + index * sizeof(T), values.get(index));
        }
    }

    // Whether an access's first element comes before the matrix's far edges.
    TILE_DEVICE bool starts_inside(int access) const {
        const Place delta = Map::delta(access);
        return (static_cast<int>(delta.contiguous) < clamp(length_left_, Map::CONTIGUOUS)) &
               (static_cast<int>(delta.strided) < clamp(lines_left_, Map::STRIDED));
    }

    // How many of an access's elements come before the matrix's far edges.
    TILE_DEVICE int end_inside(int access) const {
        const Place delta = Map::delta(access);
        const int along = clamp(length_left_, Map::CONTIGUOUS) - static_cast<int>(delta.contiguous);
        const bool line_exists = static_cast<int>(delta.strided) < clamp(lines_left_, Map::STRIDED);
        return line_exists ? min(max(along, 0), Access::LENGTH) : 0;
    }

private:
    u8* pointer_;
    i64 stride_bytes_;
    i64 length_left_;
    i64 lines_left_;
    i64 length_before_ = 0;
    i64 lines_before_ = 0;

    TILE_DEVICE void move(i64 contiguous, i64 strided) {
        pointer_ += bytes_of<T>(contiguous) + strided * stride_bytes_;
        length_left_ -= contiguous;
        lines_left_ -= strided;
        if constexpr (!FORWARD) {
            length_before_ -= contiguous;
            lines_before_ -= strided;
        }
    }

    TILE_DEVICE bool is_aligned() const {
        return (reinterpret_cast<u64>(pointer_) | static_cast<u64>(stride_bytes_)) % alignof(Access) == 0;
    }

    // Narrowing once to the tile keeps the test of each access in 32 bits.
    static TILE_DEVICE int clamp(i64 value, int most) {
        return value < 0 ? 0 : value < most ? static_cast<int>(value) : most;
    }

    // How many of an access's elements come before the matrix's near edges.
    TILE_DEVICE int elements_before(int access) const {
        if constexpr (FORWARD) {
            return 0;
        } else {
            const Place delta = Map::delta(access);
            const int along = clamp(length_before_, Map::CONTIGUOUS) - static_cast<int>(delta.contiguous);
            const bool line_exists = static_cast<int>(delta.strided) >= clamp(lines_before_, Map::STRIDED);
            return line_exists ? max(along, 0) : Access::LENGTH;
        }
    }
};

// For lines that interleave K rows or columns, and for elements smaller than a byte. A tile may start inside a group
// or a byte, so each access is placed from its coordinates.
template <class Map, class T, bool LINES_ARE_ROWS, int K, bool IS_TENSOR>
class GroupWindow {
    using Access = Vector<T, Map::ELEMENTS_PER_ACCESS>;

public:
    template <class Memory>
    static constexpr bool FITS = MAY_LIE_AS<Memory, LINES_ARE_ROWS, K>;

    template <class Stored>
    TILE_DEVICE GroupWindow(const Matrix<Stored>& matrix, Place start)
        : data_(const_cast<T*>(matrix.data)), extent_(orient(matrix.rows, matrix.columns)), stride_(matrix.stride),
          start_(start) {
        static_assert(!IS_TENSOR && sizeof(Stored), "this iterator walks a TensorNCxHWx, not a Matrix");
    }

    template <class Stored>
    TILE_DEVICE GroupWindow(const TensorNCxHWx<Stored, K>& tensor, Place start)
        : data_(const_cast<T*>(tensor.data)), extent_{tensor.images * tensor.height * tensor.width, tensor.channels},
          stride_(tensor.group_stride), start_(start), height_(tensor.height), width_(tensor.width),
          row_stride_(tensor.row_stride), image_stride_(tensor.image_stride) {
        static_assert(IS_TENSOR && sizeof(Stored), "this iterator walks a Matrix, not a TensorNCxHWx");
    }

    TILE_DEVICE void advance(i64 rows, i64 columns) {
        origin_.along += orient(rows, columns).along;
        origin_.across += orient(rows, columns).across;
    }

    TILE_DEVICE bool is_whole(int access) const {
        const Spot first = spot(access, 0), last = spot(access, Access::LENGTH - 1);
        if (!contains(first) || !contains(last)) return false;
        if constexpr (K % Access::LENGTH == 0) {
            if (first.across % K + Access::LENGTH > K) return false;
        } else {
            // It runs from one row or column of a group into the next, so the group must be in phase and complete.
            if (IS_TENSOR || origin_.across % K != 0 || first.across / K >= extent_.across / K) return false;
        }
        return is_aligned(first);
    }

    // With the tile in phase with the groups, and the thread's last group complete, the lines are as good as plain.
    TILE_DEVICE bool is_all_whole() const {
        const Spot first = spot(0, 0), last = spot(Map::ACCESSES - 1, Access::LENGTH - 1);
        if (IS_TENSOR || origin_.across % K != 0 || !contains(first) || !contains(last)) return false;
        if (last.across / K >= extent_.across / K) return false;
        return is_aligned(first) && stride_ * BITS<T> % (8 * alignof(Access)) == 0;
    }

    TILE_DEVICE u8* address_if_all_whole(int access) const {
        const Place delta = Map::delta(access);
        return address(0) + delta.strided * bytes_of<T>(stride_) + bytes_of<T>(delta.contiguous);
    }

    TILE_DEVICE u8* address(int access) const {
        return reinterpret_cast<u8*>(data_) + bytes_of<T>(offset(spot(access, 0)));
    }

    TILE_DEVICE bool starts_inside(int access) const {
        const Spot first = spot(access, 0);
        return (first.along < extent_.along) & (first.across < extent_.across);
    }

    // Unrolled, these loops would be most of a kernel's code.
    TILE_DEVICE Access load_elements(int access) const {
        Access values{};
        TILE_NO_UNROLL
        for (int index = 0; index < Access::LENGTH && spot(access, index).along < extent_.along; ++index) {
            const Spot at = spot(access, index);
            if (!contains(at)) continue;
            if constexpr (BITS<T> < 8) {
                values.set(index, SubbyteReference<const T>(data_, offset(at)).get());
            } else {
                values.set(index, load_global<T>(data_ + offset(at)));
            }
        }
        return values;
    }

    TILE_DEVICE void store_elements(int access, Access values) const {
        TILE_NO_UNROLL
        for (int index = 0; index < Access::LENGTH && spot(access, index).along < extent_.along; ++index) {
            const Spot at = spot(access, index);
            if (!contains(at)) continue;
            if constexpr (BITS<T> < 8) {
                SubbyteReference<T>(data_, offset(at)).set(values.get(index));
            } else {
                store_global(data_ + offset(at), values.get(index));
            }
        }
    }

private:
    // A row and a column, as the one that a line follows and the one that it groups.
    struct Spot {
        i64 along;
        i64 across;
    };

    T* data_;
    Spot extent_;
    i64 stride_;
    Place start_;
    Spot origin_ = {};
    u64 height_ = 0;
    u64 width_ = 0;
    u64 row_stride_ = 0;
    u64 image_stride_ = 0;

    static TILE_DEVICE Spot orient(i64 row, i64 column) {
        return LINES_ARE_ROWS ? Spot{column, row} : Spot{row, column};
    }

    TILE_DEVICE Spot spot(int access, int index) const {
        const Place delta = Map::delta(access);
        const u32 contiguous = start_.contiguous + delta.contiguous + index, strided = start_.strided + delta.strided;
        return {origin_.along + contiguous / K, origin_.across + (strided * K + contiguous % K)};
    }

    TILE_DEVICE bool contains(Spot at) const {
        return 0 <= at.along && at.along < extent_.along && 0 <= at.across && at.across < extent_.across;
    }

    TILE_DEVICE bool is_aligned(Spot at) const {
        return (8 * reinterpret_cast<u64>(data_) + offset(at) * BITS<T>) % (8 * alignof(Access)) == 0;
    }

    // Of a spot that the extent contains.
    TILE_DEVICE u64 offset(Spot at) const {
        const u64 along = at.along, across = at.across, in_group = across / K * stride_ + across % K;
        if constexpr (IS_TENSOR) {
            const u64 row = along / width_;
            return row / height_ * image_stride_ + row % height_ * row_stride_ + along % width_ * K + in_group;
        } else {
            return along * K + in_group;
        }
    }
};

}  // namespace tile::detail

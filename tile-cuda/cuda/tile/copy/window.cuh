// Where the accesses of a tiled copy lie.
#pragma once

#include "tile/matrix.cuh"
#include "tile/place.cuh"
#include "tile/subbyte.cuh"

namespace tile::detail {

// A tile iterator's window, for a tile of whole groups of K that is moved once, to a multiple of its size. An access
// is then a fixed step from the thread's first. A map whose accesses are wider than an element and a byte may store
// only where `is_regular`.
template <class Map, class T, bool LINES_ARE_ROWS, int K>
class CopyWindow {
    using Access = Vector<T, Map::ELEMENTS_PER_ACCESS>;

public:
    template <class Memory>
    static constexpr bool FITS = MAY_LIE_AS<Memory, LINES_ARE_ROWS, K>;

    template <class Stored>
    TILE_DEVICE CopyWindow(const Matrix<Stored>& matrix, Place start)
        : data_(reinterpret_cast<u8*>(const_cast<T*>(matrix.data))), stride_(matrix.stride), start_(start),
          along_(LINES_ARE_ROWS ? matrix.columns : matrix.rows),
          across_(LINES_ARE_ROWS ? matrix.rows : matrix.columns) {}

    TILE_DEVICE void advance(u64 rows, u64 columns) {
        const u64 along = LINES_ARE_ROWS ? columns : rows, across = LINES_ARE_ROWS ? rows : columns;
        origin_ = across / K * stride_ + along * K;
        const u64 first = origin_ + start_.strided * stride_ + start_.contiguous;
        pointer_ = data_ + bytes_of<T>(first);
        skipped_ = first % (8 * sizeof(T) / BITS<T>);
        along_inside_ = along_ - along < ALONG ? static_cast<u32>(along_ - along) : ALONG;
        across_inside_ = across_ - across < ACROSS ? static_cast<u32>(across_ - across) : ACROSS;
    }

    // The byte that an access starts in.
    TILE_DEVICE u8* address(int access) const {
        return pointer_ + bytes_of<T>(line(access)) + bytes_of<T>(Map::delta(access).contiguous);
    }

    // The lowest and the highest address of any thread's access that starts inside the matrix.
    TILE_DEVICE const u8* first_start() const { return data_ + bytes_of<T>(origin_); }
    TILE_DEVICE const u8* last_start() const {
        const u32 contiguous = (along_inside_ * K - 1) / Access::LENGTH * Access::LENGTH;
        return data_ + bytes_of<T>(origin_ + (across_inside_ - 1) / K * stride_ + contiguous);
    }

    // How far an access starts into an aligned unit of `bits`, which is no larger than the access.
    TILE_DEVICE u32 bits_before(int access, u32 bits) const {
        return static_cast<u32>(8 * reinterpret_cast<u64>(pointer_) + line(access) * BITS<T>) % bits;
    }

    TILE_DEVICE bool contains(int access, int index) const {
        const Place delta = Map::delta(access);
        const u32 contiguous = start_.contiguous + delta.contiguous + index, strided = start_.strided + delta.strided;
        return contiguous / K < along_inside_ && strided * K + contiguous % K < across_inside_;
    }

    TILE_DEVICE bool is_aligned() const {
        return reinterpret_cast<u64>(data_) % Access::BYTES == 0 && stride_ % Access::LENGTH == 0;
    }

    // Whether each access of every thread is aligned, and either all inside the matrix or all outside.
    TILE_DEVICE bool is_regular() const {
        constexpr int IN_GROUP = K < Access::LENGTH ? K : Access::LENGTH;
        return is_aligned() && across_inside_ % IN_GROUP == 0 && along_inside_ % (Access::LENGTH / IN_GROUP) == 0;
    }

    TILE_DEVICE bool is_whole(int access) const {
        return contains(access, Access::LENGTH - 1) && (!SPLITS_BYTES || bits_before(access, 8) == 0);
    }

    TILE_DEVICE bool is_all_whole() const {
        return along_inside_ == ALONG && across_inside_ == ACROSS && (!SPLITS_BYTES || is_aligned());
    }

    TILE_DEVICE u8* address_if_all_whole(int access) const { return address(access); }

    TILE_DEVICE void store_elements(int access, const Access& values) const {
        if constexpr (SPLITS_BYTES) {
            u32 inside = 0;
            TILE_UNROLL
            for (int index = 0; index < Access::LENGTH; ++index) inside += contains(access, index);
            const u32 shift = bits_before(access, 8);
            store_unaligned_bits(address(access), values.words[0] << shift, low_bits(inside * BITS<T>) << shift);
        }
    }

private:
    static constexpr u32 ALONG = Map::CONTIGUOUS / K;
    static constexpr u32 ACROSS = Map::STRIDED * K;
    static constexpr bool SPLITS_BYTES = BITS<T> < 8 && Access::BYTES == 1;

    u8* data_;
    u64 stride_;
    Place start_;
    // The matrix's rows and columns, as the one that a line follows and the one that it groups, and the tile's part.
    u64 along_;
    u64 across_;
    u32 along_inside_ = 0;
    u32 across_inside_ = 0;
    // The tile's first element, the byte that the thread's first is in, and the elements before it there.
    u64 origin_ = 0;
    u8* pointer_ = nullptr;
    u32 skipped_ = 0;

    TILE_DEVICE u64 line(int access) const { return skipped_ + Map::delta(access).strided * stride_; }
};

}  // namespace tile::detail

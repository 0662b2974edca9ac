// One thread's share of a tile of a matrix in global memory.
#pragma once

#include "tile/mask.cuh"
#include "tile/window.cuh"

namespace tile::detail {

// Elements outside the matrix, or under a cleared bit of the mask, load as zero and are not stored. Any alignment
// works; aligned accesses go in vectors.
template <class ThreadMap, class T, int TILE_ROWS, int TILE_COLUMNS, int BITS_IN_MASK, class Window>
class TileIterator {
public:
    using Map = ThreadMap;
    using Element = T;
    using Mask = tile::Mask<BITS_IN_MASK>;
    using Access = Vector<T, Map::ELEMENTS_PER_ACCESS>;
    using Fragment = Vector<T, Map::ACCESSES * Access::LENGTH>;
    using Step = Vector<T, Fragment::LENGTH / Map::STEPS>;
    static constexpr int MASK_COUNT = BITS_IN_MASK;
    static constexpr int ROWS = TILE_ROWS;
    static constexpr int COLUMNS = TILE_COLUMNS;

    // At the tile whose first element is (row, column) of a `Matrix` or a `TensorNCxHWx`.
    template <class Memory>
    TILE_DEVICE TileIterator(const Memory& memory, u32 thread, i64 row = 0, i64 column = 0)
        : window_(memory, Map::start(thread)) {
        static_assert(Window::template FITS<Memory>, "this argument's layout is not the tile iterator's");
        advance(row, column);
    }

    TILE_DEVICE void advance(i64 rows, i64 columns) { window_.advance(rows, columns); }

    TILE_DEVICE Fragment load() const { return load_from<Fragment>(0); }
    TILE_DEVICE Step load_step(int step) const { return load_from<Step>(step * (Map::ACCESSES / Map::STEPS)); }

    TILE_DEVICE void store(const Fragment& fragment) const { store_from(0, fragment); }
    TILE_DEVICE void store_step(int step, const Step& values) const {
        store_from(step * (Map::ACCESSES / Map::STEPS), values);
    }

    TILE_DEVICE Mask mask() const { return mask_; }
    TILE_DEVICE void set_mask(const Mask& mask) { mask_ = mask; }
    TILE_DEVICE void clear_mask() { mask_.clear(); }
    TILE_DEVICE void enable_mask() { mask_.enable(); }

    // ---- The rest is for the library's own schedules, and may change.

    TILE_DEVICE const Window& window() const { return window_; }

    TILE_DEVICE Access load(int access) const {
        if (!is_enabled(access)) return {};
        if (window_.is_whole(access)) return load_global<Access>(window_.address(access));
        return window_.load_elements(access);
    }

    // The next three need lines that are aligned to an access, and a tile that does not start before them. The first
    // two need each access to be whole bytes, wholly inside or wholly outside, and the tile to start a group or lie
    // within one. The last needs plain lines.

    TILE_DEVICE Access load_whole(int access) const {
        const bool exists = is_enabled(access) && window_.starts_inside(access);
        return exists ? load_global<Access>(window_.address_if_all_whole(access)) : Access{};
    }

    TILE_DEVICE void store_whole(int access, const Access& values) const {
        const bool exists = is_enabled(access) && window_.starts_inside(access);
        if (exists) store_global(window_.address_if_all_whole(access), values);
    }

    // Starts copying an access to shared memory. `INSIDE` promises that all of it is inside.
    template <bool INSIDE = false>
    TILE_DEVICE void copy_async(SharedAddress destination, int access) const {
        const int inside = !is_enabled(access) ? 0 : INSIDE ? Access::LENGTH : window_.end_inside(access);
        detail::copy_async<Access::BYTES>(destination, window_.address(access), bytes_of<T>(inside));
    }

private:
    Window window_;
    Mask mask_;

    TILE_DEVICE bool is_enabled(int access) const { return mask_.get(Map::contiguous_iteration(access)); }

    template <class Values>
    TILE_DEVICE Values load_from(int first) const {
        Values values{};
        // With no branch between them, the loads are all in flight at once.
        if (window_.is_all_whole()) {
            TILE_UNROLL
            for (int part = 0; part < Values::LENGTH / Access::LENGTH; ++part) {
                if (!is_enabled(first + part)) continue;
                values.set_part(part, load_global<Access>(window_.address_if_all_whole(first + part)));
            }
            return values;
        }
        TILE_UNROLL
        for (int part = 0; part < Values::LENGTH / Access::LENGTH; ++part) values.set_part(part, load(first + part));
        return values;
    }

    template <int N>
    TILE_DEVICE void store_from(int first, const Vector<T, N>& values) const {
        static_assert(N > 0 && !Map::REPEATS, "several threads hold each element of this operand, so it is only read");
        if (window_.is_all_whole()) {
            TILE_UNROLL
            for (int part = 0; part < N / Access::LENGTH; ++part) {
                if (!is_enabled(first + part)) continue;
                store_global(window_.address_if_all_whole(first + part), values.template part<Access::LENGTH>(part));
            }
            return;
        }
        TILE_UNROLL
        for (int part = 0; part < N / Access::LENGTH; ++part) {
            const int access = first + part;
            if (!is_enabled(access)) continue;
            if (window_.is_whole(access)) {
                store_global(window_.address(access), values.template part<Access::LENGTH>(part));
            } else {
                window_.store_elements(access, values.template part<Access::LENGTH>(part));
            }
        }
    }
};

}  // namespace tile::detail

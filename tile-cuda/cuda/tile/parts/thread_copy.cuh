// A copy by threads from global memory, through a tile iterator, to a shared tile.
#pragma once

#include "tile/parts/unaligned_read.cuh"
#include "tile/shared_tile.cuh"

namespace tile::detail {

// `THREADS` threads call it, numbered from 0, with an iterator over `ThreadMap`. What is outside loads as zero.
template <class ThreadMap, int THREADS>
class ThreadCopy {
public:
    using Map = ThreadMap;

    // Starts `cp.async`s from rows or columns that are aligned to 16 bytes.
    template <class Iterator, class Tile>
    static TILE_DEVICE void load_async(const Iterator& source, const Tile& tile, u32 thread) {
        if (is_idle<Iterator>(thread)) return;
        // A real loop keeps this behind a branch. Straight code would be predicated, and issued even when skipped.
        constexpr int HALF = Map::ACCESSES % 2 == 0 ? Map::ACCESSES / 2 : 1;
        TILE_NO_UNROLL
        for (int first = 0; first < Map::ACCESSES; first += HALF) {
            TILE_UNROLL
            for (int access = first; access < first + HALF; ++access) {
                source.copy_async(tile.template address<Map>(thread, access), access);
            }
        }
    }

    // The same for a tile that is wholly inside, and so needs no predicates. It starts one of so many `parts`.
    template <class Iterator, class Tile>
    static TILE_DEVICE void load_async_inside(
        const Iterator& source, const Tile& tile, u32 thread, int part = 0, int parts = 1) {
        if (is_idle<Iterator>(thread)) return;
        TILE_UNROLL
        for (int access = 0; access < Map::ACCESSES; ++access) {
            if (access * parts / Map::ACCESSES != part) continue;
            source.template copy_async<true>(tile.template address<Map>(thread, access), access);
        }
    }

    // Through registers, at any alignment.
    template <class Iterator, class Tile>
    static TILE_DEVICE void load(const Iterator& source, const Tile& tile, u32 thread) {
        if (!is_idle<Iterator>(thread)) tile.template store<Map>(thread, read_padded_tile(source));
    }

private:
    template <class Iterator>
    static TILE_DEVICE bool is_idle(u32 thread) {
        static_assert(SAME<typename Iterator::Map, Map>, "the tile iterator must have the copy's thread map");
        return Map::THREADS != THREADS && thread >= Map::THREADS;
    }
};

}  // namespace tile::detail

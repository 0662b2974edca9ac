// Epilogue staging: a register tile to or from a matrix in global memory.
//
// A warp's part of the tile goes in chunks, each through the warp's own staging tile in shared memory. Registers hold
// scattered pairs, and the other side of the staging tile has whole rows or columns, so global accesses are coalesced
// and no warp waits for another. An element smaller than a byte has a byte to itself except in the matrix, since its
// neighbours there may be another lane's.
#pragma once

#include "tile/functions.cuh"
#include "tile/parts/thread.cuh"
#include "tile/shared_tile.cuh"
#include "tile/tile_iterator.cuh"

namespace tile::detail {

// Where a warp's part of a tile starts in the matrix, and the shared memory that the warp has to itself.
struct WarpTile {
    SharedAddress scratch;
    u32 lane;
    u32 batch;
    i64 row;
    i64 column;
    // A tile with bounds may start at any row and column, but only of a matrix in a plain order.
    Bounds end = {};

    // In the block's tile at (row, column).
    template <class Chunks>
    static TILE_DEVICE WarpTile at(
        SharedAddress scratch, Thread thread, u32 batch, i64 row, i64 column, Bounds end = {}) {
        const Coordinate origin = Chunks::warp_origin(thread.warp);
        return {scratch, thread.lane(), batch, row + origin.row, column + origin.column, end};
    }
};

// Whole warps call it. It reads of `Plan`:
// - the staging `Tile`, and its `RegisterMap`, `VectorMap` and `ElementMap`;
// - whether it `HAS_BYTE_MATRICES`, and if so those `ByteMatrices`;
// - the `VectorIterator` and the `ElementIterator` over the matrix, and whether its rows are contiguous: `ALONG_ROWS`.
// Of `Chunks` it reads `chunk_origin(chunk)` and the `SPAN_ROWS` by `SPAN_COLUMNS` that a warp's chunks lie in.
template <class Plan, class Chunks>
class Staging {
    using Tile = typename Plan::Tile;
    using VectorMap = typename Plan::VectorMap;
    using ElementMap = typename Plan::ElementMap;
    using Single = Vector<typename Tile::Element, 1>;
    static constexpr int RUN = VectorMap::ELEMENTS_PER_ACCESS;

public:
    using Element = typename Plan::VectorIterator::Element;
    using Staged = typename Tile::Element;
    // A thread's share of a chunk, on either side of the staging tile.
    using Values = Vector<Staged, VectorMap::ACCESSES * RUN>;
    // The same, as the matrix holds it.
    using Loaded = Vector<Element, Values::LENGTH>;

    // The nearest values that the matrix can hold.
    template <class From, int N>
    static TILE_DEVICE Vector<Staged, N> round(Vector<From, N> results) {
        if constexpr (IS_PACKED) {
            const From least = IS_FLOAT<From> || IS_SIGNED<From> ? Element::MIN : 0, greatest = Element::MAX;
            TILE_UNROLL
            for (int index = 0; index < N; ++index) {
                results.set(index, functions::clamp(results.get(index), least, greatest));
            }
        }
        return convert<Staged>(results);
    }

    template <class Stored>
    TILE_DEVICE Staging(const Matrix<Stored>& matrix, const WarpTile& warp)
        : warp_(warp),
          vectors_(warp.end.clip(matrix.batch(warp.batch)), warp.lane, warp.row, warp.column),
          elements_(warp.end.clip(matrix.batch(warp.batch)), warp.lane, warp.row, warp.column) {
        const i64 length = Plan::ALONG_ROWS ? warp.end.clip(matrix).columns : warp.end.clip(matrix).rows;
        const i64 start = Plan::ALONG_ROWS ? warp.column : warp.row;
        const i64 reach = start + (Plan::ALONG_ROWS ? Chunks::SPAN_COLUMNS : Chunks::SPAN_ROWS);
        const u64 first = reinterpret_cast<u64>(matrix.data) / sizeof(Staged) * (BITS<Staged> / BITS<Element>);
        const bool is_bounded = warp.end.along<!Plan::ALONG_ROWS>() != Bounds::NONE;
        const u64 starts = first | matrix.stride | matrix.batch_stride | (is_bounded ? start : 0);
        // A neighbour's atomics are on whole words, which a plain store must not share.
        constexpr bool OWNS_WORDS = !IS_PACKED || RUN * BITS<Element> >= 32;
        in_vectors_ = OWNS_WORDS && starts % RUN == 0 && (length % RUN == 0 || reach <= length);
    }

    // From now on `start_load` reads nothing.
    TILE_DEVICE void clear_mask() { vectors_.clear_mask(); }

    // Stores as many chunks as `values` holds, from `first` on.
    template <int N>
    TILE_DEVICE void store(const Vector<Staged, N>& values, int first = 0) const {
        static_assert(N % Values::LENGTH == 0, "the values must fill whole chunks");
        const auto in_vectors = [&](int index) { store_vectors(first + index); };
        const auto in_elements = [&](int index) { store_elements(first + index); };
        // With one branch round several chunks they share their address arithmetic. For one, that only doubles code.
        if constexpr (N == Values::LENGTH) {
            stage_each(values, [&](int) { __builtin_expect(in_vectors_, true) ? in_vectors(0) : in_elements(0); });
        } else if (__builtin_expect(in_vectors_, true)) {
            stage_each(values, in_vectors);
        } else {
            stage_each(values, in_elements);
        }
    }

    // Brings a chunk into L2.
    TILE_DEVICE void prefetch(int chunk) const {
        const auto source = at(vectors_, chunk);
        TILE_UNROLL
        for (int access = 0; access < VectorMap::ACCESSES; ++access) {
            if (in_vectors_ && source.tile().contains(access)) prefetch_global(source.tile().address(access));
        }
    }

    // The first half of a load, which does not wait for memory.
    TILE_DEVICE Loaded start_load(int chunk) const {
        Loaded loaded{};
        if (in_vectors_) {
            const auto source = at(vectors_, chunk);
            TILE_UNROLL
            for (int access = 0; access < VectorMap::ACCESSES; ++access) {
                loaded.set_part(access, source.load_whole(access));
            }
        }
        return loaded;
    }

    TILE_DEVICE Values finish_load(const Loaded& loaded, int chunk) const {
        const Tile staging(warp_.scratch);
        if (__builtin_expect(in_vectors_, true)) {
            staging.template store<VectorMap>(warp_.lane, unpack(loaded));
        } else {
            const auto source = at(elements_, chunk);
            each_single([&](int access) { return load_single(source, access); },
                        [&](int access, Single value) { store_shared(single_address(access), value); });
        }
        __syncwarp();
        const Values values = staging.template load<typename Plan::RegisterMap>(warp_.lane);
        __syncwarp();
        return values;
    }

private:
    static constexpr bool IS_PACKED = BITS<Element> < 8;
    // One `stmatrix` does the work of eight stores of two bytes, but leaves each vector's pairs shuffled.
    static constexpr bool SHUFFLES = TILE_HAS_STMATRIX && Plan::HAS_BYTE_MATRICES;

    WarpTile warp_;
    typename Plan::VectorIterator vectors_;
    typename Plan::ElementIterator elements_;
    // Whether every vector of the warp's part is aligned, and wholly inside the matrix or wholly outside.
    bool in_vectors_;

    template <int N, class Drain>
    TILE_DEVICE void stage_each(const Vector<Staged, N>& values, Drain drain) const {
        TILE_UNROLL
        for (int index = 0; index < N / Values::LENGTH; ++index) {
            const Values chunk = values.template part<Values::LENGTH>(index);
            if constexpr (SHUFFLES) stage_shuffled<typename Plan::ByteMatrices>(chunk);
            else Tile(warp_.scratch).template store<typename Plan::RegisterMap>(warp_.lane, chunk);
            __syncwarp();
            drain(index);
            // The next chunk overwrites the staging tile.
            __syncwarp();
        }
    }

    template <class Matrices>
    TILE_DEVICE void stage_shuffled(const Values& chunk) const {
        TILE_UNROLL
        for (int access = 0; access < Matrices::ACCESSES; ++access) {
            const SharedAddress row = Tile(warp_.scratch).template address<Matrices>(warp_.lane, access);
            store_matrices<false>(row, chunk.words + 4 * access);
        }
    }

    TILE_DEVICE Values staged_vectors() const {
        const Values vectors = Tile(warp_.scratch).template load<VectorMap>(warp_.lane);
        if constexpr (SHUFFLES) {
            // Each word of a vector has a pair of its first half, and then the same pair of its second.
            Values ordered;
            TILE_UNROLL
            for (int word = 0; word < Values::WORDS; ++word) {
                const u32* const two = vectors.words + word / 4 * 4 + word % 2 * 2;
                ordered.words[word] = permute_bytes(two[0], two[1], word % 4 < 2 ? 0x5410 : 0x7632);
            }
            return ordered;
        } else {
            return vectors;
        }
    }

    TILE_DEVICE void store_vectors(int chunk) const {
        const Values vectors = staged_vectors();
        const auto target = at(vectors_, chunk);
        TILE_UNROLL
        for (int access = 0; access < VectorMap::ACCESSES; ++access) {
            target.store_whole(access, pack(vectors.template part<RUN>(access)));
        }
    }

    TILE_DEVICE void store_elements(int chunk) const {
        if constexpr (SHUFFLES) {
            Tile(warp_.scratch).template store<VectorMap>(warp_.lane, staged_vectors());
            __syncwarp();
        }
        const auto target = at(elements_, chunk);
        each_single([&](int access) { return load_shared<Single>(single_address(access)); },
                    [&](int access, Single value) { store_single(target, access, value); });
    }

    template <class Iterator>
    static TILE_DEVICE Iterator at(Iterator iterator, int chunk) {
        const Coordinate origin = Chunks::chunk_origin(chunk);
        iterator.advance(origin.row, origin.column);
        return iterator;
    }

    // Each of `values` is in the element's range.
    template <int N>
    static TILE_DEVICE Vector<Element, N> pack(const Vector<Staged, N>& values) {
        if constexpr (!IS_PACKED) {
            return values;
        } else if constexpr (BITS<Element> == 4 && N % 8 == 0) {
            const auto joined = [](u32 bytes) { return (bytes & 0x0F0F0F0F) | (bytes >> 4 & 0xF0F0F0F0); };
            Vector<Element, N> packed;
            TILE_UNROLL
            for (int word = 0; word < packed.WORDS; ++word) {
                const u32* bytes = values.words + 2 * word;
                packed.words[word] = permute_bytes(joined(bytes[0]), joined(bytes[1]), 0x6420);
            }
            return packed;
        } else {
            Vector<Element, N> packed{};
            TILE_UNROLL
            for (int index = 0; index < N; ++index) packed.set(index, Element(values.get(index)));
            return packed;
        }
    }

    template <int N>
    static TILE_DEVICE Vector<Staged, N> unpack(const Vector<Element, N>& packed) {
        if constexpr (IS_PACKED) return convert<Staged>(packed); else return packed;
    }

    static TILE_DEVICE Single load_single(const typename Plan::ElementIterator& source, int access) {
        if constexpr (IS_PACKED) {
            return unpack(source.load(access));
        } else {
            return source.load_whole(access);
        }
    }

    static TILE_DEVICE void store_single(const typename Plan::ElementIterator& target, int access, Single value) {
        if constexpr (IS_PACKED) {
            target.store(access, pack(value));
        } else {
            target.store_whole(access, value);
        }
    }

    TILE_DEVICE SharedAddress single_address(int access) const {
        return Tile(warp_.scratch).template address<ElementMap>(warp_.lane, access);
    }

    // Moves a chunk with neighbouring lanes on neighbouring elements. The loop keeps this rare path out of the
    // instruction cache's way, and its small groups overlap their latencies.
    template <class Read, class Write>
    static TILE_DEVICE void each_single(Read read, Write write) {
        constexpr int GROUP = ElementMap::ACCESSES < 4 ? ElementMap::ACCESSES : 4;
        TILE_NO_UNROLL
        for (int first = 0; first < ElementMap::ACCESSES; first += GROUP) {
            Single values[GROUP];
            TILE_UNROLL
            for (int index = 0; index < GROUP; ++index) values[index] = read(first + index);
            TILE_UNROLL
            for (int index = 0; index < GROUP; ++index) write(first + index, values[index]);
        }
    }
};

}  // namespace tile::detail

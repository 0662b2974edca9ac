// The way between a matrix in global memory and values that are arranged as the accumulators are.
//
// A warp's share of a tile goes in chunks, each through the warp's own staging tile. On one side of it are the
// accumulators' scattered pairs, and on the other whole lines of the matrix, so global accesses are wide and no warp
// waits for another. An element smaller than a byte has a byte to itself except in the matrix, since its neighbours
// there may be another lane's sums.
#pragma once

#include "tile/functions.cuh"
#include "tile/shared_tile.cuh"
#include "tile/tile_iterator.cuh"

namespace tile::detail {

// Where a warp's share of a tile starts, and what the warp has to work with.
struct Site {
    SharedAddress scratch;
    u32 lane;
    u32 batch;
    i64 row;
    i64 column;
};

// `Parts` has the maps, the staging tile and the iterators for one element type and order.
template <class Plan, class Parts>
class Passage {
    using Staging = typename Parts::Staging;
    using Gather = typename Parts::Gather;
    using Singles = typename Parts::Singles;
    using T = typename Staging::Element;
    using Single = Vector<T, 1>;
    static constexpr int RUN = Gather::ELEMENTS_PER_ACCESS;

public:
    using Element = typename Parts::Vectors::Element;
    // A thread's share of a chunk, on either side of the staging tile.
    using Values = Vector<T, Gather::ACCESSES * RUN>;
    // The same, as the matrix holds it.
    using Lines = Vector<Element, Values::LENGTH>;

    // The nearest values that the matrix can hold.
    template <class From>
    static TILE_DEVICE Values round(Vector<From, Values::LENGTH> results) {
        if constexpr (IS_PACKED) {
            const From least = IS_FLOAT<From> || IS_SIGNED<From> ? Element::MIN : 0, greatest = Element::MAX;
            TILE_UNROLL
            for (int index = 0; index < Values::LENGTH; ++index) {
                results.set(index, functions::clamp(results.get(index), least, greatest));
            }
        }
        return convert<T>(results);
    }

    template <class Stored>
    TILE_DEVICE Passage(const Matrix<Stored>& matrix, const Site& site)
        : site_(site),
          vectors_(matrix.batch(site.batch), site.lane, site.row, site.column),
          singles_(matrix.batch(site.batch), site.lane, site.row, site.column) {
        const i64 length = Parts::RUNS_ALONG_ROWS ? matrix.columns : matrix.rows;
        const i64 reach = Parts::RUNS_ALONG_ROWS ? site.column + Plan::WARP_SPAN_N : site.row + Plan::WARP_SPAN_M;
        const u64 first = reinterpret_cast<u64>(matrix.data) / sizeof(T) * (BITS<T> / BITS<Element>);
        const u64 starts = first | matrix.stride | matrix.batch_stride;
        // A neighbour's atomics are on whole words, which a plain store must not share.
        constexpr bool OWNS_WORDS = !IS_PACKED || RUN * BITS<Element> >= 32;
        in_vectors_ = OWNS_WORDS && starts % RUN == 0 && (length % RUN == 0 || reach <= length);
    }

    // Stores `COUNT` chunks from `first` on. One branch serves them all, so that they share their address arithmetic.
    template <int COUNT>
    TILE_DEVICE void store(const Values* values, int first) const {
        if (__builtin_expect(in_vectors_, true)) {
            stage_each<COUNT>(values, [&](int index) {
                const Values lines = Staging(site_.scratch).template load<Gather>(site_.lane);
                const auto target = at(vectors_, first + index);
                TILE_UNROLL
                for (int access = 0; access < Gather::ACCESSES; ++access) {
                    target.store_whole(access, pack(lines.template part<RUN>(access)));
                }
            });
        } else {
            stage_each<COUNT>(values, [&](int index) {
                const auto target = at(singles_, first + index);
                each_single([&](int access) { return load_shared<Single>(single_address(access)); },
                            [&](int access, Single value) { store_single(target, access, value); });
            });
        }
    }

    // The first half of a load, which does not wait for memory.
    TILE_DEVICE Lines start_load(int chunk) const {
        Lines lines{};
        if (in_vectors_) {
            const auto source = at(vectors_, chunk);
            TILE_UNROLL
            for (int access = 0; access < Gather::ACCESSES; ++access) lines.set_part(access, source.load_whole(access));
        }
        return lines;
    }

    TILE_DEVICE Values finish_load(const Lines& lines, int chunk) const {
        const Staging staging(site_.scratch);
        if (__builtin_expect(in_vectors_, true)) {
            staging.template store<Gather>(site_.lane, unpack(lines));
        } else {
            const auto source = at(singles_, chunk);
            each_single([&](int access) { return load_single(source, access); },
                        [&](int access, Single value) { store_shared(single_address(access), value); });
        }
        __syncwarp();
        const Values values = staging.template load<typename Parts::Scatter>(site_.lane);
        __syncwarp();
        return values;
    }

private:
    static constexpr bool IS_PACKED = BITS<Element> < 8;

    Site site_;
    typename Parts::Vectors vectors_;
    typename Parts::Elements singles_;
    // Whether every vector of this share is aligned, and wholly inside the matrix or wholly outside.
    bool in_vectors_;

    template <int COUNT, class Drain>
    TILE_DEVICE void stage_each(const Values* values, Drain drain) const {
        TILE_UNROLL
        for (int index = 0; index < COUNT; ++index) {
            Staging(site_.scratch).template store<typename Parts::Scatter>(site_.lane, values[index]);
            __syncwarp();
            drain(index);
            // The next chunk overwrites the staging tile.
            __syncwarp();
        }
    }

    template <class Iterator>
    static TILE_DEVICE Iterator at(Iterator iterator, int chunk) {
        const Coordinate origin = Plan::chunk_origin(chunk);
        iterator.advance(origin.row, origin.column);
        return iterator;
    }

    // Each of `values` is in the element's range.
    template <int N>
    static TILE_DEVICE Vector<Element, N> pack(const Vector<T, N>& values) {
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
    static TILE_DEVICE Vector<T, N> unpack(const Vector<Element, N>& packed) {
        if constexpr (IS_PACKED) return convert<T>(packed); else return packed;
    }

    static TILE_DEVICE Single load_single(const typename Parts::Elements& source, int access) {
        if constexpr (IS_PACKED) {
            return unpack(source.window().load_elements(access));
        } else {
            return source.load_whole(access);
        }
    }

    static TILE_DEVICE void store_single(const typename Parts::Elements& target, int access, Single value) {
        if constexpr (IS_PACKED) {
            target.window().store_elements(access, pack(value));
        } else {
            target.store_whole(access, value);
        }
    }

    TILE_DEVICE SharedAddress single_address(int access) const {
        return Staging(site_.scratch).template address<Singles>(site_.lane, access);
    }

    // Moves a chunk with neighbouring lanes on neighbouring elements. The loop keeps this rare path out of the
    // instruction cache's way, and its small groups overlap their latencies.
    template <class Read, class Write>
    static TILE_DEVICE void each_single(Read read, Write write) {
        constexpr int GROUP = Singles::ACCESSES < 4 ? Singles::ACCESSES : 4;
        TILE_NO_UNROLL
        for (int first = 0; first < Singles::ACCESSES; first += GROUP) {
            Single values[GROUP];
            TILE_UNROLL
            for (int index = 0; index < GROUP; ++index) values[index] = read(first + index);
            TILE_UNROLL
            for (int index = 0; index < GROUP; ++index) write(first + index, values[index]);
        }
    }
};

}  // namespace tile::detail

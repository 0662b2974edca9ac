// The way between a matrix in global memory and values that are arranged as the accumulators are.
//
// A warp's share of a tile goes in chunks, each through the warp's own staging tile. On one side of it are the
// accumulators' scattered pairs, and on the other whole lines of the matrix, so global accesses are wide and no warp
// waits for another.
#pragma once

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
    // A thread's share of a chunk, on either side of the staging tile.
    using Values = Vector<T, Gather::ACCESSES * RUN>;

    template <class Stored>
    TILE_DEVICE Passage(const Matrix<Stored>& matrix, const Site& site)
        : site_(site),
          vectors_(matrix.batch(site.batch), site.lane, site.row, site.column),
          singles_(matrix.batch(site.batch), site.lane, site.row, site.column) {
        const i64 length = Parts::LINES_ARE_ROWS ? matrix.columns : matrix.rows;
        const i64 reach = Parts::LINES_ARE_ROWS ? site.column + Plan::WARP_SPAN_N : site.row + Plan::WARP_SPAN_M;
        const u64 starts = reinterpret_cast<u64>(matrix.data) / sizeof(T) | matrix.stride | matrix.batch_stride;
        in_vectors_ = starts % RUN == 0 && (length % RUN == 0 || reach <= length);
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
                    target.store_whole(access, lines.template part<RUN>(access));
                }
            });
        } else {
            stage_each<COUNT>(values, [&](int index) {
                const auto target = at(singles_, first + index);
                each_single([&](int access) { return load_shared<Single>(single_address(access)); },
                            [&](int access, Single value) { target.store_whole(access, value); });
            });
        }
    }

    // The first half of a load, which does not wait for memory.
    TILE_DEVICE Values start_load(int chunk) const {
        Values lines{};
        if (in_vectors_) {
            const auto source = at(vectors_, chunk);
            TILE_UNROLL
            for (int access = 0; access < Gather::ACCESSES; ++access) lines.set_part(access, source.load_whole(access));
        }
        return lines;
    }

    TILE_DEVICE Values finish_load(const Values& lines, int chunk) const {
        const Staging staging(site_.scratch);
        if (__builtin_expect(in_vectors_, true)) {
            staging.template store<Gather>(site_.lane, lines);
        } else {
            const auto source = at(singles_, chunk);
            each_single([&](int access) { return source.load_whole(access); },
                        [&](int access, Single value) { store_shared(single_address(access), value); });
        }
        __syncwarp();
        const Values values = staging.template load<typename Parts::Scatter>(site_.lane);
        __syncwarp();
        return values;
    }

private:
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

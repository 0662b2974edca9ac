// How sums leave a kernel, in every schedule.
//
// A warp's results go in chunks. Each is scattered from the accumulators' arrangement into the warp's own staging tile
// and gathered back in whole lines of D, so stores are wide and no warp waits for another.
#pragma once

#include "tile/fragment_iterator.cuh"
#include "tile/shared_tile.cuh"
#include "tile/tile_iterator.cuh"

namespace tile::detail {

template <class Plan>
class Epilogue {
    using Fragments = typename Plan::Fragments;
    using Staging = typename Plan::Staging;
    using Store = typename Plan::Store;
    using Output = typename Store::Element;
    using Chunk = typename Fragments::AccumulatorTile;

public:
    static constexpr int CHUNKS = Plan::CHUNKS;

    TILE_DEVICE Epilogue(const Matrix<Output>& d, SharedAddress staging, u32 warp, u32 lane)
        : d_(d), staging_(staging + warp * Staging::BYTES), warp_(warp), lane_(lane) {}

    // Takes the sums of a tile, which frees their registers.
    template <class Sum>
    TILE_DEVICE void take(const Vector<Sum, CHUNKS * Chunk::LENGTH>& sums) {
        TILE_UNROLL
        for (int chunk = 0; chunk < CHUNKS; ++chunk) {
            results_[chunk] = convert<Output>(sums.template part<Chunk::LENGTH>(chunk));
        }
    }

    // Says where in D the block's tile starts.
    TILE_DEVICE void aim(i64 row, i64 column) {
        const Coordinate origin = Plan::warp_origin(warp_);
        row_ = row + origin.row;
        column_ = column + origin.column;
    }

    // Stores one chunk of what was last taken. `chunk` must be known at compile time.
    TILE_DEVICE void store(int chunk) const {
        using Scatter = typename Plan::Scatter;
        const Fragments fragments(results_[chunk]);
        TILE_UNROLL
        for (int step = 0; step < Fragments::ITERATIONS; ++step) {
            const int first = step * (Scatter::ACCESSES / Fragments::ITERATIONS);
            staging_.template store<Scatter>(lane_, fragments.load(step), first);
        }
        __syncwarp();
        const typename Store::Fragment lines = staging_.template load<typename Store::Map>(lane_);
        // The next chunk overwrites the staging tile.
        __syncwarp();
        const Coordinate origin = Plan::chunk_origin(chunk);
        Store(d_, lane_, row_ + origin.row, column_ + origin.column).store(lines);
    }

    TILE_DEVICE void store_all() const {
        TILE_UNROLL
        for (int chunk = 0; chunk < CHUNKS; ++chunk) store(chunk);
    }

private:
    const Matrix<Output>& d_;
    Staging staging_;
    u32 warp_;
    u32 lane_;
    Chunk results_[CHUNKS];
    i64 row_;
    i64 column_;
};

}  // namespace tile::detail

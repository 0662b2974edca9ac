// How sums leave a kernel, in every schedule: through the spec's function, into the output's type, and out to D.
#pragma once

#include "tile/fragment_iterator.cuh"
#include "tile/gemm/epilogue_inputs.cuh"
#include "tile/gemm/tile_grid.cuh"
#include "tile/gemm/totals.cuh"

namespace tile::detail {

// The parameters that every schedule has: the twin of the Rust side's `Outcome`.
template <class Output>
struct Outcome {
    Matrix<Output> d;
    Inputs inputs;
    TileGrid grid;
};

// One warp's epilogue for one tile.
template <class Plan, class... Input>
class Epilogue : Input... {
    using Fragments = typename Plan::Fragments;
    using Function = typename Plan::Function;
    using Exit = Passage<Plan, typename Plan::Output>;

public:
    // A chunk of results.
    using Results = typename Exit::Values;
    using Parameters = Outcome<typename Exit::Element>;

    // The site of `warp` in the block's tile at (row, column) of the multiplied matrices.
    static TILE_DEVICE Site site(SharedAddress shared, u32 warp, u32 batch, i64 row, i64 column) {
        const Coordinate origin = Plan::warp_origin(warp);
        const SharedAddress scratch = shared + Plan::SCRATCH_AT + warp * Plan::SCRATCH_BYTES;
        return {scratch, threadIdx.x % 32, batch, row / Plan::EXPANSION + origin.row,
                column / Plan::EXPANSION + origin.column};
    }

    TILE_DEVICE Epilogue(const Parameters& outcome, const Site& site) : outcome_(outcome), site_(site) {}

    // Starts to load a chunk of each matrix. If the plan prefetches, this must be called for every chunk.
    TILE_DEVICE void prefetch([[maybe_unused]] int chunk) { (Input::prefetch(outcome_.inputs, site_, chunk), ...); }

    // Starts to load the vectors, which `compute` needs.
    TILE_DEVICE void start() { (Input::start(outcome_.inputs, site_), ...); }

    // Gives each chunk's results to `take(results, chunk)`.
    template <class Take>
    TILE_DEVICE void compute(const Totals<Plan>& totals, Take take) const {
        if constexpr (sizeof...(Input) > 0) {
            // A lane may still be reading the previous tile's inputs.
            __syncwarp();
            (Input::arrive(site_), ...);
            __syncwarp();
        }
        TILE_UNROLL
        for (int chunk = 0; chunk < Plan::CHUNKS; ++chunk) {
            typename Fragments::AccumulatorTile sums;
            TILE_UNROLL
            for (int plane = 0; plane < Fragments::PLANES; ++plane) {
                sums.set_part(plane, totals.template part<Results::LENGTH>(plane * Plan::CHUNKS + chunk));
            }
            take(apply(sums, Input::values(outcome_.inputs, site_, chunk)...), chunk);
        }
    }

    static TILE_DEVICE void store(const Parameters& outcome, const Site& site, const Results& results, int chunk) {
        Exit(outcome.d, site).template store<1>(&results, chunk);
    }

    static TILE_DEVICE void store_all(const Parameters& outcome, const Site& site, const Results* results) {
        Exit(outcome.d, site).template store<Plan::CHUNKS>(results, 0);
    }

    TILE_DEVICE void compute_and_store(const Totals<Plan>& totals) const {
        compute(totals, [&](const Results& results, int chunk) { store(outcome_, site_, results, chunk); });
    }

private:
    const Parameters& outcome_;
    Site site_;

    template <class... Loaded>
    TILE_DEVICE Results apply(const typename Fragments::AccumulatorTile& sums, const Loaded&... values) const {
        Vector<typename Function::Result, Results::LENGTH> results;
        TILE_UNROLL
        for (int step = 0; step < Fragments::ITERATIONS; ++step) {
            const auto fragment = Fragments(sums).load(step);
            TILE_UNROLL
            for (int position = 0; position < fragment.LENGTH; ++position) {
                const int index = step * fragment.LENGTH + position;
                const auto sum = fragment.get(position);
                results.set(index, Function::apply(outcome_.inputs, sum, widen(values.get(index))...));
            }
        }
        return Exit::round(results);
    }
};

}  // namespace tile::detail

// The epilogue of every schedule: it applies the spec's function to the accumulators, rounds them, and stores D.
#pragma once

#include "tile/fragment_iterator.cuh"
#include "tile/gemm/epilogue_inputs.cuh"

namespace tile::detail {

// One warp's epilogue for one tile. It reads of `Plan`:
// - the `Parameters`, the `Function`, and the staging of its `Output`;
// - the `Chunks` of a block's tile of `ROWS` by `COLUMNS`, and the iterator through one chunk's `Fragments`;
// - where the warps' scratch lies `AT`, and the `SCRATCH_BYTES` of each;
// - whether it `HAS_MATRICES` among its inputs, and whether it `SPREADS_LOADS` of them over the loop over K.
template <class Plan, class... Input>
class Epilogue : Input... {
    using Fragments = typename Plan::Fragments;
    using Function = typename Plan::Function;
    using Output = typename Plan::Output;

public:
    static constexpr int ROWS = Plan::ROWS, COLUMNS = Plan::COLUMNS, CHUNKS = Plan::Chunks::COUNT;
    static constexpr bool HAS_MATRICES = Plan::HAS_MATRICES, SPREADS_LOADS = Plan::SPREADS_LOADS;
    using Chunk = typename Output::Values;
    using Parameters = typename Plan::Parameters;

    // The warp's part of the block's tile at (row, column).
    static TILE_DEVICE WarpTile warp_tile(Thread thread, u32 batch, i64 row, i64 column, Bounds end) {
        const SharedAddress scratch = shared_memory() + Plan::AT + thread.warp * Plan::SCRATCH_BYTES;
        return WarpTile::at<typename Plan::Chunks>(scratch, thread, batch, row, column, end);
    }

    // Stores results from chunk `first` on.
    template <class Results>
    static TILE_DEVICE void store(
        const Parameters& parameters, const WarpTile& warp, const Results& results, int first) {
        Output(parameters.d, warp).store(results, first);
    }

    TILE_DEVICE explicit Epilogue(const Parameters& parameters) : parameters_(parameters) {}

    // Brings a chunk of each input matrix nearer. If the plan spreads its loads, this must be called for every chunk.
    TILE_DEVICE void prefetch([[maybe_unused]] const WarpTile& warp, [[maybe_unused]] int chunk) {
        (Input::prefetch(parameters_.inputs, warp, chunk), ...);
    }

    // Starts to load the rest of the inputs, which `compute` needs.
    TILE_DEVICE void start(const WarpTile& warp) {
        warp_ = warp;
        (Input::start(parameters_.inputs, warp_), ...);
    }

    TILE_DEVICE const WarpTile& warp() const { return warp_; }

    // Gives each chunk's results to `take(results, chunk)`.
    template <class Accumulators, class Take>
    TILE_DEVICE void compute(const Accumulators& accumulators, Take take) const {
        static_assert(Accumulators::LENGTH == Fragments::PLANES * CHUNKS * Chunk::LENGTH);
        if constexpr (sizeof...(Input) > 0) {
            // A lane may still be reading the previous tile's inputs.
            __syncwarp();
            (Input::arrive(warp_), ...);
            __syncwarp();
        }
        TILE_UNROLL
        for (int chunk = 0; chunk < CHUNKS; ++chunk) {
            typename Fragments::AccumulatorTile planes;
            TILE_UNROLL
            for (int plane = 0; plane < Fragments::PLANES; ++plane) {
                planes.set_part(plane, accumulators.template part<Chunk::LENGTH>(plane * CHUNKS + chunk));
            }
            take(apply(planes, Input::values(parameters_.inputs, warp_, chunk)...), chunk);
        }
    }

    template <class Accumulators>
    TILE_DEVICE void compute_and_store(const Accumulators& accumulators) const {
        compute(accumulators, [&](const Chunk& results, int chunk) { store(parameters_, warp_, results, chunk); });
    }

    // All of it, for a schedule that has nothing to overlap it with.
    template <class Accumulators>
    TILE_DEVICE void run(const WarpTile& warp, const Accumulators& accumulators) {
        start(warp);
        compute_and_store(accumulators);
    }

private:
    const Parameters& parameters_;
    WarpTile warp_;

    template <class... Loaded>
    TILE_DEVICE Chunk apply(const typename Fragments::AccumulatorTile& planes, const Loaded&... values) const {
        Vector<typename Function::Result, Chunk::LENGTH> results;
        TILE_UNROLL
        for (int step = 0; step < Fragments::ITERATIONS; ++step) {
            const auto fragment = Fragments(planes).load(step);
            TILE_UNROLL
            for (int position = 0; position < fragment.LENGTH; ++position) {
                const int index = step * fragment.LENGTH + position;
                const auto acc = fragment.get(position);
                results.set(index, Function::apply(parameters_.inputs, acc, widen(values.get(index))...));
            }
        }
        return Output::round(results);
    }
};

// The spec's function of two sums. They come in two planes, as the parts of a complex sum do.
template <class Function>
struct Gated : Function {
    template <class Inputs, class Sums, class... Values>
    static TILE_DEVICE typename Function::Result apply(const Inputs& inputs, Sums sums, Values... values) {
        return Function::apply(inputs, sums.re, sums.im, values...);
    }
};

// The spec's function, for operands whose rows and columns were packed scaled by powers of two.
template <class Function>
struct Rescaled {
    using Result = typename Function::Result;

    template <class Inputs, class Accumulator, class... Values>
    static TILE_DEVICE Result apply(const Inputs& inputs, Accumulator acc, i32 row, i32 column, Values... values) {
        if constexpr (SAME<Accumulator, f32>) {
            return Function::apply(inputs, ::ldexpf(acc, row + column), values...);
        } else {
            const Accumulator rescaled(::ldexpf(acc.re, row + column), ::ldexpf(acc.im, row + column));
            return Function::apply(inputs, rescaled, values...);
        }
    }

    template <class Inputs>
    static TILE_DEVICE bool needs(const Inputs& inputs, int slot) {
        return slot >= Inputs::SLOTS - 2 || Function::needs(inputs, slot);
    }
};

}  // namespace tile::detail

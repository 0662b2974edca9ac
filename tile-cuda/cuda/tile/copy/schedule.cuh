// The schedules that copy a matrix into another order, a tile to a block.
#pragma once

#include "tile/copy/read.cuh"
#include "tile/copy/window.cuh"
#include "tile/overlap.cuh"
#include "tile/tile_iterator.cuh"

namespace tile::detail {

// The twin of the Rust side's `CopyParameters`.
template <class T>
struct CopyParameters {
    Matrix<const T> source;
    Matrix<T> destination;
    Span source_view;
    // The tiles along a line of the destination.
    u64 tiles_along;
};

// A block's tile. Blocks follow the destination's lines, so that two that share a sector write it at about one time.
template <class Plan>
struct CopiedTile {
    u64 batch;
    u64 row;
    u64 column;

    TILE_DEVICE CopiedTile(u32 tiles_along, u32 number) : batch(static_cast<u64>(blockIdx.z) * gridDim.y + blockIdx.y) {
        const u64 along = number % tiles_along, across = number / tiles_along;
        row = (Plan::LINES_ARE_ROWS ? across : along) * Plan::ROWS;
        column = (Plan::LINES_ARE_ROWS ? along : across) * Plan::COLUMNS;
    }
};

template <class Plan, class Values>
TILE_DEVICE Values conjugated_if_asked(Values values) {
    if constexpr (Plan::CONJUGATES) {
        TILE_UNROLL
        for (int index = 0; index < Values::LENGTH; ++index) values.set(index, conj(values.get(index)));
    }
    return values;
}

// Applies a register transpose to each part of the fragment that is as large as it. What it moves as one element
// may be several of the fragment's.
template <class Transpose, class Fragment>
TILE_DEVICE Fragment transposed(const Fragment& fragment) {
    constexpr int NX = Transpose::NX, NY = Transpose::NY;
    using Units = Vector<typename Transpose::Element, 8 * Fragment::BYTES / BITS<typename Transpose::Element>>;
    const Units units = bit_cast<Units>(fragment);
    Units result{};
    TILE_UNROLL
    for (int part = 0; part < Units::LENGTH / (NX * NY); ++part) {
        typename Transpose::Input input[NX];
        typename Transpose::Output output[NY];
        TILE_UNROLL
        for (int x = 0; x < NX; ++x) input[x] = units.template part<NY>(part * NX + x);
        Transpose::apply(input, output);
        TILE_UNROLL
        for (int y = 0; y < NY; ++y) result.set_part(part * NY + y, output[y]);
    }
    return bit_cast<Fragment>(result);
}

// Stores the tile by the first of the iterators that suits it. Their accesses get narrower, and the last suits any.
template <class Store, class... Narrower, class Shared, class T>
TILE_DEVICE void write_tile(const Shared& shared, const Matrix<T>& destination, u64 row, u64 column) {
    using Map = typename Store::Map;
    const Store store(destination, threadIdx.x, row, column);
    if constexpr (sizeof...(Narrower) > 0) {
        if (!store.window().is_regular()) return write_tile<Narrower...>(shared, destination, row, column);
    }
    TILE_UNROLL
    for (int step = 0; step < Map::STEPS; ++step) {
        store.store_step(step, shared.template load_step<Map>(threadIdx.x, step));
    }
}

// Vectors of the source are transposed in registers into runs of the destination, which meet in shared memory.
template <class Plan, class... Stores, class T>
TILE_DEVICE void tiled_copy(const CopyParameters<T>& parameters) {
    const CopiedTile<Plan> tile(parameters.tiles_along, blockIdx.x);
    follow_previous_kernel();
    if (tile.batch >= static_cast<u64>(parameters.destination.batches)) return;

    const typename Plan::Load load(parameters.source.batch(tile.batch), threadIdx.x, tile.row, tile.column);
    auto fragment = conjugated_if_asked<Plan>(read_tile(load, parameters.source_view));
    if constexpr (Plan::TRANSPOSES) fragment = transposed<typename Plan::Transpose>(fragment);
    const typename Plan::Shared shared(shared_memory());
    shared.template store<typename Plan::Scatter>(threadIdx.x, fragment);
    __syncthreads();
    write_tile<Stores...>(shared, parameters.destination.batch(tile.batch), tile.row, tile.column);
}

// For groups that no tile holds: each element is placed from its coordinates, and only the cache joins the reads.
template <class Plan, class T>
TILE_DEVICE void element_copy(const CopyParameters<T>& parameters) {
    const CopiedTile<Plan> tile(parameters.tiles_along, blockIdx.x);
    follow_previous_kernel();
    if (tile.batch >= static_cast<u64>(parameters.destination.batches)) return;

    for (u32 visit = 0; visit < Plan::VISITS; ++visit) {
        typename Plan::Source source(parameters.source.batch(tile.batch), Place{});
        typename Plan::Destination destination(parameters.destination.batch(tile.batch), Place{});
        const Coordinate start = Plan::start(threadIdx.x), delta = Plan::delta(visit);
        const i64 row = tile.row + start.row + delta.row, column = tile.column + start.column + delta.column;
        source.advance(row, column);
        destination.advance(row, column);
        destination.store_elements(0, conjugated_if_asked<Plan>(source.load_elements(0)));
    }
}

}  // namespace tile::detail

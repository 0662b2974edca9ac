// Copies the columns of a 16-bit matrix in the order of a table.
#pragma once

#include "tile/copy/schedule.cuh"

namespace tile::detail {

// In the table, a column of zeros.
inline constexpr u32 NO_SOURCE = ~0u;

// The twin of the Rust side's `GatherParameters`.
struct GatherParameters {
    Matrix<const u16> source;
    Matrix<u16> destination;
    // The source of each column of the destination. With no table, it is the same column.
    const u32* sources;
    u64 tiles_along;
};

// The element of a block's tile that one of a thread's accesses takes.
template <class Plan>
struct GatheredElement {
    i64 row;
    i64 column;

    TILE_DEVICE GatheredElement(const CopiedTile<Plan>& tile, u32 access) {
        const Place start = Plan::Map::start(threadIdx.x), delta = Plan::Map::delta(access);
        const u32 along = start.contiguous + delta.contiguous, across = start.strided + delta.strided;
        row = tile.row + (Plan::LINES_ARE_ROWS ? across : along);
        column = tile.column + (Plan::LINES_ARE_ROWS ? along : across);
    }

    TILE_DEVICE bool is_in(const Matrix<u16>& matrix) const { return row < matrix.rows && column < matrix.columns; }

    // The element of its row in column `other`.
    template <class T>
    TILE_DEVICE T* in(const Matrix<T>& matrix, i64 other) const {
        return matrix.data + (Plan::LINES_ARE_ROWS ? row * matrix.stride + other : other * matrix.stride + row);
    }
};

// Both matrices lie alike. A thread starts all loads of a kind before it needs any, so it waits for memory twice.
template <class Plan>
TILE_DEVICE void gather_columns(const GatherParameters& parameters) {
    constexpr u32 ACCESSES = Plan::Map::ACCESSES;
    const CopiedTile<Plan> tile(parameters.tiles_along, blockIdx.x);
    follow_previous_kernel();
    if (tile.batch >= static_cast<u64>(parameters.destination.batches)) return;
    const Matrix<const u16> source = parameters.source.batch(tile.batch);
    const Matrix<u16> destination = parameters.destination.batch(tile.batch);

    u32 columns[ACCESSES];
    TILE_UNROLL
    for (u32 access = 0; access < ACCESSES; ++access) {
        const GatheredElement<Plan> element(tile, access);
        columns[access] = element.is_in(destination) ? static_cast<u32>(element.column) : NO_SOURCE;
        if (parameters.sources != nullptr && element.is_in(destination)) {
            columns[access] = load_global<u32>(parameters.sources + element.column);
        }
    }
    u16 values[ACCESSES];
    TILE_UNROLL
    for (u32 access = 0; access < ACCESSES; ++access) {
        const GatheredElement<Plan> element(tile, access);
        values[access] = columns[access] == NO_SOURCE ? 0 : load_global<u16>(element.in(source, columns[access]));
    }
    TILE_UNROLL
    for (u32 access = 0; access < ACCESSES; ++access) {
        const GatheredElement<Plan> element(tile, access);
        if (element.is_in(destination)) store_global(element.in(destination, element.column), values[access]);
    }
}

}  // namespace tile::detail

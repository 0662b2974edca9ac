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

// Both matrices lie alike. Neighbouring threads take neighbouring elements of the destination, and the cache joins
// their reads.
template <bool IS_ROW_MAJOR, u32 TILE_ROWS, u32 TILE_COLUMNS, u32 THREADS>
struct Gather {
    static constexpr bool LINES_ARE_ROWS = IS_ROW_MAJOR;
    static constexpr u32 ROWS = TILE_ROWS, COLUMNS = TILE_COLUMNS, VISITS = ROWS * COLUMNS / THREADS;
    static_assert(VISITS * THREADS == ROWS * COLUMNS);

    // A thread starts all of one kind of load before it needs any, so a tile waits for memory only twice.
    static TILE_DEVICE void run(const GatherParameters& parameters) {
        const CopiedTile<Gather> tile(parameters.tiles_along, blockIdx.x);
        follow_previous_kernel();
        if (tile.batch >= static_cast<u64>(parameters.destination.batches)) return;
        const Matrix<const u16> source = parameters.source.batch(tile.batch);
        const Matrix<u16> destination = parameters.destination.batch(tile.batch);

        u32 columns[VISITS];
        TILE_UNROLL
        for (u32 visit = 0; visit < VISITS; ++visit) {
            const Position at = position(tile, visit);
            columns[visit] = at.is_in(destination) ? static_cast<u32>(at.column) : NO_SOURCE;
            if (parameters.sources != nullptr && at.is_in(destination)) {
                columns[visit] = load_global<u32>(parameters.sources + at.column);
            }
        }
        u16 values[VISITS];
        TILE_UNROLL
        for (u32 visit = 0; visit < VISITS; ++visit) {
            const Position from{position(tile, visit).row, columns[visit]};
            values[visit] = columns[visit] == NO_SOURCE ? 0 : load_global<u16>(from.in(source));
        }
        TILE_UNROLL
        for (u32 visit = 0; visit < VISITS; ++visit) {
            const Position at = position(tile, visit);
            if (at.is_in(destination)) store_global(at.in(destination), values[visit]);
        }
    }

private:
    struct Position {
        i64 row;
        i64 column;

        TILE_DEVICE bool is_in(const Matrix<u16>& matrix) const { return row < matrix.rows && column < matrix.columns; }

        template <class T>
        TILE_DEVICE T* in(const Matrix<T>& matrix) const {
            return matrix.data + (LINES_ARE_ROWS ? row * matrix.stride + column : column * matrix.stride + row);
        }
    };

    static TILE_DEVICE Position position(const CopiedTile<Gather>& tile, u32 visit) {
        constexpr u32 LENGTH = LINES_ARE_ROWS ? COLUMNS : ROWS;
        const u32 index = visit * THREADS + threadIdx.x, along = index % LENGTH, across = index / LENGTH;
        return {static_cast<i64>(tile.row + (LINES_ARE_ROWS ? across : along)),
                static_cast<i64>(tile.column + (LINES_ARE_ROWS ? along : across))};
    }
};

}  // namespace tile::detail

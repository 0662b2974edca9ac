// Slices of K, for an output with too few tiles to fill the GPU. No block waits for another: one launch leaves each
// slice's partial sums in scratch memory, and a second adds them up in a fixed order and runs the epilogue.
#pragma once

#include "tile/dependent_launch.cuh"
#include "tile/gemm/split_k.cuh"
#include "tile/parts/staging.cuh"
#include "tile/parts/tile_scheduler.cuh"

namespace tile::detail {

struct NoSlices {
    template <class Sums, class Parameters>
    static TILE_DEVICE bool leave(const Sums&, const Parameters&, const WarpTile&) { return false; }
};

// Each plane of a slice's sums is a row-major matrix of the size of the caller's D, so one kernel joins those of any
// tile. It reads of `Plan`: the `Layout` of a warp's sums, in pairs along its rows, and whether that `IS_TRANSPOSED`.
template <class Plan>
class Slices {
    static constexpr int RUN = Plan::IS_TRANSPOSED ? 1 : 2;

public:
    using Layout = typename Plan::Layout;

    // Whether K is in slices. If so, it has left a warp's sums of the block's own.
    template <class Sums, class Parameters>
    static TILE_DEVICE bool leave(const Sums& sums, const Parameters& parameters, const WarpTile& warp) {
        if (gridDim.z == 1) return false;
        each_run<Sums>(parameters, warp, blockIdx.z, [&](void* address, int run) {
            store_global(address, sums.template part<RUN>(run));
        });
        return true;
    }

    // Zeros for a slice that does not exist.
    template <class Sums, class Parameters>
    static TILE_DEVICE Sums load(const Parameters& parameters, const WarpTile& warp, u32 slice) {
        Sums sums{};
        each_run<Sums>(parameters, warp, slice, [&](const void* address, int run) {
            sums.set_part(run, load_global<Vector<typename Sums::Element, RUN>>(address));
        });
        return sums;
    }

private:
    // Of those of a lane that start within the tile and within D. An even pitch leaves room for the rest of each.
    template <class Sums, class Parameters, class Visit>
    static TILE_DEVICE void each_run(const Parameters& parameters, const WarpTile& warp, u32 slice, Visit visit) {
        constexpr int PLANES = Sums::LENGTH / Layout::VALUES;
        const auto& matrices = parameters.partial_sums;
        const auto inside = warp.end.clip(parameters.epilogue.d);
        const auto offset = [&](u32 row, u32 column) {
            return Plan::IS_TRANSPOSED ? column * matrices.pitch + row : row * matrices.pitch + column;
        };
        const Coordinate start = Layout::start(warp.lane);
        const i32 row = warp.row + start.row, column = warp.column + start.column;
        const i32 rows = slice < matrices.slices ? inside.rows - row : 0, columns = inside.columns - column;
        const u32 first =
            slice * matrices.slice_stride + warp.batch * PLANES * matrices.plane_stride + offset(row, column);
        TILE_UNROLL
        for (int value = 0; value < Sums::LENGTH; value += RUN) {
            const Coordinate delta = Layout::delta(value % Layout::VALUES);
            if (static_cast<i32>(delta.row) >= rows || static_cast<i32>(delta.column) >= columns) continue;
            const u32 element =
                first + value / Layout::VALUES * matrices.plane_stride + offset(delta.row, delta.column);
            visit(matrices.data + u64{element} * sizeof(typename Sums::Element), value / RUN);
        }
    }
};

// The schedule of the second launch. A block's warps share a tile, and take its slices in turn.
//
// It reads of `Kernel`: `Parameters`, `Scheduler`, the `Mma` whose warps lie along k, and the policies `Promotion`,
// `Slices`, `SplitK` and `Epilogue`.
template <class Kernel>
TILE_DEVICE void join_slices(const typename Kernel::Parameters& parameters) {
    using Epilogue = typename Kernel::Epilogue;
    using Sums = typename Kernel::Promotion::Promoted;
    // As many slices are in flight at once as fill 64 registers.
    constexpr u32 WARPS = Kernel::Mma::THREADS / 32, AT_ONCE = (256 + sizeof(Sums) - 1) / sizeof(Sums);
    const Thread thread = Thread::of_block();
    const TileIndex tile = Kernel::Scheduler::of(parameters).tile();
    const i64 row = tile.first<true, i64>(Epilogue::ROWS), column = tile.first<false, i64>(Epilogue::COLUMNS);
    const WarpTile warp = Epilogue::warp_tile(Thread{thread.lane(), 0}, tile.batch, row, column, {});

    sync_dependent_launch();
    Sums sums{};
    TILE_NO_UNROLL
    for (u32 first = thread.warp; first < parameters.partial_sums.slices; first += AT_ONCE * WARPS) {
        Sums loaded[AT_ONCE];
        TILE_UNROLL
        for (u32 at = 0; at < AT_ONCE; ++at) {
            loaded[at] = Kernel::Slices::template load<Sums>(parameters, warp, first + at * WARPS);
        }
        TILE_UNROLL
        for (u32 at = 0; at < AT_ONCE; ++at) add_sums(sums, loaded[at]);
    }
    if (Kernel::SplitK::reduce(sums, thread)) Epilogue(parameters.epilogue).run(warp, sums);
}

}  // namespace tile::detail

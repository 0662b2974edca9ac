// The tile scheduler of a grouped GEMM, in which offsets on the device cut the rows into groups.
#pragma once

#include "tile/dependent_launch.cuh"
#include "tile/parts/tile_scheduler.cuh"

namespace tile::detail {

// Each group has its own rows of tiles, so no tile and no cluster straddles two, and an empty group has none. A tile's
// `batch` is its group. An offset is clamped to lie between the one before it and the last row, so groups never
// overlap.
//
// A *short* group has one row of tiles, so its weights are read once and memory limits it. The tensor cores limit a
// *tall* one. Each kind has its own sequence of tiles, and a block takes its share of both in turns, to keep both busy.
//
// Whole warps call it. Each lane counts the tiles of a run of groups, and a lookup then walks only one lane's run.
//
// It reads of `Plan`, beside what its base does: the `HEIGHT` of a multicast group's tile in grouped rows,
// `IS_TRANSPOSED` if those are the columns of the kernel's output, and the `WIDTH_STEP` of a tile that it narrows. The
// grid counts the tiles of the product before any transpose.
template <class Plan, class Groups>
class GroupedScheduler : public TileScheduler<Plan> {
    using Dense = TileScheduler<Plan>;

public:
    static constexpr u32 LANES = 32;
    // The launch has blocks for the most tiles that any offsets could give.
    static constexpr bool HAS_IDLE_BLOCKS = true;

    template <class Parameters>
    static TILE_DEVICE GroupedScheduler of(const Parameters& parameters) {
        // The previous kernel may be the one that writes the offsets.
        sync_dependent_launch();
        return GroupedScheduler(parameters.grid, parameters.groups);
    }

    TILE_DEVICE bool has_work() const { return short_.next < short_.count || tall_.next < tall_.count; }
    TILE_DEVICE bool is_first() const { return is_first_; }

    TILE_DEVICE void advance() {
        const bool is_short = takes_short();
        short_.next += !is_short ? 0 : short_.next < first_round() ? first_round() : Dense::clusters();
        tall_.next += is_short ? 0 : Dense::clusters();
        is_first_ = false;
    }

    TILE_DEVICE TileIndex tile() const {
        const bool is_short = takes_short();
        const u32 index = is_short ? short_.next : tall_.next;
        const u32 rows_before = is_short ? short_.rows_before : tall_.rows_before;
        const u32 columns = this->grid_.columns, tile_row = index / columns;
        const u32 owner = __popc(__ballot_sync(~0u, rows_before <= tile_row)) - 1;
        u32 group = owner * run(), before = __shfl_sync(~0u, rows_before, owner);
        u32 begin = __shfl_sync(~0u, begin_, owner), end = end_of(group, begin);
        TILE_NO_UNROLL
        while (before + rows_of_kind(is_short, begin, end) <= tile_row) {
            before += rows_of_kind(is_short, begin, end);
            begin = end;
            end = end_of(++group, begin);
        }
        const Coordinate at = this->template in_bands<false>(index - before * columns, tile_rows(begin, end));
        TileIndex tile = Dense::own_tile(group, Plan::IS_TRANSPOSED ? Coordinate{at.column, at.row} : at);
        (Plan::IS_TRANSPOSED ? tile.origin.column : tile.origin.row) = begin;
        (Plan::IS_TRANSPOSED ? tile.end.columns : tile.end.rows) = end;
        tile.reads_weights_once = is_short;
        if (!Plan::IS_TRANSPOSED) return Dense::narrowed(tile, 0, this->grid_.width, this->grid_.output_columns);
        // A group's tiles share its rows evenly.
        const u32 step = tile_rows(begin, end) * Plan::CLUSTER_N * Plan::WIDTH_STEP;
        return Dense::narrowed(tile, begin, (end - begin + step - 1) / step * Plan::WIDTH_STEP, end);
    }

private:
    // The tiles of one kind of group.
    struct Sequence {
        // The number of this block's next one.
        u32 next;
        u32 count;
        // The rows of them before the lane's run.
        u32 rows_before;
    };

    const Groups& groups_;
    // Where the lane's run starts.
    u32 begin_;
    Sequence short_;
    Sequence tall_;
    bool is_first_ = true;

    TILE_DEVICE GroupedScheduler(const TileGrid& grid, const Groups& groups) : Dense(grid), groups_(groups) {
        const u32 first = min(threadIdx.x % 32 * run(), groups.count), last = min(first + run(), groups.count);
        u32 highest = clamped(0), short_rows = 0, tall_rows = 0;
        // A run has a few groups. Unrolled, these loops would be a quarter of the kernel, all before its first load.
        TILE_NO_UNROLL
        for (u32 group = first; group < last; ++group) highest = end_of(group, highest);
        begin_ = before_lane(highest, clamped(0), [](u32 left, u32 right) { return max(left, right); });
        TILE_NO_UNROLL
        for (u32 group = first, begin = begin_; group < last; ++group) {
            const u32 end = end_of(group, begin);
            short_rows += rows_of_kind(true, begin, end);
            tall_rows += rows_of_kind(false, begin, end);
            begin = end;
        }
        add_up(short_, short_rows);
        add_up(tall_, tall_rows);
        // The two kinds are dealt from opposite ends, so that the clusters are out of step.
        short_.next = Dense::cluster() + (Dense::cluster() < first_round() ? 0 : first_round());
        tall_.next = Dense::clusters() - 1 - Dense::cluster();
    }

    TILE_DEVICE void add_up(Sequence& sequence, u32 own_rows) const {
        sequence.rows_before = before_lane(own_rows, 0, [](u32 left, u32 right) { return left + right; });
        sequence.count = __shfl_sync(~0u, sequence.rows_before + own_rows, 31) * this->grid_.columns;
    }

    // The clusters in the first round of short tiles. The others have a tall tile more instead.
    TILE_DEVICE u32 first_round() const { return Dense::clusters() - tall_.count % Dense::clusters(); }

    // Whether the block is less far through the short groups than through the tall ones.
    TILE_DEVICE bool takes_short() const {
        return u64{short_.next} * tall_.count < u64{tall_.next + 1} * short_.count;
    }

    TILE_DEVICE u32 run() const { return (groups_.count + 31) / 32; }

    TILE_DEVICE u32 clamped(u32 offset) const {
        return min(static_cast<u32>(max(load_global<i32>(groups_.offsets + offset), 0)), groups_.rows);
    }

    TILE_DEVICE u32 end_of(u32 group, u32 begin) const { return max(clamped(group + 1), begin); }

    static TILE_DEVICE u32 tile_rows(u32 begin, u32 end) { return (end - begin + Plan::HEIGHT - 1) / Plan::HEIGHT; }

    static TILE_DEVICE u32 rows_of_kind(bool is_short, u32 begin, u32 end) {
        return (end - begin <= Plan::HEIGHT) == is_short ? tile_rows(begin, end) : 0;
    }

    // An exclusive scan: the values of all lower lanes joined, and `start` in lane 0.
    template <class Join>
    static TILE_DEVICE u32 before_lane(u32 value, u32 start, Join join) {
        const u32 lane = threadIdx.x % 32;
        TILE_UNROLL
        for (u32 distance = 1; distance < 32; distance *= 2) {
            const u32 lower = __shfl_up_sync(~0u, value, distance);
            if (lane >= distance) value = join(value, lower);
        }
        const u32 lower = __shfl_up_sync(~0u, value, 1);
        return lane == 0 ? start : lower;
    }
};

}  // namespace tile::detail

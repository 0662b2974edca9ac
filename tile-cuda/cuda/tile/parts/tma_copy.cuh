// A copy by the TMA between a tensor and a shared tile. One thread issues it.
#pragma once

#include "tile/shared_tile.cuh"

#if TILE_HAS_TMA

namespace tile::detail {

// A block's index among those that need the same tile, and the mask of all their ranks in the cluster.
struct Multicast {
    u32 sharer = 0;
    u32 ranks = 0;
};

// It reads of `Boxes`: `BOXES`, a box's `WIDTH` and `HEIGHT`, `origin(box)`, `SHARERS` and `UNIT_BITS`.
//
// The tile starts at (`contiguous`, `strided`) along the tensor's first two dimensions, counted in elements, and at up
// to three `outer` coordinates along the others.
template <class Boxes, class Tile>
class TmaCopy {
    using Element = typename Tile::Element;

public:
    // Loads this block's share of the boxes for all the sharers, and counts their bytes at `barrier` in each.
    template <class... Outer>
    static TILE_DEVICE void load(const TensorMap& map, SharedAddress tile, SharedAddress barrier, Multicast multicast,
                                 i32 contiguous, i32 strided, Outer... outer) {
        each_box(multicast.sharer, contiguous, strided, [&](Place box, i32 x, i32 y) {
            load_for_sharers(map, tile + offset(box), barrier, multicast, {x, y, static_cast<i32>(outer)...});
        });
    }

    // The same for a tile of which only the first `inside` rows are in the tensor, or with `BY_ROWS` false columns. The
    // TMA is slow to fill in rows, so boxes outside are left out, and the one across the edge comes by `edge_map`,
    // whose box is that short. What they would fill keeps its old contents. A hint to L2 is optional.
    template <bool BY_ROWS, class... Policy>
    static TILE_DEVICE void load_inside(const TensorMap& map, const TensorMap& edge_map, u32 inside, SharedAddress tile,
                                        SharedAddress barrier, Multicast multicast, i32 contiguous, i32 strided,
                                        i32 batch, Policy... policy) {
        each_box(multicast.sharer, contiguous, strided, [&](Place box, i32 x, i32 y) {
            const TensorMap& own = BY_ROWS && box.strided + Boxes::HEIGHT > inside ? edge_map : map;
            const bool is_wanted = (BY_ROWS ? box.strided : box.contiguous) < inside;
            if (is_wanted) load_for_sharers(own, tile + offset(box), barrier, multicast, {x, y, batch}, policy...);
        });
    }

    // What that brings to the barrier, if the tile has `SIDE` such rows or columns.
    template <bool BY_ROWS, u32 SIDE>
    static TILE_DEVICE u32 bytes_inside(u32 inside) {
        constexpr u32 GRAIN = BY_ROWS ? 1 : Boxes::WIDTH;
        constexpr u32 GRAIN_BYTES = Boxes::BOXES * Boxes::HEIGHT * Boxes::WIDTH / (SIDE / GRAIN) * BITS<Element> / 8;
        return (inside + GRAIN - 1) / GRAIN * GRAIN_BYTES;
    }

    static constexpr u32 BOXES = Boxes::BOXES, HEIGHT = Boxes::HEIGHT;

    static TILE_DEVICE u32 first_row(u32 box) { return Boxes::origin(box).strided; }

    // Loads one box, whose rows start at `strided` wherever they are in the tile.
    template <class... Outer>
    static TILE_DEVICE void load_one(const TensorMap& map, SharedAddress tile, SharedAddress barrier, u32 box,
                                     u32 contiguous, i32 strided, Outer... outer) {
        const Place origin = Boxes::origin(box);
        const i32 corner[] = {in_units(contiguous + origin.contiguous), strided, static_cast<i32>(outer)...};
        load_box(tile + offset(origin), map, corner, barrier);
    }

    // Brings the same share into L2.
    template <class... Outer>
    static TILE_DEVICE void prefetch(
        const TensorMap& map, Multicast multicast, i32 contiguous, i32 strided, Outer... outer) {
        each_box(multicast.sharer, contiguous, strided, [&](Place, i32 x, i32 y) {
            const i32 corner[] = {x, y, static_cast<i32>(outer)...};
            prefetch_box(map, corner);
        });
    }

    // Starts to store the tile, as one group for `wait_for_box_reads`. `store_box` says what it demands.
    template <class... Outer>
    static TILE_DEVICE void store(
        const TensorMap& map, SharedAddress tile, i32 contiguous, i32 strided, Outer... outer) {
        static_assert(Boxes::SHARERS == 1, "only a load is multicast");
        each_box(0, contiguous, strided, [&](Place box, i32 x, i32 y) {
            const i32 corner[] = {x, y, static_cast<i32>(outer)...};
            store_box(map, corner, tile + offset(box));
        });
        commit_box_stores();
    }

private:
    static TILE_DEVICE u32 offset(Place box) { return bytes_of<Element>(Tile::unswizzled(box)); }

    template <int RANK, class... Policy>
    static TILE_DEVICE void load_for_sharers(const TensorMap& map, SharedAddress box, SharedAddress barrier,
                                             [[maybe_unused]] Multicast multicast, const i32 (&corner)[RANK],
                                             Policy... policy) {
        if constexpr (Boxes::SHARERS > 1) multicast_box(box, map, corner, barrier, multicast.ranks, policy...);
        else load_box(box, map, corner, barrier, policy...);
    }

    // Coordinates add as unsigned numbers, since a box beyond the tensor's end may pass 2^31.
    template <class Visit>
    static TILE_DEVICE void each_box(u32 sharer, u32 contiguous, u32 strided, Visit visit) {
        const auto visit_from = [&](u32 first) {
            const Place box = Boxes::origin(first + sharer);
            visit(box, in_units(contiguous + box.contiguous), strided + box.strided);
        };
        // A producer has too few registers for the corners of many boxes.
        if constexpr (Boxes::BOXES > 4 * Boxes::SHARERS) {
            TILE_NO_UNROLL
            for (u32 first = 0; first < Boxes::BOXES; first += Boxes::SHARERS) visit_from(first);
        } else {
            TILE_UNROLL
            for (u32 first = 0; first < Boxes::BOXES; first += Boxes::SHARERS) visit_from(first);
        }
    }

    // A tile of elements smaller than a byte starts on a whole one.
    static TILE_DEVICE i32 in_units(u32 elements) {
        constexpr int UNIT = Boxes::UNIT_BITS, WIDTH = BITS<Element>;
        if constexpr (WIDTH < UNIT) return static_cast<i32>(elements) / (UNIT / WIDTH);
        else return elements * (WIDTH / UNIT);
    }
};

}  // namespace tile::detail

#endif

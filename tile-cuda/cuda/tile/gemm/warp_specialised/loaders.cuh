// How the producer of the warp-specialised schedule has the TMA copy the operands' k-blocks into the stages.
#pragma once

#include "tile/parts/tile_scheduler.cuh"
#include "tile/parts/tma_copy.cuh"

#if TILE_HAS_TMA

namespace tile::detail {

// It reads of `Plan`: the `Copy` of the tile that lies `AT` in a stage, and whether that `IS_K_MAJOR`.
template <class Plan>
struct BoxLoader {
    const TensorMap& map;
    u32 batch;
    // The tile's first row of A, or column of B.
    u32 first;
    Multicast multicast;
    bool is_read_once;

    // Only the first rows or columns, if no more are `inside`.
    TILE_DEVICE void load(SharedAddress stage, SharedAddress full, u32 k, const TensorMap& edge_map, u32 inside) const {
        if (is_read_once) load_with(stage, full, k, edge_map, inside, evict_first_policy());
        else load_with(stage, full, k, edge_map, inside);
    }

    TILE_DEVICE void load(SharedAddress stage, SharedAddress full, u32 k) const { load(stage, full, k, map, ~0u); }

    TILE_DEVICE void prefetch(u32 k) const { Plan::Copy::prefetch(map, multicast, contiguous(k), strided(k), batch); }

    template <class... Policy>
    TILE_DEVICE void load_with(
        SharedAddress stage, SharedAddress full, u32 k, const TensorMap& edge_map, u32 inside, Policy... policy) const {
        Plan::Copy::template load_inside<Plan::IS_K_MAJOR>(map, edge_map, inside, stage + Plan::AT, full, multicast,
                                                           contiguous(k), strided(k), batch, policy...);
    }

    TILE_DEVICE u32 contiguous(u32 k) const { return Plan::IS_K_MAJOR ? k : first; }
    TILE_DEVICE u32 strided(u32 k) const { return Plan::IS_K_MAJOR ? first : k; }
};

// `Plan::SIDE` rows of A or columns of B, as `Plan::IS_A` says. They come from the second matrix of a gated GEMM if
// `Plan::IS_UP`, and end early if `Plan::IS_GROUPED` or `Plan::NARROWS`. The blocks in a row of a multicast group share
// A, and those in a column share B. The kernel's K has `Plan::PARTS` steps for each of the matrix's, and
// `Plan::IS_WEIGHTS` if that is the caller's B.
template <class Mma, class Plan>
struct TmaLoader {
    using Copy = typename Plan::Copy;
    static constexpr u32 SIDE = Plan::SIDE;

    BoxLoader<Plan> boxes;
    const TensorMap& edge_map;
    // How many of the tile's rows of A, or columns of B, are loaded. No stored result depends on the others.
    u32 inside;

    template <class Parameters>
    static TILE_DEVICE void prefetch_maps(const Parameters& parameters) {
        prefetch_tensor_map(map_of(parameters));
        if constexpr (Plan::IS_K_MAJOR) prefetch_tensor_map(edge_of(parameters));
        if constexpr (Plan::IS_K_MAJOR && Plan::NARROWS) prefetch_tensor_map(narrowed_edge_of(parameters));
    }

    template <class Parameters>
    static TILE_DEVICE const TensorMap& map_of(const Parameters& parameters) {
        return Plan::IS_UP ? parameters.up : Plan::IS_A ? parameters.a : parameters.b;
    }

    template <class Parameters>
    static TILE_DEVICE const TensorMap& edge_of(const Parameters& parameters) {
        const TensorMap& edge = Plan::IS_UP ? parameters.up_edge : Plan::IS_A ? parameters.a_edge : parameters.b_edge;
        return parameters.has_edges & (Plan::IS_A ? 1 : 2) ? edge : map_of(parameters);
    }

    template <class Parameters>
    static TILE_DEVICE const TensorMap& narrowed_edge_of(const Parameters& parameters) {
        return parameters.has_edges & 4 ? parameters.narrowed_edge : parameters.b;
    }

    template <class Scheduler, class Parameters>
    static TILE_DEVICE TmaLoader of(const Parameters& parameters, const TileIndex& tile) {
        const Coordinate cta = Scheduler::coordinate();
        const u32 first = tile.first<Plan::IS_A>(SIDE);
        const u32 whole = Plan::IS_A ? parameters.rows : parameters.columns;
        const u32 extent = Plan::IS_GROUPED || Plan::NARROWS ? static_cast<u32>(tile.end.along<Plan::IS_A>()) : whole;
        u32 inside = min(extent - min(first, extent), SIDE);
        // No map can be cut to the end of a group, which the host does not know, so its last box comes whole.
        if constexpr (Plan::IS_GROUPED) inside = (inside + Copy::HEIGHT - 1) / Copy::HEIGHT * Copy::HEIGHT;
        const bool is_whole = Plan::NARROWS && inside == parameters.grid.width;
        const TensorMap& edge = is_whole ? narrowed_edge_of(parameters) : edge_of(parameters);
        const Multicast multicast = Plan::IS_A ? Multicast{cta.column, Scheduler::ranks_in_row()}
                                               : Multicast{cta.row, Scheduler::ranks_in_column()};
        const u32 batch = tile.batch * (Plan::IS_A ? parameters.a_batched : parameters.b_batched);
        const bool is_read_once = Plan::IS_WEIGHTS && (parameters.reads_weights_once || tile.reads_weights_once);
        return {{map_of(parameters), batch, first, multicast, is_read_once}, edge, inside};
    }

    TILE_DEVICE u32 bytes() const { return Copy::template bytes_inside<Plan::IS_K_MAJOR, SIDE>(inside); }

    TILE_DEVICE void load(SharedAddress stage, SharedAddress full, u32 k) const {
        boxes.load(stage, full, k / Plan::PARTS, edge_map, inside);
    }

    TILE_DEVICE void prefetch(u32 k) const {
        if (inside > 0) boxes.prefetch(k / Plan::PARTS);
    }
};

// Packed weights: a k-block's `Plan::Words`, and the rows of `Plan::Scales` from that of its first group on. Each block
// loads its own, which are few beside the activations.
template <class Mma, class Plan>
struct TmaWeightsLoader {
    BoxLoader<typename Plan::Words> words;
    BoxLoader<typename Plan::Scales> scales;
    u32 group_shift;
    u32 loaded_bytes;

    template <class Parameters>
    static TILE_DEVICE void prefetch_maps(const Parameters& parameters) {
        prefetch_tensor_map(parameters.a);
        prefetch_tensor_map(parameters.scales);
    }

    template <class Scheduler, class Parameters>
    static TILE_DEVICE TmaWeightsLoader of(const Parameters& parameters, const TileIndex& tile) {
        const u32 first = tile.row * Mma::M, batch = tile.batch * parameters.a_batched;
        const bool is_read_once = parameters.reads_weights_once || tile.reads_weights_once;
        return {{parameters.a, batch, first * Plan::WORDS_PER_COLUMN, {}, is_read_once},
                {parameters.scales, batch, first, {}, is_read_once},
                parameters.group_shift,
                parameters.weights_bytes};
    }

    TILE_DEVICE u32 bytes() const { return loaded_bytes; }

    TILE_DEVICE void load(SharedAddress stage, SharedAddress full, u32 k) const {
        words.load(stage, full, k / Plan::BLOCK_DEPTH);
        scales.load(stage, full, k >> group_shift);
    }

    TILE_DEVICE void prefetch(u32 k) const {
        words.prefetch(k / Plan::BLOCK_DEPTH);
        scales.prefetch(k >> group_shift);
    }
};

// All of a kernel's.
template <class... Loader>
struct TmaLoaders : Loader... {
    template <class Parameters>
    static TILE_DEVICE void prefetch_maps(const Parameters& parameters) { (Loader::prefetch_maps(parameters), ...); }

    template <class Scheduler, class Parameters>
    static TILE_DEVICE TmaLoaders of(const Parameters& parameters, const TileIndex& tile) {
        return {Loader::template of<Scheduler>(parameters, tile)...};
    }

    template <class Stage>
    TILE_DEVICE void load(const Stage& stage, u32 k) const {
        stage.commit_bytes((... + Loader::bytes()));
        (Loader::load(stage.address, stage.full, k), ...);
    }

    TILE_DEVICE void prefetch(u32 k) const { (Loader::prefetch(k), ...); }
};

}  // namespace tile::detail

#endif

// How the threads of the multistage schedule copy the operands' k-blocks into the stages.
#pragma once

#include "tile/parts/thread_copy.cuh"
#include "tile/parts/tile_scheduler.cuh"

namespace tile::detail {

// It reads of `Plan`: the `Tile` that lies `AT` in a stage, its `Copy`, and the `Iterator` over a matrix that
// `IS_ALIGNED` or not.
template <class Plan>
struct TileLoader {
    static constexpr bool IS_ALIGNED = Plan::IS_ALIGNED;

    typename Plan::Iterator source;

    TILE_DEVICE void load(SharedAddress stage) const {
        const typename Plan::Tile tile(stage + Plan::AT);
        if constexpr (Plan::IS_ALIGNED) Plan::Copy::load_async(source, tile, threadIdx.x);
        else Plan::Copy::load(source, tile, threadIdx.x);
    }

    TILE_DEVICE void load_inside(SharedAddress stage, int part, int parts) const {
        Plan::Copy::load_async_inside(source, typename Plan::Tile(stage + Plan::AT), threadIdx.x, part, parts);
    }
};

// `Plan::SIDE` rows of A or columns of B, as `Plan::IS_A` says, from step `k` on. They come from the second matrix of a
// gated GEMM if `Plan::IS_UP`. `is_inside` if no k-block but the last needs predicates. `end_k_block` follows the
// loads of each.
template <class Mma, class Plan>
struct ThreadLoader : TileLoader<Plan> {
    bool is_inside;

    template <class Parameters>
    static TILE_DEVICE ThreadLoader of(const Parameters& parameters, const TileIndex& tile, i64 k) {
        const auto& matrix = matrix_of(parameters);
        const i64 first = tile.first<Plan::IS_A>(i64{Plan::SIDE});
        const bool is_inside = Plan::IS_ALIGNED && first + Plan::SIDE <= (Plan::IS_A ? matrix.rows : matrix.columns);
        return {{{matrix.batch(tile.batch), threadIdx.x, Plan::IS_A ? first : k, Plan::IS_A ? k : first}}, is_inside};
    }

    template <class Parameters>
    static TILE_DEVICE const auto& matrix_of(const Parameters& parameters) {
        if constexpr (Plan::IS_UP) return parameters.up;
        else if constexpr (Plan::IS_A) return parameters.a;
        else return parameters.b;
    }

    // Of a K that is not sliced.
    template <class Parameters>
    static TILE_DEVICE u32 whole_k_blocks(const Parameters& parameters) {
        return static_cast<u64>(Plan::IS_A ? matrix_of(parameters).columns : matrix_of(parameters).rows) / Mma::K;
    }

    TILE_DEVICE void end_k_block(SharedAddress) {
        this->source.advance(Plan::IS_A ? 0 : Mma::K, Plan::IS_A ? Mma::K : 0);
    }
};

// The same for packed weights, whose K is never sliced. The rows of `Plan::Words` follow one another along K, and each
// stage gets the rows of `Plan::Scales` from that of its first group on.
template <class Mma, class Plan>
struct ThreadWeightsLoader : TileLoader<typename Plan::Words> {
    TileLoader<typename Plan::Scales> scales;
    bool is_inside;
    u32 group_shift;
    u64 k = 0;

    template <class Parameters>
    static TILE_DEVICE ThreadWeightsLoader of(const Parameters& parameters, const TileIndex& tile, i64) {
        const i64 first = tile.first<true>(i64{Mma::M});
        return {{{parameters.a.batch(tile.batch), threadIdx.x, 0, first * Plan::WORDS_PER_COLUMN}},
                {{parameters.scales.batch(tile.batch), threadIdx.x, 0, first}},
                first + Mma::M <= parameters.scales.columns,
                parameters.group_shift};
    }

    TILE_DEVICE void end_k_block(SharedAddress stage) {
        scales.load(stage);
        scales.source.advance(((k + Mma::K) >> group_shift) - (k >> group_shift), 0);
        this->source.advance(Mma::K / Plan::BLOCK_DEPTH, 0);
        k += Mma::K;
    }
};

// All of a kernel's.
template <class... Loader>
struct ThreadLoaders : Loader... {
    static constexpr bool ARE_ALIGNED = (Loader::IS_ALIGNED && ...);

    template <class Parameters>
    static TILE_DEVICE ThreadLoaders of(const Parameters& parameters, const TileIndex& tile, i64 k) {
        return {Loader::of(parameters, tile, k)...};
    }

    // Whether K is just so many whole k-blocks.
    template <class Parameters>
    static TILE_DEVICE bool are_whole(const Parameters& parameters, u32 count) {
        return ((Loader::whole_k_blocks(parameters) == count) & ...);
    }

    TILE_DEVICE bool are_inside() const { return (Loader::is_inside & ...); }
    TILE_DEVICE void load(SharedAddress stage) const { (Loader::load(stage), ...); }
    TILE_DEVICE void end_k_block(SharedAddress stage) { (Loader::end_k_block(stage), ...); }

    TILE_DEVICE void load_inside(SharedAddress stage, int part, int parts) const {
        (Loader::load_inside(stage, part, parts), ...);
    }
};

}  // namespace tile::detail

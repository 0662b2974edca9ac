// How the threads of the multistage schedule fill its stages.
#pragma once

#include "tile/gemm/multistage/factor.cuh"

namespace tile::detail {

// Where in shared memory the stage after the one at `at` lies.
template <class Plan>
TILE_DEVICE u32 next_stage(u32 at) {
    return at == (Plan::STAGES - 1) * Plan::STAGE_BYTES ? 0 : at + Plan::STAGE_BYTES;
}

// A thread's share of the copies into the stages. Past the end of K they fill zeros that nobody multiplies, which keeps
// the count of groups steady.
template <class Plan>
struct Copier {
    typename Plan::LoadA a;
    typename Plan::LoadB b;
    u32 stage_at = 0;

    // Starts a stage's copies, whatever their bounds.
    TILE_DEVICE void copy() const {
        copy_bounded(a, typename Plan::SharedA(shared_memory() + stage_at));
        copy_bounded(b, typename Plan::SharedB(shared_memory() + stage_at + Plan::B_AT));
    }

    // Starts one of `parts` of a stage whose tiles lie wholly inside their matrices.
    TILE_DEVICE void copy_inside(int part, int parts) const {
        copy_part(a, typename Plan::SharedA(shared_memory() + stage_at), part, parts);
        copy_part(b, typename Plan::SharedB(shared_memory() + stage_at + Plan::B_AT), part, parts);
    }

    TILE_DEVICE void end_stage() {
        commit_copies();
        // The lines of packed weights follow one another along K.
        a.advance(Plan::HAS_WEIGHTS ? Plan::LoadA::ROWS : 0, Plan::HAS_WEIGHTS ? 0 : Plan::TILE_K);
        b.advance(Plan::TILE_K, 0);
        stage_at = next_stage<Plan>(stage_at);
    }

    template <class Map>
    static TILE_DEVICE bool takes_part() {
        return Map::THREADS == Plan::THREADS || threadIdx.x < Map::THREADS;
    }

    template <class Load, class Shared>
    static TILE_DEVICE void copy_bounded(const Load& source, const Shared& target) {
        using Map = typename Load::Map;
        if (!takes_part<Map>()) return;
        if constexpr (Plan::ALIGNED) {
            // A real loop keeps this behind a branch. Straight code would be predicated, and issued in every stage.
            constexpr int HALF = Map::ACCESSES % 2 == 0 ? Map::ACCESSES / 2 : 1;
            TILE_NO_UNROLL
            for (int first = 0; first < Map::ACCESSES; first += HALF) {
                TILE_UNROLL
                for (int access = first; access < first + HALF; ++access) {
                    source.copy_async(target.template address<Map>(threadIdx.x, access), access);
                }
            }
        } else {
            target.template store<Map>(threadIdx.x, source.load());
        }
    }

    template <class Load, class Shared>
    static TILE_DEVICE void copy_part(const Load& source, const Shared& target, int part, int parts) {
        using Map = typename Load::Map;
        TILE_UNROLL
        for (int access = 0; access < Map::ACCESSES; ++access) {
            if (access * parts / Map::ACCESSES != part || !takes_part<Map>()) continue;
            source.template copy_async<true>(target.template address<Map>(threadIdx.x, access), access);
        }
    }
};

// The same with the scales of packed weights. Each stage gets the lines from that of its first group on.
template <class Plan>
struct CopierWithScales : Copier<Plan> {
    typename Plan::LoadScales scales;
    u32 group_shift;
    u64 k = 0;

    TILE_DEVICE void end_stage() {
        const SharedAddress after_words = shared_memory() + this->stage_at + Plan::SharedA::BYTES;
        this->copy_bounded(scales, typename Plan::SharedScales(after_words));
        scales.advance(((k + Plan::TILE_K) >> group_shift) - (k >> group_shift), 0);
        k += Plan::TILE_K;
        Copier<Plan>::end_stage();
    }
};

// The copier of the tile at (row, column), and whether that lies wholly inside its matrices.
template <class Plan>
TILE_DEVICE auto copier_of(
    const typename Plan::Parameters& parameters, u32 batch, i64 row, i64 column, bool& is_whole) {
    const typename Plan::LoadB b(parameters.b.batch(batch), threadIdx.x, 0, column);
    is_whole = Plan::ALIGNED && column + Plan::TILE_N <= parameters.b.columns;
    if constexpr (Plan::HAS_WEIGHTS) {
        is_whole &= row + Plan::TILE_M <= parameters.scales.columns;
        return CopierWithScales<Plan>{{{parameters.a, threadIdx.x, 0, row * Plan::WORDS_PER_COLUMN}, b},
                                      {parameters.scales, threadIdx.x, 0, row}, parameters.group_shift};
    } else {
        is_whole &= row + Plan::TILE_M <= parameters.a.rows;
        return Copier<Plan>{{parameters.a.batch(batch), threadIdx.x, row, 0}, b};
    }
}

}  // namespace tile::detail

// Split-K policies. The warps that have partial sums of the same elements leave them in slots of shared memory, and one
// of them adds them up. It always does so in the same order, so that results do not vary from run to run.
//
// `reduce` is true in the warps that then hold whole sums. The slots reuse the memory of the stages.
#pragma once

#include "tile/parts/thread.cuh"
#include "tile/shared_tile.cuh"

namespace tile::detail {

// Integers wrap, as they do in the tensor cores.
template <class Sums>
TILE_DEVICE void add_sums(Sums& sums, const Sums& more) {
    TILE_UNROLL
    for (int index = 0; index < Sums::WORDS; ++index) {
        auto& sum = sums.words[index];
        if constexpr (SAME<typename Sums::Element, i32>) sum = static_cast<u32>(sum) + more.words[index];
        else sum += more.words[index];
    }
}

struct NoSplitK {
    template <class Accumulators>
    static TILE_DEVICE bool reduce(const Accumulators&, Thread, u32 = 0) { return true; }
};

// It reads of `Plan`: a `Slot` for one warp's accumulators, its lanes' `Map` of it, and where the first lies `AT`.
template <class Plan>
class PartialSums {
    using Slot = typename Plan::Slot;
    using Map = typename Plan::Map;

public:
    using Run = Vector<typename Slot::Element, Map::ELEMENTS_PER_ACCESS>;

    // Calls `visit(address, run)` for each of a lane's runs of accumulators in that slot.
    template <class Visit>
    static TILE_DEVICE void each_run(u32 number, Thread thread, Visit visit) {
        TILE_UNROLL
        for (int run = 0; run < Map::ACCESSES; ++run) {
            visit(slot(number).template address<Map>(thread.lane(), run), run);
        }
    }

    static TILE_DEVICE auto load(u32 number, Thread thread) { return slot(number).template load<Map>(thread.lane()); }

private:
    static TILE_DEVICE Slot slot(u32 number) { return Slot(shared_memory() + Plan::AT + number * Slot::BYTES); }
};

// Among the `Plan::SPLITS` warps that lie along k. Each leaves its partial sums in `Plan::slot(warp)`, and the first
// `Plan::OWNERS` warps add up their own slot and those that follow it. Nobody may still use the stages.
template <class Plan>
struct WarpSplitK {
    template <class Accumulators>
    static TILE_DEVICE bool reduce(Accumulators& accumulators, Thread thread) {
        using Partial = PartialSums<Plan>;
        Partial::each_run(Plan::slot(thread.warp), thread, [&](SharedAddress address, int run) {
            store_shared(address, accumulators.template part<Partial::Run::LENGTH>(run));
        });
        __syncthreads();
        if (thread.warp >= Plan::OWNERS) return false;
        accumulators = Partial::load(Plan::slot(thread.warp), thread);
        for (u32 part = 1; part < Plan::SPLITS; ++part) {
            add_sums<Accumulators>(accumulators, Partial::load(Plan::slot(thread.warp) + part, thread));
        }
        return true;
    }
};

#if TILE_HAS_CLUSTERS

// Among the multicast groups of a cluster, which then has one tile. Each group sends a warp's partial sums to group
// `Plan::owner(warp, splits)`, where they lie side by side from `Plan::first_slot(warp, splits)` on. The owner adds
// them to its own.
//
// The network between multiprocessors is what takes the time. So if `Plan::COLUMNS_IN_RUN` is above 0, only the runs of
// the tile's first `width` columns are sent. No stored result depends on the others.
template <class Plan, class Scheduler>
struct ClusterSplitK {
    template <class Accumulators>
    static TILE_DEVICE bool reduce(Accumulators& accumulators, Thread thread, u32 width) {
        using Partial = PartialSums<Plan>;
        using Run = typename Partial::Run;
        const u32 split = Scheduler::split(), splits = Scheduler::splits();
        if (splits <= 1) return true;
        // Every block must have finished with its stages. Only the full barrier orders what threads copied there.
        if constexpr (Plan::THREADS_FILL_STAGES) cluster_sync();
        else cluster_meet();
        const u32 owner = Plan::owner(thread.warp, splits), first = Plan::first_slot(thread.warp, splits);
        if (owner != split) {
            const u32 rank = Scheduler::first_rank(owner) + Scheduler::rank_in_group();
            Partial::each_run(first + split, thread, [&](SharedAddress address, int run) {
                const bool is_wanted = Plan::COLUMNS_IN_RUN == 0 || u32(run * Plan::COLUMNS_IN_RUN) < width;
                store_to_peer(address, rank, accumulators.template part<Run::LENGTH>(run), is_wanted);
            });
        }
        cluster_sync();
        if (owner != split) return false;
        TILE_NO_UNROLL
        for (u32 other = 1; other < splits; ++other) {
            add_sums<Accumulators>(accumulators, Partial::load(first + (split ^ other), thread));
        }
        return true;
    }
};

#endif

}  // namespace tile::detail

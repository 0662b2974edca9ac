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
//
// Each owner counts the bytes at an mbarrier of its own, from `Plan::BARRIERS_AT` on. A second barrier of the whole
// cluster would first wait for every store to drain.
template <class Plan, class Scheduler>
struct ClusterSplitK {
    template <class Accumulators>
    static TILE_DEVICE bool reduce(Accumulators& accumulators, Thread thread, u32 width) {
        using Partial = PartialSums<Plan>;
        using Run = typename Partial::Run;
        const u32 split = Scheduler::split(), splits = Scheduler::splits();
        if (splits <= 1) return true;
        const u32 owner = Plan::owner(thread.warp, splits), first = Plan::first_slot(thread.warp, splits);
        const u32 runs = runs_to_send<Accumulators::LENGTH / Run::LENGTH>(width);
        const SharedAddress barrier = shared_memory() + Plan::BARRIERS_AT + thread.warp * sizeof(u64);
        const bool counts_bytes = HAS_ASYNC_STORES && owner == split && thread.lane() == 0;
        if (counts_bytes) barrier_init(barrier, 1), fence_barrier_init();
        // Every block must have finished with its stages. Only the full barrier orders threads' own accesses to them.
        if constexpr (Plan::THREADS_USE_STAGES) cluster_sync();
        else cluster_meet();
        // Bytes may come before they are expected, since the phase also waits for this arrival.
        if (counts_bytes) barrier_expect(barrier, (splits - 1) * runs * 32 * sizeof(Run));
        if (owner != split) {
            const u32 rank = Scheduler::first_rank(owner) + Scheduler::rank_in_group();
            Partial::each_run(first + split, thread, [&](SharedAddress address, u32 run) {
                const Run sums = accumulators.template part<Run::LENGTH>(run);
                if constexpr (!HAS_ASYNC_STORES) store_to_peer(address, rank, sums, run < runs);
                else if (run - run % 2 < runs) store_to_peer_async(address, barrier, rank, sums);
            });
        }
        if constexpr (!HAS_ASYNC_STORES) cluster_sync();
        if (owner != split) return false;
        if constexpr (HAS_ASYNC_STORES) barrier_wait(barrier, 0);
        TILE_NO_UNROLL
        for (u32 other = 1; other < splits; ++other) {
            add_sums<Accumulators>(accumulators, Partial::load(first + (split ^ other), thread));
        }
        return true;
    }

private:
    // They go in twos, since an asynchronous store takes a branch and not a predicate.
    template <u32 RUNS>
    static TILE_DEVICE u32 runs_to_send([[maybe_unused]] u32 width) {
        if constexpr (constexpr u32 COLUMNS = 2 * Plan::COLUMNS_IN_RUN; COLUMNS == 0) return RUNS;
        else return min((width + COLUMNS - 1) / COLUMNS * 2, RUNS);
    }
};

#endif

}  // namespace tile::detail

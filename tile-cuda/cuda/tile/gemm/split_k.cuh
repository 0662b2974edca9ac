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
    static TILE_DEVICE bool reduce(const Accumulators&, Thread) { return true; }
};

// It reads of `Plan`: a `Slot` for one warp's accumulators, its lanes' `Map` of it, and where the first lies `AT`.
template <class Plan>
class PartialSums {
    using Slot = typename Plan::Slot;
    using Map = typename Plan::Map;

public:
    using Run = Vector<typename Slot::Element, Map::ELEMENTS_PER_ACCESS>;

    // Calls `write(address, run)` with each of a lane's runs of accumulators.
    template <class Accumulators, class Write>
    static TILE_DEVICE void leave(u32 number, const Accumulators& accumulators, Thread thread, Write write) {
        TILE_UNROLL
        for (int access = 0; access < Map::ACCESSES; ++access) {
            const Run run = accumulators.template part<Run::LENGTH>(access);
            write(slot(number).template address<Map>(thread.lane(), access), run);
        }
    }

    template <class Accumulators>
    static TILE_DEVICE void add_up(u32 first, u32 count, Accumulators& accumulators, Thread thread) {
        accumulators = slot(first).template load<Map>(thread.lane());
        for (u32 part = 1; part < count; ++part) {
            add_sums<Accumulators>(accumulators, slot(first + part).template load<Map>(thread.lane()));
        }
    }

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
        Partial::leave(Plan::slot(thread.warp), accumulators, thread,
                       [](SharedAddress address, typename Partial::Run run) { store_shared(address, run); });
        __syncthreads();
        if (thread.warp >= Plan::OWNERS) return false;
        Partial::add_up(Plan::slot(thread.warp), Plan::SPLITS, accumulators, thread);
        return true;
    }
};

#if TILE_HAS_CLUSTERS

// Among the multicast groups of a cluster, which then has one tile. Each group sends a warp's partial sums to group
// `Plan::owner(warp, splits)`, where they lie side by side from `Plan::first_slot(warp, splits)` on.
template <class Plan, class Scheduler>
struct ClusterSplitK {
    template <class Accumulators>
    static TILE_DEVICE bool reduce(Accumulators& accumulators, Thread thread) {
        using Partial = PartialSums<Plan>;
        const u32 split = Scheduler::split(), splits = Scheduler::splits();
        if (splits <= 1) return true;
        // Every block must have finished with its stages. Only the full barrier orders what threads copied there.
        if constexpr (Plan::THREADS_FILL_STAGES) cluster_sync();
        else cluster_meet();
        const u32 owner = Plan::owner(thread.warp, splits), first = Plan::first_slot(thread.warp, splits);
        Partial::leave(first + split, accumulators, thread, [&](SharedAddress address, typename Partial::Run run) {
            store_to_peer(address, Scheduler::first_rank(owner) + Scheduler::rank_in_group(), run);
        });
        cluster_sync();
        if (owner == split) Partial::add_up(first, splits, accumulators, thread);
        return owner == split;
    }
};

#endif

}  // namespace tile::detail

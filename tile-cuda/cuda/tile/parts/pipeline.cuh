// Pipelines: stages of shared memory that producers fill and consumers read, in turn. They know nothing of what a
// stage holds.
#pragma once

#include "tile/parts/thread.cuh"

namespace tile::detail {

// Each stage has a "full" and an "empty" mbarrier. Every thread keeps its own position, and is either a producer or a
// consumer through one object. All must meet the stages in the same order.
template <int STAGE_COUNT, u32 STAGE_BYTES>
class Pipeline {
public:
    static constexpr int STAGES = STAGE_COUNT;
    static constexpr u32 BYTES = STAGES * STAGE_BYTES;

    // A stage that a producer has acquired. Each commit is one of the producers' arrivals.
    struct EmptyStage {
        SharedAddress address;
        SharedAddress full;

        // After this thread's ordinary stores.
        TILE_DEVICE void commit() const { barrier_arrive(full); }

        // Arrives when this thread's `cp.async`s have landed.
        TILE_DEVICE void commit_async_copies() const { barrier_arrive_after_copies(full); }

#if TILE_HAS_TMA
        // For that many threads, which have stored nothing.
        TILE_DEVICE void commit_for(u32 threads) const { barrier_arrive_for(full, threads); }

        // Before TMA loads that count that many bytes at `full`.
        TILE_DEVICE void commit_bytes(u32 bytes) const { barrier_expect(full, bytes); }
#endif
    };

    // A stage that a consumer holds. Whole warps call these. A release arrives in each of the `BLOCKS` blocks of the
    // cluster, from `first_rank` on, that multicast to the stage.
    struct FullStage {
        SharedAddress address;
        SharedAddress empty;

        // Without the fence, an arrival overtakes loads that are still queued, and the TMA overwrites what they want.
        static TILE_DEVICE void finish_loads() {
#if TILE_HAS_TMA
            fence_async_proxy();
#endif
            __syncwarp();
        }

        // One arrival for the warp, after its `wgmma`s have been waited for or after `finish_loads`.
        template <u32 BLOCKS>
        TILE_DEVICE void release_to(Thread thread, u32 first_rank) const {
            if (thread.lane() < BLOCKS) arrive<BLOCKS>(first_rank + thread.lane());
        }

        // One for each lane. Where threads both write and read a stage, racecheck does not see that one lane can speak
        // for the others.
        template <u32 BLOCKS>
        TILE_DEVICE void release_by_lanes_to(Thread, u32 first_rank) const {
            TILE_UNROLL
            for (u32 block = 0; block < BLOCKS; ++block) arrive<BLOCKS>(first_rank + block);
        }

        template <u32 BLOCKS>
        TILE_DEVICE void arrive([[maybe_unused]] u32 rank) const {
            if constexpr (BLOCKS == 1) barrier_arrive(empty);
#if TILE_HAS_CLUSTERS
            else barrier_arrive(empty, rank);
#else
            static_assert(BLOCKS == 1, "this architecture has no clusters");
#endif
        }
    };

    TILE_DEVICE Pipeline(SharedAddress stages, SharedAddress barriers) : stages_(stages), barriers_(barriers) {}

    // One thread calls this, and shows them to the others as `publish_barriers` does.
    TILE_DEVICE void init(u32 producer_arrivals, u32 consumer_arrivals) const {
        for (Pipeline each = *this; each.parity_ == 0; each.advance()) {
            barrier_init(each.full(), producer_arrivals);
            barrier_init(each.empty(), consumer_arrivals);
        }
    }

    // Waits until the consumers have released the next stage.
    TILE_DEVICE EmptyStage acquire() {
        // A new barrier counts as having finished the opposite parity, so the first round does not wait.
        barrier_wait(empty(), parity_ ^ 1);
        const EmptyStage stage{address(), full()};
        advance();
        return stage;
    }

    // Waits until the producers have filled the next stage.
    TILE_DEVICE FullStage wait() {
        barrier_wait(full(), parity_);
        const FullStage stage{address(), empty()};
        advance();
        return stage;
    }

    // Waits until every stage is released. A producer must, if other blocks release its stages: they arrive at its
    // barriers to the end, so its shared memory has to outlive their last stage.
    TILE_DEVICE void drain() {
        for (int stage = 0; stage < STAGES; ++stage) acquire();
    }

private:
    SharedAddress stages_;
    SharedAddress barriers_;
    u32 index_ = 0;
    u32 parity_ = 0;

    TILE_DEVICE SharedAddress address() const { return stages_ + index_ * STAGE_BYTES; }
    TILE_DEVICE SharedAddress full() const { return barriers_ + index_ * sizeof(u64); }
    TILE_DEVICE SharedAddress empty() const { return full() + STAGES * sizeof(u64); }

    TILE_DEVICE void advance() {
        if (++index_ == STAGES) {
            index_ = 0;
            parity_ ^= 1;
        }
    }
};

// Shows the mbarriers that a thread has initialised to its block, or to its whole cluster. Every thread calls it.
template <bool TO_CLUSTER>
TILE_DEVICE void publish_barriers([[maybe_unused]] bool has_initialised) {
#if TILE_HAS_CLUSTERS
    if (has_initialised) fence_barrier_init();
    if constexpr (TO_CLUSTER) cluster_meet();
#else
    static_assert(!TO_CLUSTER, "this architecture has no clusters");
#endif
    if constexpr (!TO_CLUSTER) __syncthreads();
}

// Every thread of the block both fills stages with `cp.async` and reads them. It commits `STAGES - 1` stages before its
// first `wait`, and then one before each further `wait`, even if it has nothing left to copy.
template <int STAGE_COUNT, u32 STAGE_BYTES>
class CommitGroupPipeline {
public:
    static constexpr int STAGES = STAGE_COUNT;
    static constexpr u32 BYTES = STAGES * STAGE_BYTES;

    TILE_DEVICE explicit CommitGroupPipeline(SharedAddress stages) : stages_(stages) {}

    // The stage to fill, which the last `wait` released.
    TILE_DEVICE SharedAddress acquire() const { return stages_ + write_at_; }

    TILE_DEVICE void commit() {
        commit_copies();
        write_at_ = after(write_at_);
    }

    // Gives the next full stage. Its barrier also releases the one before, which every thread has finished reading.
    TILE_DEVICE SharedAddress wait() {
        wait_for_copies<STAGES - 2>();
        __syncthreads();
        read_at_ = after(read_at_);
        return stages_ + read_at_;
    }

    // After this, the stages' memory is free for another use.
    TILE_DEVICE void drain() const {
        wait_for_copies<0>();
        __syncthreads();
    }

private:
    static constexpr u32 LAST = (STAGES - 1) * STAGE_BYTES;

    SharedAddress stages_;
    u32 write_at_ = 0;
    u32 read_at_ = LAST;

    static TILE_DEVICE u32 after(u32 at) { return at == LAST ? 0 : at + STAGE_BYTES; }
};

}  // namespace tile::detail

// The state of a launch. One cluster runs at a time, and each of its threads is a fibre on the launching host thread.
#pragma once

#include "emulator/engine/work.h"

namespace tile::detail::engine {

struct Block;
struct Warpgroup;

enum class Wait { NOTHING, WARP, BLOCK, CLUSTER, MBARRIER, WGMMA, REGISTERS, PAUSE, EXITED };

struct Thread {
    void* stack_pointer;
    u8* stack;
    Block* block;
    Warp* warp;
    // Null in a block's last threads, if they are fewer than 128.
    Warpgroup* warpgroup;
    // Counted through its block, and through its cluster.
    u32 index;
    u16 serial;
    // The calls that it is within.
    CallChain calls;
    Wait wait;
    // The offset in the kernel's code from which it last called the engine. Next to `calls`, both would be read in one
    // load, which stalls on the store that has just set this.
    u32 offset;
    // Which barrier it waits at, and from which line.
    u32 barrier;
    SourceLine source;
    // The warp-wide instruction that it has reached.
    const char* instruction;
    u32 lanes;
    void* arguments;

    std::vector<Copy> copies;
    Time copies_landed;
    // How many copies it had issued at each commit not yet waited for.
    std::vector<Time> copy_groups;
    std::vector<BoxStore> box_stores;
    u64 box_store_groups;
    Time box_stores_issued;
    // The agent that reads shared memory for those stores; the next writes global memory.
    u32 box_store_agent;
    bool has_fenced_barrier_init;
    u64 group_steps;
    u64 wgmmas_issued;
    // The value of `wgmmas_issued` at each commit not yet waited for.
    std::vector<u64> wgmma_groups;
    Registers registers;
    ThreadClock clock;

    Actor actor() const { return {*this, clock.agent, clock.time}; }
    // The latest time in that entry of a clock which is ordered before its next step.
    inline Time known_time(u32 entry) const;
    u32 lane() const { return index % LANES; }
    bool has_on_stack(const void* pointer, u64 bytes) const {
        return Span{number(stack), STACK_BYTES}.holds(number(pointer), bytes);
    }
};

using Waiters = std::vector<Thread*>;

struct Warp {
    Thread* threads;
    // Sets of lanes.
    u32 live, ready, arrived;
    bool queued;
    u32 registers;
    // Where its lanes wait at a barrier of the block.
    Thread* at_barrier;
    WarpClock clock;
};

Time Thread::known_time(u32 entry) const {
    const Time shared = clock.known && entry < clock.known->times.size() ? clock.known->times[entry] : 0;
    const u32 local = entry - warp->clock.first_agent;
    if (local >= WARP_ENTRIES) return shared;
    const Time own = local >= FENCED             ? clock.fenced[local - FENCED]
                     : local == lane()           ? clock.time
                     : local == COPIES + lane()  ? clock.copies_awaited
                                                 : 0;
    return std::max({shared, own, warp->clock.synced[local]});
}

// An instruction that all threads of a warpgroup must run, the thread that came first, and how many have come.
struct GroupStep {
    const char* instruction;
    u32 operand;
    const Thread* first;
    CallChain chain;
    u32 threads;
};

struct Warpgroup {
    std::vector<GroupStep> steps;
    u64 steps_done;
    const Thread* exited;
    // The time of its `wgmma`s is their number, from 1. These are the numbers of those with A in registers.
    u32 agent;
    std::vector<u32> from_registers;
    // Oldest first.
    std::vector<Wgmma> in_flight;
    u64 finished;
    // The least value of `finished` that lets a waiter go on.
    u64 wanted;
    Waiters waiters;
};

struct BlockBarrier {
    u32 expected, arrived, votes, result;
    Waiters waiters;
    Released released;
};

// When and where a thread saw that a phase was over.
struct Sighting {
    Time time;
    CallChain chain;
};

struct Mbarrier {
    u32 address;
    u32 arrivals, missing_arrivals;
    i64 missing_bytes;
    u32 parity;
    // Values of the block's `remote_arrivals`: at this barrier's latest, and at its latest in a finished phase.
    u64 latest_remote, finished_remote;
    std::vector<Box> loads;
    std::vector<CopyArrival> copy_arrivals;
    Waiters waiters;
    // The agent of its TMA loads, and how many it has had.
    u32 agent;
    Time loads_issued;
    // What has been released to it, and the same at the end of its latest phase.
    Released released;
    SharedClock finished;
    // Of that phase, by each thread of the block.
    std::vector<Sighting> sightings;
};

// Memory that is aligned as dynamic shared memory is.
struct alignas(1024) Page {
    u8 bytes[1024];
};

struct Block {
    Index index;
    u32 rank;
    u32 live;
    std::vector<Thread> threads;
    std::vector<Warp> warps;
    std::vector<Warpgroup> warpgroups;
    std::vector<Page> shared;
    std::vector<Cell> cells;
    BlockBarrier barriers[16];
    std::vector<Mbarrier> mbarriers;
    // How often other blocks have arrived at its mbarriers, and the latest such arrival that it has waited for.
    u64 remote_arrivals, awaited_remote;
    i64 spare_registers;
    Waiters register_waiters;
    bool previous_kernel_done;

    u8* at(u32 address) { return reinterpret_cast<u8*>(shared.data()) + (address - SHARED_START); }
    Cell* cell(u32 address) { return &cells[(address - SHARED_START) / CHUNK_BYTES]; }
};

struct Machine {
    const Launch& launch;
    Fault& fault;
    u64 random_state;
    std::vector<Page> parameters{};
    // The kernel's constants, its `__device__` variables and its `__shared__` variables.
    std::vector<Span> constants{}, variables{};
    Span static_shared{};
    // Where its library is loaded.
    Span code{};
    std::vector<u8*> stacks{};
    CallChains call_chains{};
    History history{};
    // By the word, and for reads and writes in turn.
    std::vector<Touch> touches{};

    // The number of the running cluster.
    u32 cluster{};
    Clocks clocks{};
    Released cluster_released{};
    std::vector<Block> blocks{};
    u32 live{};
    u64 steps{};
    bool failed{}, giving_way{};
    void* scheduler_stack_pointer{};
    std::vector<Warp*> ready{};
    Waiters paused{}, cluster_waiters{};
    std::vector<Multiply> known_forms{};
    MmaOperands mma_operands{};

    Thread& thread(u32 number) { return blocks[number / launch.threads].threads[number % launch.threads]; }

    // A number below `bound`, from SplitMix64.
    u64 random(u64 bound) {
        u64 mixed = random_state += 0x9E3779B97F4A7C15;
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
        return static_cast<u64>(__uint128_t{mixed ^ mixed >> 31} * bound >> 64);
    }
};

}  // namespace tile::detail::engine

// The barriers of a block and of a cluster, and mbarriers.
#include "emulator/engine/warp.h"

namespace tile::detail::engine {
namespace {

// An mbarrier's state lives in the engine. Its bytes hold this, which shows whether something has overwritten them.
constexpr u64 MBARRIER_MARK = 0xFFFFFFFF'FFFFFFFE;
// The most arrivals, and the most bytes, that a phase can count.
constexpr u32 MBARRIER_LIMIT = (1 << 20) - 1;

Mbarrier* mbarrier_at(Block& block, u32 address) {
    for (Mbarrier& barrier : block.mbarriers) {
        if (barrier.address == address) return &barrier;
    }
    return nullptr;
}

void arrive(Block& block, Mbarrier& barrier, u32 arrivals = 1) {
    if (barrier.missing_arrivals < arrivals) {
        fail("it arrives at the mbarrier at shared byte %u, whose phase has had all its %u arrivals",
             barrier.address - SHARED_START, barrier.arrivals);
    }
    barrier.missing_arrivals -= arrivals;
    release(*running, barrier.released);
    settle(block, barrier);
}

// A parity tells only two phases apart, so a thread that is late for one would wait for the wrong one. The rest of a
// warpgroup may go by one of its threads, as when that thread alone releases a stage.
void check_sightings(Block& block, Mbarrier& barrier) {
    for (size_t first = 0; first < barrier.sightings.size(); first += WARPGROUP_THREADS) {
        const Thread* late = nullptr;
        for (size_t index = first; index < std::min(first + WARPGROUP_THREADS, barrier.sightings.size()); ++index) {
            const Time time = barrier.sightings[index].time;
            if (!time) continue;
            late = barrier.released.at(block.threads[index].clock.agent) < time ? &block.threads[index] : nullptr;
            if (!late) break;
        }
        if (!late) continue;
        blame(*late, barrier.sightings[late->index].chain,
              text("its wait at the mbarrier at shared byte %u races with the end of the next phase, which would hide "
                   "the one that it waits for", barrier.address - SHARED_START),
              running ? describe_thread(machine->cluster, running->serial, *late) : "", running ? current_chain() : 0);
    }
    barrier.sightings.clear();
}

void open_cluster_barrier() {
    const SharedClock clock = snapshot(std::exchange(machine->cluster_released, {}));
    for (Thread* thread : machine->cluster_waiters) acquire(*thread, clock);
    for (Block& block : machine->blocks) block.awaited_remote = block.remote_arrivals;
    wake_all(machine->cluster_waiters);
}

// Counts a thread, and says whether it was the last.
bool join_barrier(Thread& thread, u32 number, u32 threads, bool waits, bool vote, SourceLine source) {
    Block& block = *thread.block;
    if (number >= std::size(block.barriers)) fail("a block has barriers 0 to 15, and no barrier %u", number);
    if (threads == 0 || (threads % LANES && threads != machine->launch.threads)) {
        fail("a barrier counts whole warps, not %u threads", threads);
    }
    BlockBarrier& barrier = block.barriers[number];
    if (barrier.arrived && barrier.expected != threads) {
        fail("it comes to barrier %u for %u threads, where others came for %u", number, threads, barrier.expected);
    }
    // Warps may come to one barrier from different lines, but the lanes of a warp may not.
    const Thread* other = thread.warp->at_barrier;
    if (other && other->wait == Wait::BLOCK && (other->source.line != source.line || other->barrier != number)) {
        fail("the warp diverges: this thread is at the barrier at %s:%d, and thread %u at the one at %s:%d",
             source.file, source.line, other->index, other->source.file, other->source.line);
    }
    thread.warp->at_barrier = &thread;
    thread.barrier = number;
    thread.source = source;
    barrier.expected = threads;
    barrier.votes += vote;
    release(thread, barrier.released);
    if (waits) barrier.waiters.push_back(&thread);
    if (++barrier.arrived < threads) return false;
    barrier.arrived = 0;
    barrier.result = std::exchange(barrier.votes, 0);
    // It holds all that each waiter knew.
    const SharedClock clock = snapshot(std::exchange(barrier.released, {}));
    for (Thread* waiter : barrier.waiters) waiter->clock.known = clock;
    if (waits) barrier.waiters.pop_back();
    wake_all(barrier.waiters);
    return true;
}

}  // namespace

u32 sync_threads(u32 number, u32 threads, bool vote, SourceLine source) {
    note_caller();
    if (join_barrier(*running, number, threads, true, vote, source)) {
        give_way();
    } else {
        sleep(Wait::BLOCK);
    }
    return running->block->barriers[number].result;
}

void arrive_threads(u32 number, u32 threads, SourceLine source) {
    note_caller();
    // The hardware counts whole warps.
    converge_aligned("bar.arrive", number, [&](auto) {
        for (u32 lane = 0; lane < LANES; ++lane) {
            join_barrier(running->warp->threads[lane], number, threads, false, false, source);
        }
    });
}

void sync_cluster(bool releases) {
    note_caller();
    if (std::exchange(running->has_fenced_barrier_init, false) || releases) {
        release(*running, machine->cluster_released);
    } else {
        release_completions(*running, machine->cluster_released);
    }
    machine->cluster_waiters.push_back(running);
    settle_cluster();
    // The last to come has been woken already, and lets the others go first.
    machine->giving_way = machine->cluster_waiters.empty();
    sleep(machine->giving_way ? Wait::NOTHING : Wait::CLUSTER);
}

void fence_barrier_init() { running->has_fenced_barrier_init = true; }

void settle_cluster() {
    if (machine->cluster_waiters.size() == machine->live && machine->live) open_cluster_barrier();
}

Block& peer(const char* what, u32 rank) {
    if (rank >= machine->blocks.size()) {
        fail("%s names rank %u in a cluster of %zu", what, rank, machine->blocks.size());
    }
    Block& block = machine->blocks[rank];
    if (block.live == 0) fail("%s reaches the block of rank %u, which has exited", what, rank);
    return block;
}

Mbarrier& find_mbarrier(const char* what, Block& block, u32 address) {
    check_shared("an mbarrier", address, sizeof(u64), sizeof(u64));
    Mbarrier* barrier = mbarrier_at(block, address);
    if (!barrier || std::memcmp(block.at(address), &MBARRIER_MARK, sizeof(u64)) != 0) {
        fail("%s uses the mbarrier at shared byte %u of rank %u, which %s", what, address - SHARED_START, block.rank,
             barrier ? "has been overwritten" : "is not initialised");
    }
    note_shared(Op::BARRIER_USE, running->actor(), block, address, sizeof(u64));
    return *barrier;
}

// Starts the next phase if this one is complete.
void settle(Block& block, Mbarrier& barrier) {
    if (barrier.missing_arrivals || barrier.missing_bytes) return;
    barrier.missing_arrivals = barrier.arrivals;
    barrier.parity ^= 1;
    check_sightings(block, barrier);
    Time landed = barrier.loads_issued;
    for (const Box& load : barrier.loads) landed = std::min(landed, load.time - 1);
    release_agent(barrier.released, barrier.agent, landed);
    barrier.finished = snapshot(barrier.released);
    barrier.finished_remote = barrier.latest_remote;
    wake_all(barrier.waiters);
}

void barrier_init(u32 address, u32 arrivals) {
    note_caller();
    Block& block = *running->block;
    if (arrivals == 0 || arrivals > MBARRIER_LIMIT) {
        fail("an mbarrier counts 1 to %u arrivals, not %u", MBARRIER_LIMIT, arrivals);
    }
    sometimes_yield();
    check_shared("an mbarrier", address, sizeof(u64), sizeof(u64));
    note_shared(Op::BARRIER_INIT, running->actor(), block, address, sizeof(u64));
    std::memcpy(block.at(address), &MBARRIER_MARK, sizeof(u64));
    Mbarrier* barrier = mbarrier_at(block, address);
    if (!barrier) barrier = &block.mbarriers.emplace_back();
    if (!barrier->waiters.empty() || !barrier->loads.empty() || !barrier->copy_arrivals.empty()) {
        fail("it initialises the mbarrier at shared byte %u, which is in use", address - SHARED_START);
    }
    *barrier = {};
    barrier->address = address;
    barrier->arrivals = barrier->missing_arrivals = arrivals;
    barrier->agent = machine->clocks.new_agent();
}

void barrier_expect(u32 address, u32 bytes) {
    note_caller();
    Mbarrier& barrier = find_mbarrier("barrier_expect", *running->block, address);
    barrier.missing_bytes += bytes;
    if (barrier.missing_bytes > MBARRIER_LIMIT) {
        fail("an mbarrier counts up to %u bytes, not %lld", MBARRIER_LIMIT, barrier.missing_bytes);
    }
    arrive(*running->block, barrier);
}

void barrier_arrive(u32 address, u32 rank, u32 arrivals) {
    note_caller();
    Block& block = peer("barrier_arrive", rank);
    Mbarrier& barrier = find_mbarrier("barrier_arrive", block, address);
    if (&block != running->block) barrier.latest_remote = ++block.remote_arrivals;
    arrive(block, barrier, arrivals);
    // Whoever waited goes first, and overwrites what this thread should have finished reading.
    pause();
}

void barrier_complete(u32 address, u32 rank, u32 bytes) {
    note_caller();
    Block& block = peer("an asynchronous store", rank);
    Mbarrier& barrier = find_mbarrier("an asynchronous store", block, address);
    if (&block != running->block) barrier.latest_remote = ++block.remote_arrivals;
    barrier.missing_bytes -= bytes;
    release(*running, barrier.released);
    settle(block, barrier);
}

void barrier_wait(u32 address, u32 parity) {
    note_caller();
    if (parity > 1) fail("barrier_wait takes a parity of 0 or 1, not %u", parity);
    for (Block& block = *running->block;;) {
        Mbarrier& barrier = find_mbarrier("barrier_wait", block, address);
        if (barrier.parity != parity) {
            block.awaited_remote = std::max(block.awaited_remote, barrier.finished_remote);
            acquire(*running, barrier.finished);
            barrier.sightings.resize(block.threads.size());
            barrier.sightings[running->index] = {running->clock.time, current_chain()};
            return;
        }
        barrier.waiters.push_back(running);
        running->barrier = address;
        sleep(Wait::MBARRIER);
    }
}

}  // namespace tile::detail::engine

// The barriers of a block and of a cluster, and mbarriers.
#include <utility>

#include "emulator/engine/machine.h"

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

void arrive(Mbarrier& barrier) {
    if (barrier.missing_arrivals == 0) {
        fail("it arrives at the mbarrier at shared byte %u, whose phase has had all its %u arrivals",
             barrier.address - SHARED_START, barrier.arrivals);
    }
    --barrier.missing_arrivals;
    settle(barrier);
}

void open_cluster_barrier() {
    for (Block& block : machine->blocks) block.awaited_remote = block.remote_arrivals;
    wake_all(machine->cluster_waiters);
}

}  // namespace

u32 sync_threads(u32 number, u32 threads, bool vote, Site site) {
    Thread& thread = *running;
    Block& block = *thread.block;
    if (number >= std::size(block.barriers)) fail("a block has barriers 0 to 15, and no barrier %u", number);
    if (threads == 0 || (threads % LANES && threads != machine->launch.threads)) {
        fail("a barrier counts whole warps, not %u threads", threads);
    }
    BlockBarrier& barrier = block.barriers[number];
    if (!barrier.waiters.empty() && barrier.expected != threads) {
        fail("it waits at barrier %u for %u threads, where others wait for %u", number, threads, barrier.expected);
    }
    // Warps may come to one barrier from different lines, but the lanes of a warp may not.
    const Thread* other = thread.warp->at_barrier;
    if (other && other->wait == Wait::BLOCK && (other->site.line != site.line || other->barrier != number)) {
        fail("the warp diverges: this thread is at the barrier at %s:%d, and thread %u at the one at %s:%d", site.file,
             site.line, other->index, other->site.file, other->site.line);
    }
    thread.warp->at_barrier = &thread;
    thread.barrier = number;
    thread.site = site;
    barrier.expected = threads;
    barrier.votes += vote;
    if (barrier.waiters.size() + 1 < threads) {
        barrier.waiters.push_back(&thread);
        sleep(Wait::BLOCK);
        return barrier.result;
    }
    const u32 votes = barrier.result = std::exchange(barrier.votes, 0);
    wake_all(barrier.waiters);
    give_way();
    return votes;
}

void cluster_sync() {
    if (machine->cluster_waiters.size() + 1 < machine->live) {
        machine->cluster_waiters.push_back(running);
        return sleep(Wait::CLUSTER);
    }
    open_cluster_barrier();
    give_way();
}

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
    return *barrier;
}

// Starts the next phase if this one is complete.
void settle(Mbarrier& barrier) {
    if (barrier.missing_arrivals || barrier.missing_bytes) return;
    barrier.missing_arrivals = barrier.arrivals;
    barrier.parity ^= 1;
    barrier.finished_remote = barrier.latest_remote;
    wake_all(barrier.waiters);
}

void barrier_init(u32 address, u32 arrivals) {
    Block& block = *running->block;
    if (arrivals == 0 || arrivals > MBARRIER_LIMIT) {
        fail("an mbarrier counts 1 to %u arrivals, not %u", MBARRIER_LIMIT, arrivals);
    }
    store_shared(address, &MBARRIER_MARK, sizeof(u64), sizeof(u64));
    Mbarrier* barrier = mbarrier_at(block, address);
    if (!barrier) barrier = &block.mbarriers.emplace_back();
    if (!barrier->waiters.empty() || !barrier->loads.empty()) {
        fail("it initialises the mbarrier at shared byte %u, which is in use", address - SHARED_START);
    }
    *barrier = {address, arrivals, arrivals, 0, 0, 0, 0, {}, {}};
}

void barrier_expect(u32 address, u32 bytes) {
    Mbarrier& barrier = find_mbarrier("barrier_expect", *running->block, address);
    barrier.missing_bytes += bytes;
    if (barrier.missing_bytes > MBARRIER_LIMIT) {
        fail("an mbarrier counts up to %u bytes, not %lld", MBARRIER_LIMIT, barrier.missing_bytes);
    }
    arrive(barrier);
}

void barrier_arrive(u32 address, u32 rank) {
    Block& block = peer("barrier_arrive", rank);
    Mbarrier& barrier = find_mbarrier("barrier_arrive", block, address);
    if (&block != running->block) barrier.latest_remote = ++block.remote_arrivals;
    arrive(barrier);
    // Whoever waited goes first, and overwrites what this thread should have finished reading.
    pause();
}

void barrier_wait(u32 address, u32 parity) {
    if (parity > 1) fail("barrier_wait takes a parity of 0 or 1, not %u", parity);
    for (Block& block = *running->block;;) {
        Mbarrier& barrier = find_mbarrier("barrier_wait", block, address);
        if (barrier.parity != parity) {
            block.awaited_remote = std::max(block.awaited_remote, barrier.finished_remote);
            return;
        }
        barrier.waiters.push_back(running);
        running->barrier = address;
        sleep(Wait::MBARRIER);
    }
}

}  // namespace tile::detail::engine

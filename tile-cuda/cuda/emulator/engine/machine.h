// The state of a launch. One cluster runs at a time, and each of its threads is a fibre on the launching host thread.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <string>
#include <vector>

#include "emulator/engine.h"
#include "emulator/engine/numbers.h"

namespace tile::detail::engine {

constexpr u32 LANES = 32;
constexpr u32 ALL_LANES = ~0u;
constexpr u32 WARPGROUP_THREADS = 128;
// Where dynamic shared memory starts in the window, as on a card that reserves its first KiB.
constexpr u32 SHARED_START = 1024;
// Swizzles, `ldmatrix` and `wgmma` all move shared memory in chunks of this size.
constexpr u32 CHUNK_BYTES = 16;
// Repeated, it is a NaN in every float type.
constexpr u8 POISON = 0xFF;
// A kernel may use half of its stack. The rest is for the frame that oversteps, which the compiler bounds, and ours.
constexpr size_t STACK_BYTES = 1 << 20;

inline u64 number(const void* pointer) { return reinterpret_cast<u64>(pointer); }

struct Span {
    u64 start, bytes;

    bool holds(u64 address, u64 size) const { return address - start <= bytes && size <= bytes - (address - start); }
};

// ---- What Rust passes; src/emulator/engine.rs has the same structs.

struct Operand {
    const char* name;
    u64 name_bytes;
    u64 address;
    u64 bytes;
    bool writable;
};

struct Launch {
    const Kernel* kernel;
    const u8* parameters;
    u64 parameter_bytes;
    const Operand* operands;
    u64 operand_count;
    u64 seed;
    u64 step_limit;
    Index grid;
    u32 threads;
    u32 cluster;
    u32 shared_bytes;
    u32 registers;
    bool overlap_previous;
    bool has_wgmma;
    bool has_fp8;
    bool has_wide_f64;
};

struct Fault {
    // Whether a thread is at fault, rather than the launch as a whole.
    bool in_thread;
    Index block;
    u32 thread;
    char message[1024];
};

// ---- Work in flight.

struct Copy {
    u32 destination;
    u32 bytes;
    u32 valid_bytes;
    const void* source;
    u64 group;
};

// The emulator's contents for the 128 opaque bytes; src/emulator/tensor_map.rs writes them.
struct TensorMapFields {
    u64 signature;
    u64 address;
    u64 extent[3];
    u64 stride_bytes[2];
    u64 box_extent[3];
    u64 element_bytes;
    u64 swizzle_bytes;
    u64 rounds_to_tf32;
};

struct BoxLoad {
    TensorMapFields map;
    i64 corner[3];
    u32 destination;
};

struct Wgmma {
    const char* opcode;
    const char* immediates;
    u64 descriptors[2];
    bool accumulate;
    Multiply form;
    int scales[2];
    bool transposed[2];
    // The shared addresses of A's and B's chunks.
    std::vector<u32> chunks[2];
    u32 issuers;
    void* accumulators[WARPGROUP_THREADS];
    // Each thread's registers of A, if they take the place of a descriptor.
    const void* fragments[WARPGROUP_THREADS];
};

// ---- Threads, and what they wait at.

struct Block;
struct Warp;

enum class Wait { NOTHING, WARP, BLOCK, CLUSTER, MBARRIER, WGMMA, REGISTERS, PAUSE, EXITED };

struct Thread {
    void* stack_pointer;
    u8* stack;
    Block* block;
    Warp* warp;
    u32 index;
    Wait wait;
    // Which barrier it waits at, and from which line.
    u32 barrier;
    Site site;
    // The warp-wide instruction that it has reached.
    const char* instruction;
    u32 lanes;
    void* arguments;

    std::vector<Copy> copies;
    u64 copy_groups;
    bool wgmma_fenced;
    u64 wgmmas_issued;
    // The value of `wgmmas_issued` at each commit not yet waited for.
    std::vector<u64> wgmma_groups;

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
};

struct Warpgroup {
    // Oldest first.
    std::vector<Wgmma> in_flight;
    u64 finished;
    // The least value of `finished` that lets a waiter go on.
    u64 wanted;
    Waiters waiters;
};

struct BlockBarrier {
    u32 expected, votes, result;
    Waiters waiters;
};

struct Mbarrier {
    u32 address;
    u32 arrivals, missing_arrivals;
    i64 missing_bytes;
    u32 parity;
    // Values of the block's `remote_arrivals`: at this barrier's latest, and at its latest in a finished phase.
    u64 latest_remote, finished_remote;
    std::vector<BoxLoad> loads;
    Waiters waiters;
};

// Who is using a chunk of shared memory.
struct Chunk {
    u32 copies_in_flight;
    u32 wgmmas_in_flight;
    // One more than the block's count of proxy fences when a thread last wrote it; 0 after the TMA has.
    u64 written_before_fence;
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
    std::vector<Chunk> chunks;
    u64 proxy_fences;
    BlockBarrier barriers[16];
    std::vector<Mbarrier> mbarriers;
    // How often other blocks have arrived at its mbarriers, and the latest such arrival that it has waited for.
    u64 remote_arrivals, awaited_remote;
    i64 spare_registers;
    Waiters register_waiters;
    bool previous_kernel_done;

    u8* at(u32 address) { return reinterpret_cast<u8*>(shared.data()) + (address - SHARED_START); }
    Chunk& chunk(u32 address) { return chunks[(address - SHARED_START) / CHUNK_BYTES]; }
};

struct Machine {
    const Launch& launch;
    Fault& fault;
    u64 random_state;
    std::vector<Page> parameters{};
    // The kernel's constants, its `__device__` variables and its `__shared__` variables.
    std::vector<Span> constants{}, variables{};
    Span static_shared{};
    std::vector<u8*> stacks{};

    std::vector<Block> blocks{};
    u32 live{};
    u64 steps{};
    bool failed{}, giving_way{};
    void* scheduler_stack_pointer{};
    std::vector<Warp*> ready{};
    Waiters paused{}, cluster_waiters{};
    std::vector<Multiply> known_forms{};
    Factors factors{};

    // A number below `bound`, from SplitMix64.
    u64 random(u64 bound) {
        u64 mixed = random_state += 0x9E3779B97F4A7C15;
        mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
        mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
        return static_cast<u64>(__uint128_t{mixed ^ mixed >> 31} * bound >> 64);
    }
};

// Kernels read these at every branch, so they take the model of thread-local storage that needs no call.
[[gnu::tls_model("initial-exec")]] inline thread_local Machine* machine;
[[gnu::tls_model("initial-exec")]] inline thread_local Thread* running;
// The steps left before the running thread must let others run.
[[gnu::tls_model("initial-exec")]] inline thread_local i64 fuel;

template <class Visit>
void for_each_lane(u32 lanes, Visit visit) {
    for (; lanes; lanes &= lanes - 1) visit(static_cast<u32>(__builtin_ctz(lanes)));
}

// The hardware's swizzle of that width, 0 for none: bits 7 and up of an address flip bits 4 and up.
inline u32 swizzle(u32 address, u32 swizzle_bytes) {
    return swizzle_bytes ? address ^ (address >> 3 & (swizzle_bytes - CHUNK_BYTES)) : address;
}

// ---- fibre.cpp
bool borrow_stacks(std::vector<u8*>& stacks, size_t count);
void return_stacks(std::vector<u8*>& stacks);
void* prepare_fibre(u8* top, void (*entry)());
extern "C" void tile_switch_fibre(void** save, void* resume);

// ---- scheduler.cpp
void run_cluster();
void refuel();
void sleep(Wait wait);
void wake(Thread& thread);
void wake_all(Waiters& waiters);
void give_way();
void sometimes_yield();

// ---- deadlock.cpp
void report_deadlock();

// ---- memory.cpp
enum class Access { READ, WRITE };
void check_alignment(const char* what, u64 address, u32 alignment);
void check_shared(const char* what, u32 address, u32 bytes, u32 alignment);
void check_global(const char* what, u64 address, u64 bytes, u32 alignment, Access access);
void check_pointer(const char* what, const void* pointer, u64 bytes, u32 alignment, Access access);
void note_write(const char* what, Block& block, u32 address, u32 bytes);
void begin_async_write(const char* what, Block& block, u32 address, u32 bytes);
void end_async_write(Block& block, u32 address, u32 bytes, bool by_tma);

// ---- barriers.cpp
Block& peer(const char* what, u32 rank);
Mbarrier& find_mbarrier(const char* what, Block& block, u32 address);
void settle(Mbarrier& barrier);
void settle_cluster();

// ---- tma.cpp and wgmma.cpp
void land_box(Block& block, Mbarrier& barrier);
bool can_finish_wgmma(const Warpgroup& group);
void finish_wgmmas(Block& block, Warpgroup& group);

}  // namespace tile::detail::engine

// What a kernel asks of the engine, the shared object that runs its threads and models its instructions.
// Every kernel includes this, so it includes nothing: standard headers would treble a kernel's build time.
#pragma once

namespace tile {

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned int;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

namespace detail::engine {

// What `TILE_KERNEL` exports.
template <class Parameters>
struct KernelOf {
    void (*run)(const Parameters& parameters);
    u32 parameter_bytes;
    u32 most_threads;
    u32 blocks_per_multiprocessor;
};

using Kernel = KernelOf<u8>;

struct Index {
    u32 x, y, z;
};

// A line of the kernel's source.
struct SourceLine {
    const char* file;
    int line;
};

enum class Shuffle { INDEX, UP, DOWN, XOR };

// What an atomic add works on. The 16-bit floats come alone or in pairs.
enum class Addend { INTEGER, F16, BF16, F32, F64 };

// What an atomic does: add, set some bits whatever they were, or something else.
enum class Update { SUM, BITS, OTHER };

#pragma GCC visibility push(default)

// ---- scheduler.cpp

[[gnu::const]] Index thread_index();
[[gnu::const]] Index block_index();
[[gnu::const]] Index block_shape();
[[gnu::const]] Index grid_shape();
[[gnu::const]] u32 cluster_rank();
// Lets every other thread run as far as it can.
void pause();

// ---- faults.cpp

// Ends the launch with an error that names the running thread.
[[noreturn, gnu::format(printf, 1, 2)]] void fail(const char* format, ...);
// Clang would merge its calls, and so lose their lines.
#if defined(__clang__)
[[clang::nomerge]]
#endif
[[noreturn]] void fail_index(const char* what, i64 index, i64 length, i64 shared_byte = -1);

// ---- memory.cpp

[[gnu::const]] u32 shared_memory();
void* shared_to_generic(u32 address);
u32 generic_to_shared(const void* pointer);
void load_shared(void* value, u32 address, u32 bytes, u32 alignment);
void store_shared(u32 address, const void* value, u32 bytes, u32 alignment);
void store_to_peer(u32 address, u32 rank, const void* value, u32 bytes);
void load_global(void* value, const void* address, u32 bytes, u32 alignment);
void store_global(void* address, const void* value, u32 bytes, u32 alignment);
// Returns what the 2, 4 or 8 bytes held before.
u64 compare_and_swap(void* address, u32 bytes, u64 expected, u64 desired, Update update);
void add_global(void* address, Addend addend, u64 value, u32 bytes);
void scatter_global(void* address, const void* value, u32 bytes);
void allow_unwritten_reads(u32 address, u32 bytes);
void fence_threads();
void fence_async_proxy();
void wait_for_previous_kernel();

// ---- numbers.cpp

[[gnu::const]] u16 narrow_f16(f32 value);
[[gnu::const]] u16 narrow_bf16(f32 value);
[[gnu::const]] f32 widen_f16(u16 bits);
[[gnu::const]] u32 permute_bytes(u32 low, u32 high, u32 selector);

// ---- warp.cpp

void sync_warp(u32 lanes);
u64 shuffle(Shuffle mode, u32 lanes, u64 value, u32 operand, u32 width);
u32 ballot(u32 lanes, bool vote);
void load_matrices(u32* words, u32 row, int matrices, bool transposed);
void store_matrices(u32 row, const u32* words, int matrices, bool transposed);

// ---- warpgroup.cpp

void set_registers(u32 registers, bool increase);
void wgmma_fence();

// ---- barriers.cpp

// Waits at one of the block's 16 barriers for `threads` threads, and counts their votes.
u32 sync_threads(u32 barrier, u32 threads, bool vote, SourceLine source);
void arrive_threads(u32 barrier, u32 threads, SourceLine source);
void sync_cluster(bool releases);
void fence_barrier_init();
void barrier_init(u32 barrier, u32 arrivals);
void barrier_expect(u32 barrier, u32 bytes);
void barrier_arrive(u32 barrier, u32 rank, u32 arrivals = 1);
// Counts bytes that the thread has stored in that block.
void barrier_complete(u32 barrier, u32 rank, u32 bytes);
void barrier_wait(u32 barrier, u32 parity);

// ---- copies.cpp

void copy_async(u32 destination, const void* source, u32 bytes, u32 valid_bytes);
void commit_copies();
void wait_for_copies(u32 pending);
void arrive_after_copies(u32 barrier);

// ---- tma.cpp

void check_tensor_map(const void* map);
void prefetch_box(const void* map, const i32* corner, u32 rank);
void load_box(u32 destination, const void* map, const i32* corner, u32 rank, u32 barrier, u32 blocks);
void store_box(const void* map, const i32* corner, u32 rank, u32 source);
void commit_box_stores();
void wait_for_box_stores(u32 pending, bool only_reads);

// ---- mma.cpp and wgmma.cpp

void mma(const char* opcode, void* d, const void* a, const void* b);
// A is the thread's `fragment` if there is one, and otherwise the descriptor `a`.
void wgmma(const char* opcode, const char* immediates, void* d, const void* fragment, u64 a, u64 b, bool accumulate);
void wgmma_commit();
void wgmma_wait(u32 pending);

#pragma GCC visibility pop

}  // namespace detail::engine
}  // namespace tile

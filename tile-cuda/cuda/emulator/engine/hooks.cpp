// Kernels are compiled with the instrumentation of the compiler's sanitizers, but link to these functions in place of
// the sanitizers' libraries. That is how plain C++ gets its pointers checked and its endless loops stopped.
#include "emulator/engine/machine.h"

namespace tile::detail::engine {
namespace {

// The start of the records that -fsanitize=undefined passes.
struct Location {
    const char* file;
    u32 line, column;
};

struct Misalignment {
    Location location;
    const void* type;
    u8 log_alignment;
};

inline void check_access(const void* pointer, u64 bytes, Access access) {
    // No thread runs while the kernel's library is being loaded.
    if (!running || running->has_on_stack(pointer, bytes) || bytes == 0) return;
    check_pointer(access == Access::READ ? "a load" : "a store", pointer, bytes, 1, access);
}

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

// ---- -fsanitize-coverage=trace-pc calls this in every basic block.

// The compiler that builds the engine builds the kernels too. Clang would skip some blocks, endless loops among them.
#if defined(__clang__)
extern const char tile_coverage_option[] = "-fsanitize-coverage=trace-pc,no-prune";
#else
extern const char tile_coverage_option[] = "-fsanitize-coverage=trace-pc";
#endif

void __sanitizer_cov_trace_pc() {
    if (--fuel < 0 && running) refuel();
}

// ---- -fsanitize=thread calls these around every function, and before every access that may leave the frame.

void __tsan_init() {}
void __tsan_func_exit() {}

void __tsan_func_entry(void*) {
    if (running && static_cast<u8*>(__builtin_frame_address(0)) < running->stack + STACK_BYTES / 2) {
        fail("it overflows its stack of %zu KiB", STACK_BYTES / 2 >> 10);
    }
}

#define TILE_ACCESSES(bytes)                                                                         \
    void __tsan_read##bytes(void* pointer) { check_access(pointer, bytes, Access::READ); }           \
    void __tsan_write##bytes(void* pointer) { check_access(pointer, bytes, Access::WRITE); }         \
    void __tsan_unaligned_read##bytes(void* pointer) { check_access(pointer, bytes, Access::READ); } \
    void __tsan_unaligned_write##bytes(void* pointer) { check_access(pointer, bytes, Access::WRITE); }
TILE_ACCESSES(1)
TILE_ACCESSES(2)
TILE_ACCESSES(4)
TILE_ACCESSES(8)
TILE_ACCESSES(16)
#undef TILE_ACCESSES

void __tsan_read_range(void* pointer, size_t bytes) { check_access(pointer, bytes, Access::READ); }
void __tsan_write_range(void* pointer, size_t bytes) { check_access(pointer, bytes, Access::WRITE); }

void* __tsan_memmove(void* to, const void* from, size_t bytes) {
    check_access(from, bytes, Access::READ);
    check_access(to, bytes, Access::WRITE);
    return std::memmove(to, from, bytes);
}

void* __tsan_memset(void* to, int byte, size_t bytes) {
    check_access(to, bytes, Access::WRITE);
    return std::memset(to, byte, bytes);
}

// Clang renames these calls itself; for GCC the linker's --wrap does.
[[gnu::alias("__tsan_memmove")]] void* __tsan_memcpy(void*, const void*, size_t);
[[gnu::alias("__tsan_memmove")]] void* __wrap_memcpy(void*, const void*, size_t);
[[gnu::alias("__tsan_memset")]] void* __wrap_memset(void*, int, size_t);

// ---- -fsanitize=alignment,bounds,integer-divide-by-zero calls these where the host could crash.

void __ubsan_handle_type_mismatch_v1_abort(const Misalignment* record, u64 address) {
    const u64 alignment = u64{1} << record->log_alignment;
    fail("the pointer at %s:%u is misaligned: its address is %llu past a multiple of %llu", record->location.file,
         record->location.line, address % alignment, alignment);
}

void __ubsan_handle_out_of_bounds_abort(const Location* location, void*) {
    fail("an array index is out of bounds at %s:%u", location->file, location->line);
}

void __ubsan_handle_divrem_overflow_abort(const Location* location, void*, void*) {
    fail("an integer is divided by zero at %s:%u", location->file, location->line);
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace tile::detail::engine

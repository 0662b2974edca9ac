// Loads, stores and asynchronous copies.
#pragma once

#include "tile/ptx/base.cuh"

namespace tile::detail {

// A byte offset in the block's shared-memory window.
using SharedAddress = u32;

// ---- Memory. `T` is moved whole, so its address must have its alignment.

// The start of the block's dynamic shared memory, aligned to 1024 bytes so that swizzles start in phase.
TILE_DEVICE SharedAddress shared_memory() {
    extern __shared__ __align__(1024) u8 tile_dynamic_shared[];
    return static_cast<SharedAddress>(__cvta_generic_to_shared(tile_dynamic_shared));
}

// Tells the emulator that these bytes may be read before they are written, since no result depends on them.
TILE_DEVICE void allow_unwritten_reads(SharedAddress, u32) {}

template <class T>
TILE_DEVICE T load_shared(SharedAddress address) {
    return *static_cast<const T*>(__cvta_shared_to_generic(address));
}

template <class T>
TILE_DEVICE void store_shared(SharedAddress address, const T& value) {
    *static_cast<T*>(__cvta_shared_to_generic(address)) = value;
}

template <class T>
TILE_DEVICE T load_global(const void* address) {
    return *static_cast<const T*>(address);
}

// Asks for the cache line to be brought into L2.
TILE_DEVICE void prefetch_global(const void* address) { asm volatile("prefetch.global.L2 [%0];" :: "l"(address)); }

template <class T>
TILE_DEVICE void store_global(void* address, const T& value) {
    if constexpr (sizeof(T) == 16 && alignof(T) == 16) {
        // Left to itself, the compiler at times splits a vector into four stores.
        u32 words[4];
        memcpy(words, &value, sizeof(T));
        asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};"
                     :: "l"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
    } else {
        *static_cast<T*>(address) = value;
    }
}

// ---- Matrices of 8x8 16-bit values. Lane 8i + r gives the address of row r of matrix i.

#define TILE_LDMATRIX(suffix)                                                                                         \
    if constexpr (MATRICES == 4) {                                                                                    \
        asm volatile("ldmatrix.sync.aligned.m8n8.x4" suffix ".shared.b16 {%0, %1, %2, %3}, [%4];"                      \
                     : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3]) : "r"(row) : "memory");          \
    } else if constexpr (MATRICES == 2) {                                                                             \
        asm volatile("ldmatrix.sync.aligned.m8n8.x2" suffix ".shared.b16 {%0, %1}, [%2];"                              \
                     : "=r"(words[0]), "=r"(words[1]) : "r"(row) : "memory");                                          \
    } else {                                                                                                          \
        asm volatile("ldmatrix.sync.aligned.m8n8.x1" suffix ".shared.b16 {%0}, [%1];"                                  \
                     : "=r"(words[0]) : "r"(row) : "memory");                                                          \
    }

template <int MATRICES, bool TRANSPOSED>
TILE_DEVICE void load_matrices(u32* words, SharedAddress row) {
    if constexpr (TRANSPOSED) {
        TILE_LDMATRIX(".trans")
    } else {
        TILE_LDMATRIX("")
    }
}

#undef TILE_LDMATRIX

// Four matrices; sm_90 and later.
template <bool TRANSPOSED>
TILE_DEVICE void store_matrices(SharedAddress row, const u32* words) {
    if constexpr (TRANSPOSED) {
        asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                     :: "r"(row), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
    } else {
        asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                     :: "r"(row), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]) : "memory");
    }
}

// ---- Asynchronous copies by one thread.

// Copies `valid_bytes` and fills the rest of the 4, 8 or 16 `BYTES` with zeros. With none valid, `source` is not read.
template <int BYTES>
TILE_DEVICE void copy_async(SharedAddress destination, const void* source, u32 valid_bytes) {
    if constexpr (BYTES == 16) {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;"
                     :: "r"(destination), "l"(source), "r"(valid_bytes) : "memory");
    } else {
        asm volatile("cp.async.ca.shared.global [%0], [%1], %3, %2;"
                     :: "r"(destination), "l"(source), "r"(valid_bytes), "n"(BYTES) : "memory");
    }
}

TILE_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Returns when at most the `PENDING` newest groups of this thread are unfinished.
template <int PENDING>
TILE_DEVICE void wait_for_copies() {
    asm volatile("cp.async.wait_group %0;" :: "n"(PENDING) : "memory");
}

}  // namespace tile::detail

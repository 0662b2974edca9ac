// The tensor memory accelerator. A box lands only when a thread waits at its mbarrier and no thread can run.
#include "emulator/engine/machine.h"

namespace tile::detail::engine {
namespace {

// "tile-map" in little-endian ASCII.
constexpr u64 TENSOR_MAP_SIGNATURE = 0x70616D2D656C6974;

u32 row_bytes(const TensorMapFields& map) { return map.box_extent[0] * map.element_bytes; }

u32 box_bytes(const TensorMapFields& map) { return row_bytes(map) * map.box_extent[1] * map.box_extent[2]; }

// Calls `visit` with each chunk's shared address, its global address, and how many of its bytes are in the tensor.
template <class Visit>
void for_each_box_chunk(const BoxLoad& box, Visit visit) {
    const TensorMapFields& map = box.map;
    const i64 tensor_row_bytes = map.extent[0] * map.element_bytes;
    u32 shared = box.destination;
    for (i64 z = box.corner[2]; z < box.corner[2] + i64(map.box_extent[2]); ++z) {
        for (i64 y = box.corner[1]; y < box.corner[1] + i64(map.box_extent[1]); ++y) {
            const bool row_inside = u64(y) < map.extent[1] && u64(z) < map.extent[2];
            const u64 row = map.address + y * map.stride_bytes[0] + z * map.stride_bytes[1];
            for (u32 within = 0; within < row_bytes(map); within += CHUNK_BYTES, shared += CHUNK_BYTES) {
                const i64 x = box.corner[0] * i64(map.element_bytes) + within;
                const u32 inside = row_inside && x >= 0 ? std::clamp<i64>(tensor_row_bytes - x, 0, CHUNK_BYTES) : 0;
                visit(swizzle(shared, map.swizzle_bytes), row + x, inside);
            }
        }
    }
}

void check_box(const char* what, const BoxLoad& box, Access access) {
    const TensorMapFields& map = box.map;
    if (map.swizzle_bytes && map.swizzle_bytes != row_bytes(map)) {
        fail("the emulator has no model of a box %u bytes wide under a %llu-byte swizzle", row_bytes(map),
             map.swizzle_bytes);
    }
    if (box.corner[0] * i64(map.element_bytes) % CHUNK_BYTES) {
        fail("%s is misaligned: its box starts at x = %lld, which is not a multiple of 16 bytes", what, box.corner[0]);
    }
    check_shared(what, box.destination, box_bytes(map), 128);
    u64 end = map.address;
    for_each_box_chunk(box, [&](u32 shared, u64 global, u32 inside) {
        check_shared(what, shared, CHUNK_BYTES, CHUNK_BYTES);
        if (inside) end = std::max(end, global + inside);
    });
    // Measured from the tensor's start, so that it cannot end up within another argument.
    check_global(what, map.address, end - map.address, CHUNK_BYTES, access);
}

// To nearest, ties to even. An infinity or a NaN stays as it is.
void round_to_tf32(void* chunk) {
    constexpr u32 EXPONENT = 0x7F800000, DROPPED = 0x1FFF;
    u32 words[CHUNK_BYTES / 4];
    std::memcpy(words, chunk, CHUNK_BYTES);
    for (u32& word : words) {
        if ((word & EXPONENT) != EXPONENT) word = (word + DROPPED / 2 + (word >> 13 & 1)) & ~DROPPED;
    }
    std::memcpy(chunk, words, CHUNK_BYTES);
}

}  // namespace

void check_tensor_map(const void* map) {
    if (running->has_on_stack(map, 1)) {
        fail("the tensor map is a local copy; the TMA reads it from the kernel's parameters or global memory");
    }
    check_alignment("a tensor map", number(map), 64);
    check_pointer("a tensor map", map, sizeof(TensorMapFields), 1, Access::READ);
    if (static_cast<const TensorMapFields*>(map)->signature != TENSOR_MAP_SIGNATURE) {
        fail("the tensor map was not encoded by this device");
    }
}

void load_box(u32 destination, const void* map, i32 x, i32 y, i32 z, u32 barrier, u32 ranks) {
    constexpr const char* WHAT = "a TMA load";
    check_tensor_map(map);
    const BoxLoad box{*static_cast<const TensorMapFields*>(map), {x, y, z}, destination};
    check_box(WHAT, box, Access::READ);
    for_each_lane(ranks, [&](u32 rank) {
        Block& block = peer(WHAT, rank);
        for_each_box_chunk(box, [&](u32 shared, u64, u32) { begin_async_write(WHAT, block, shared, CHUNK_BYTES); });
        find_mbarrier(WHAT, block, barrier).loads.push_back(box);
    });
    fuel -= box_bytes(box.map) / CHUNK_BYTES;
}

void land_box(Block& block, Mbarrier& barrier) {
    std::swap(barrier.loads[machine->random(barrier.loads.size())], barrier.loads.back());
    const BoxLoad& box = barrier.loads.back();
    for_each_box_chunk(box, [&](u32 shared, u64 global, u32 inside) {
        std::memset(block.at(shared), 0, CHUNK_BYTES);
        if (inside) std::memcpy(block.at(shared), reinterpret_cast<const void*>(global), inside);
        if (box.map.rounds_to_tf32) round_to_tf32(block.at(shared));
        end_async_write(block, shared, CHUNK_BYTES, true);
    });
    barrier.missing_bytes -= box_bytes(box.map);
    barrier.loads.pop_back();
    settle(barrier);
}

}  // namespace tile::detail::engine

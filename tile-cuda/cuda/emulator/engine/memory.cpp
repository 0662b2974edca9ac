// Loads, stores and atomics, and the checks that every access passes.
#include "emulator/engine/machine.h"

namespace tile::detail::engine {
namespace {

Span dynamic_shared() { return {number(running->block->shared.data()), machine->launch.shared_bytes}; }

u64 distance(const Span& span, u64 address) {
    if (address < span.start) return span.start - address;
    return address - span.start - std::min(address - span.start, span.bytes);
}

u64 distance(const Operand& operand, u64 address) { return distance(Span{operand.address, operand.bytes}, address); }

// Whether a pointer lies in shared memory, or most likely strayed from there.
bool is_meant_for_shared(u64 address) {
    constexpr u64 FARTHEST = 1 << 16;
    const Launch& launch = machine->launch;
    const u64 from_shared = distance(dynamic_shared(), address);
    const auto is_as_near = [&](const Operand& operand) { return distance(operand, address) <= from_shared; };
    return launch.shared_bytes > 0 && from_shared < FARTHEST &&
           std::none_of(launch.operands, launch.operands + launch.operand_count, is_as_near);
}

[[noreturn]] void fail_global(const char* what, u64 address, u64 bytes) {
    const Operand* operands = machine->launch.operands;
    const Operand* end = operands + machine->launch.operand_count;
    const Operand* nearest = std::min_element(operands, end, [&](const Operand& one, const Operand& other) {
        return distance(one, address) < distance(other, address);
    });
    if (nearest == end) fail("%s of %llu bytes at 0x%llx is out of bounds: there is no argument", what, bytes, address);
    const int length = static_cast<int>(nearest->name_bytes);
    if (Span{nearest->address, nearest->bytes}.holds(address, bytes)) {
        fail("%s of %llu bytes writes to `%.*s`, which is read-only", what, bytes, length, nearest->name);
    }
    fail("%s of %llu bytes is out of bounds: it is at byte %lld of the nearest argument, `%.*s`, which has %llu", what,
         bytes, static_cast<i64>(address - nearest->address), length, nearest->name, nearest->bytes);
}

template <class Visit>
void for_each_chunk(Block& block, u32 address, u32 bytes, Visit visit) {
    for (u32 at = address / CHUNK_BYTES * CHUNK_BYTES; at < address + bytes; at += CHUNK_BYTES) visit(block.chunk(at));
}

template <class Word>
u64 swap_word(void* address, Word expected, Word desired) {
    __atomic_compare_exchange_n(static_cast<Word*>(address), &expected, desired, false, __ATOMIC_SEQ_CST,
                                __ATOMIC_SEQ_CST);
    return expected;
}

}  // namespace

void check_alignment(const char* what, u64 address, u32 alignment) {
    if (const u64 excess = address & (alignment - 1)) {
        fail("%s is misaligned: its address is %llu past a multiple of %u", what, excess, alignment);
    }
}

void check_shared(const char* what, u32 address, u32 bytes, u32 alignment) {
    if (!Span{SHARED_START, machine->launch.shared_bytes}.holds(address, bytes)) {
        fail("%s of %u bytes is out of bounds: it is at byte %d of shared memory, which has %u", what, bytes,
             static_cast<i32>(address - SHARED_START), machine->launch.shared_bytes);
    }
    check_alignment(what, address, alignment);
}

void check_global(const char* what, u64 address, u64 bytes, u32 alignment, Access access) {
    const Launch& launch = machine->launch;
    const auto allows = [&](const Operand& operand) {
        return Span{operand.address, operand.bytes}.holds(address, bytes) &&
               (operand.writable || access == Access::READ);
    };
    if (std::none_of(launch.operands, launch.operands + launch.operand_count, allows)) {
        fail_global(what, address, bytes);
    }
    check_alignment(what, address, alignment);
    if (!running->block->previous_kernel_done) {
        fail("%s precedes wait_for_previous_kernel, in a launch that overlaps the previous one", what);
    }
}

// For a plain pointer, which can lead to any kind of memory.
void check_pointer(const char* what, const void* pointer, u64 bytes, u32 alignment, Access access) {
    const u64 address = number(pointer);
    const auto holds = [&](const Span& span) { return span.holds(address, bytes); };
    const auto any_holds = [&](const auto& spans) { return std::any_of(spans.begin(), spans.end(), holds); };
    if (running->has_on_stack(pointer, bytes)) return;
    // The checks take the time of several steps, and a thread that polls a flag would be slow to reach the limit.
    fuel -= 8;
    if (access == Access::READ) {
        if (holds({number(machine->parameters.data()), machine->launch.parameter_bytes})) return;
        if (any_holds(machine->constants)) return;
    } else {
        sometimes_yield();
    }
    if (any_holds(machine->variables)) return;
    if (holds(machine->static_shared)) return check_alignment(what, address, alignment);
    if (!holds(dynamic_shared()) && !is_meant_for_shared(address)) {
        return check_global(what, address, bytes, alignment, access);
    }
    const u32 shared = static_cast<u32>(address - dynamic_shared().start) + SHARED_START;
    check_shared(what, shared, static_cast<u32>(std::min<u64>(bytes, ~0u)), alignment);
    if (access == Access::WRITE) note_write(what, *running->block, shared, bytes);
}

void note_write(const char* what, Block& block, u32 address, u32 bytes) {
    for_each_chunk(block, address, bytes, [&](Chunk& chunk) {
        if (chunk.wgmmas_in_flight) {
            fail("%s to shared byte %u overwrites an operand of a wgmma in flight; a wait is missing, or a stage is "
                 "released early", what, address - SHARED_START);
        }
        chunk.written_before_fence = block.proxy_fences + 1;
    });
}

// The write can land at any moment from now on, so whoever reads before it has ended finds poison.
void begin_async_write(const char* what, Block& block, u32 address, u32 bytes) {
    note_write(what, block, address, bytes);
    for_each_chunk(block, address, bytes, [](Chunk& chunk) { ++chunk.copies_in_flight; });
    std::memset(block.at(address), POISON, bytes);
}

void end_async_write(Block& block, u32 address, u32 bytes, bool by_tma) {
    for_each_chunk(block, address, bytes, [&](Chunk& chunk) {
        --chunk.copies_in_flight;
        chunk.written_before_fence = by_tma ? 0 : block.proxy_fences + 1;
    });
}

u32 shared_memory() { return SHARED_START; }

void* shared_to_generic(u32 address) {
    return reinterpret_cast<void*>(dynamic_shared().start + address - SHARED_START);
}

u32 generic_to_shared(const void* pointer) {
    if (!dynamic_shared().holds(number(pointer), 0)) {
        fail("the emulator gives a shared address only to a pointer into dynamic shared memory");
    }
    return static_cast<u32>(number(pointer) - dynamic_shared().start) + SHARED_START;
}

void load_shared(void* value, u32 address, u32 bytes, u32 alignment) {
    check_shared("a load", address, bytes, alignment);
    std::memcpy(value, running->block->at(address), bytes);
}

void store_shared(u32 address, const void* value, u32 bytes, u32 alignment) {
    sometimes_yield();
    check_shared("a store", address, bytes, alignment);
    note_write("a store", *running->block, address, bytes);
    std::memcpy(running->block->at(address), value, bytes);
}

void store_to_peer(u32 address, u32 rank, const void* value, u32 bytes) {
    sometimes_yield();
    check_shared("a store to a peer", address, bytes, bytes);
    Block& block = peer("a store to a peer", rank);
    note_write("a store to a peer", block, address, bytes);
    std::memcpy(block.at(address), value, bytes);
}

void load_global(void* value, const void* address, u32 bytes, u32 alignment) {
    check_pointer("a load", address, bytes, alignment, Access::READ);
    std::memcpy(value, address, bytes);
}

void store_global(void* address, const void* value, u32 bytes, u32 alignment) {
    check_pointer("a store", address, bytes, alignment, Access::WRITE);
    std::memcpy(address, value, bytes);
}

u64 compare_and_swap(void* address, u32 bytes, u64 expected, u64 desired) {
    // Dear, so that a thread that spins on a lock soon gives way.
    fuel -= 256;
    check_pointer("an atomic access", address, bytes, bytes, Access::WRITE);
    if (bytes == 2) return swap_word<u16>(address, expected, desired);
    return bytes == 4 ? swap_word<u32>(address, expected, desired) : swap_word<u64>(address, expected, desired);
}

// The fence may stand anywhere between the write and its reader, so any thread's counts for the whole block.
void fence_async_proxy() { ++running->block->proxy_fences; }

void wait_for_previous_kernel() { running->block->previous_kernel_done = true; }

}  // namespace tile::detail::engine

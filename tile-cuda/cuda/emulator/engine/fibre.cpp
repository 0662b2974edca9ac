// Stacks, and the switch between them. `swapcontext` would make a system call at every switch.
#include <sys/mman.h>

#include <mutex>

#include "emulator/engine/machine.h"

// Saves the registers that a callee must keep, and the stack pointer in `*save`; then undoes that from `resume`.
asm(".pushsection .text\n.globl tile_switch_fibre\n.hidden tile_switch_fibre\n.p2align 4\ntile_switch_fibre:\n"
#if defined(__x86_64__)
    "push %rbp\n push %rbx\n push %r12\n push %r13\n push %r14\n push %r15\n"
    "mov %rsp, (%rdi)\n mov %rsi, %rsp\n"
    "pop %r15\n pop %r14\n pop %r13\n pop %r12\n pop %rbx\n pop %rbp\n"
#elif defined(__aarch64__)
    "stp x29, x30, [sp, -160]!\n stp x19, x20, [sp, 16]\n stp x21, x22, [sp, 32]\n stp x23, x24, [sp, 48]\n"
    "stp x25, x26, [sp, 64]\n stp x27, x28, [sp, 80]\n stp d8, d9, [sp, 96]\n stp d10, d11, [sp, 112]\n"
    "stp d12, d13, [sp, 128]\n stp d14, d15, [sp, 144]\n"
    "mov x2, sp\n str x2, [x0]\n mov sp, x1\n"
    "ldp x19, x20, [sp, 16]\n ldp x21, x22, [sp, 32]\n ldp x23, x24, [sp, 48]\n ldp x25, x26, [sp, 64]\n"
    "ldp x27, x28, [sp, 80]\n ldp d8, d9, [sp, 96]\n ldp d10, d11, [sp, 112]\n ldp d12, d13, [sp, 128]\n"
    "ldp d14, d15, [sp, 144]\n ldp x29, x30, [sp], 160\n"
#else
#error "the emulator runs on x86-64 and AArch64"
#endif
    "ret\n.popsection");

namespace tile::detail::engine {
namespace {

// Stacks outlive their launch, since the first touch of their pages costs more than a small kernel does.
std::mutex spare_stacks_lock;
std::vector<u8*>& spare_stacks = *new std::vector<u8*>;

}  // namespace

bool borrow_stacks(std::vector<u8*>& stacks, size_t count) {
    const std::lock_guard<std::mutex> guard(spare_stacks_lock);
    if (spare_stacks.size() < count) {
        const size_t bytes = (count - spare_stacks.size()) * STACK_BYTES;
        void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED) return false;
        // A thread touches a page or two of its stack; huge pages would make all of it resident.
        madvise(memory, bytes, MADV_NOHUGEPAGE);
        for (size_t at = 0; at < bytes; at += STACK_BYTES) spare_stacks.push_back(static_cast<u8*>(memory) + at);
    }
    stacks.assign(spare_stacks.end() - count, spare_stacks.end());
    spare_stacks.resize(spare_stacks.size() - count);
    return true;
}

void return_stacks(std::vector<u8*>& stacks) {
    const std::lock_guard<std::mutex> guard(spare_stacks_lock);
    spare_stacks.insert(spare_stacks.end(), stacks.begin(), stacks.end());
    stacks.clear();
}

// The stack pointer from which `tile_switch_fibre` enters `entry`, which must not return. `top` is aligned to 16.
void* prepare_fibre(u8* top, void (*entry)()) {
#if defined(__x86_64__)
    constexpr int WORDS = 8, RETURN_ADDRESS = 6;
#else
    constexpr int WORDS = 20, RETURN_ADDRESS = 1;
#endif
    u64* frame = reinterpret_cast<u64*>(top) - WORDS;
    std::fill_n(frame, WORDS, 0);
    frame[RETURN_ADDRESS] = reinterpret_cast<u64>(entry);
    return frame;
}

}  // namespace tile::detail::engine

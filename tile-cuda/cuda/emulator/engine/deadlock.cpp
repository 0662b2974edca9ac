// Says what each thread waits for, once none can go on.
#include <cstdarg>

#include "emulator/engine/machine.h"

namespace tile::detail::engine {
namespace {

[[gnu::format(printf, 1, 2)]] std::string text(const char* format, ...) {
    char buffer[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(buffer, sizeof buffer, format, arguments);
    va_end(arguments);
    return buffer;
}

std::string describe_wait(const Thread& thread) {
    const Block& block = *thread.block;
    switch (thread.wait) {
        case Wait::WARP:
            return text("at %s, which lanes 0x%08x do not reach", thread.instruction,
                        thread.lanes & thread.warp->live & ~thread.warp->arrived);
        case Wait::BLOCK: {
            const BlockBarrier& barrier = block.barriers[thread.barrier];
            return text("at the barrier at %s:%d, which only %zu of %u threads reach", thread.site.file,
                        thread.site.line, barrier.waiters.size(), barrier.expected);
        }
        case Wait::CLUSTER:
            return text("at cluster_sync, which only %zu of %u threads reach", machine->cluster_waiters.size(),
                        machine->live);
        case Wait::MBARRIER: {
            const auto is_awaited = [&](const Mbarrier& barrier) { return barrier.address == thread.barrier; };
            const Mbarrier& barrier = *std::find_if(block.mbarriers.begin(), block.mbarriers.end(), is_awaited);
            return text("at the mbarrier at shared byte %u, whose phase of parity %u lacks %u of %u arrivals and %lld "
                        "bytes", barrier.address - SHARED_START, barrier.parity, barrier.missing_arrivals,
                        barrier.arrivals, barrier.missing_bytes);
        }
        case Wait::WGMMA:
            return "for a wgmma that only part of the warpgroup issues";
        case Wait::REGISTERS:
            return "at setmaxnreg for more registers than the block's other warps release";
        default:
            return "";
    }
}

}  // namespace

void report_deadlock() {
    Fault& fault = machine->fault;
    std::string message = "deadlock:";
    for (const Block& block : machine->blocks) {
        for (size_t first = 0, end = 0; first < block.threads.size(); first = end) {
            const Thread& thread = block.threads[first];
            const std::string wait = describe_wait(thread);
            while (end < block.threads.size() && describe_wait(block.threads[end]) == wait) ++end;
            const bool several = end - first > 1;
            message += several ? text("\n  threads %zu to %zu", first, end - 1) : text("\n  thread %zu", first);
            if (machine->blocks.size() > 1) message += text(" of rank %u", block.rank);
            if (thread.wait == Wait::EXITED) {
                message += several ? " have exited" : " has exited";
                continue;
            }
            message += (several ? " wait " : " waits ") + wait;
            if (!fault.in_thread) fault = {true, block.index, thread.index, {}};
        }
    }
    if (message.size() >= sizeof fault.message) {
        message.resize(message.rfind('\n', sizeof fault.message - 16));
        message += "\n  and more";
    }
    std::strcpy(fault.message, message.c_str());
    machine->failed = true;
}

}  // namespace tile::detail::engine

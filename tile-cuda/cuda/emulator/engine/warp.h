// The meeting of a warp's lanes at one instruction.
#pragma once

#include "emulator/engine/machine.h"

namespace tile::detail::engine {

// Waits until the `lanes` that have not exited are all at `instruction`. The last to come calls `execute` with a
// function from a lane to its `arguments`.
template <class Arguments, class Execute>
void converge(const char* instruction, u32 lanes, Arguments& arguments, Execute execute) {
    Thread& thread = *running;
    Warp& warp = *thread.warp;
    const u32 own = 1u << thread.lane();
    if (!(lanes & own)) fail("its own lane is not in the mask 0x%08x that it gives to %s", lanes, instruction);
    thread.instruction = instruction;
    thread.lanes = lanes;
    thread.arguments = &arguments;
    warp.arrived |= own;
    const auto all_here = [&] {
        bool here = (lanes & warp.live & ~warp.arrived) == 0;
        if (here) for_each_lane(lanes & warp.live, [&](u32 lane) { here &= warp.threads[lane].lanes == lanes; });
        return here;
    };
    while (!all_here()) {
        sleep(Wait::WARP);
        if (!(warp.arrived & own)) return;
    }
    for_each_lane(lanes & warp.live & ~own, [&](u32 lane) {
        Thread& other = warp.threads[lane];
        if (other.instruction != instruction && std::strcmp(other.instruction, instruction) != 0) {
            fail("the warp diverges: this thread is at %s, and thread %u at %s", instruction, other.index,
                 other.instruction);
        }
        wake(other);
    });
    warp.arrived &= ~lanes;
    execute([&](u32 lane) -> Arguments& { return *static_cast<Arguments*>(warp.threads[lane].arguments); });
}

// The same for an instruction that needs all 32 lanes.
template <class Arguments, class Execute>
void converge_aligned(const char* instruction, Arguments& arguments, Execute execute) {
    converge(instruction, ALL_LANES, arguments, [&](auto of_lane) {
        if (const u32 absent = ~running->warp->live) {
            fail("%s needs a whole warp, and lanes 0x%08x have exited or do not exist", instruction, absent);
        }
        execute(of_lane);
    });
}

}  // namespace tile::detail::engine

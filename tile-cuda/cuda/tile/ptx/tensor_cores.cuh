// `mma.sync`, `wgmma`, and what a warpgroup does around it.
#pragma once

#include "tile/ptx/base.cuh"

#define TILE_UNWRAP(...) __VA_ARGS__

// d += a * b in a warp. `d`, `a` and `b` point to the registers that `outputs` and `inputs` list for `operands`.
#define TILE_MMA(opcode, d, a, b, operands, outputs, inputs) \
    asm volatile("mma.sync.aligned." opcode " " operands ";" : TILE_UNWRAP outputs : TILE_UNWRAP inputs)

// Starts d = a * b (+ d if `accumulate`) in a warpgroup, from two shared-memory descriptors. `operands` lists the
// registers of d from %3, and `immediates` is what follows scale-d.
#define TILE_WGMMA(opcode, immediates, d, a, b, accumulate, operands, outputs)                                        \
    asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %2, 0;\nwgmma.mma_async.sync.aligned." opcode " " operands          \
                 ", %0, %1, p" immediates ";\n}"                                                                       \
                 : "+l"(a), "+l"(b), "+r"(accumulate), TILE_UNWRAP outputs)

// The same with A in the registers that `inputs` lists. `operands` lists those of d from %2, and then those of A.
#define TILE_WGMMA_FROM_REGISTERS(opcode, immediates, d, a, b, accumulate, operands, outputs, inputs)                 \
    asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %1, 0;\nwgmma.mma_async.sync.aligned." opcode " " operands          \
                 ", %0, p" immediates ";\n}"                                                                           \
                 : "+l"(b), "+r"(accumulate), TILE_UNWRAP outputs : TILE_UNWRAP inputs)

// These two take d from the named registers that `operands` lists. Only the emulator keeps it where `d` points.
#define TILE_NAMED_WGMMA(opcode, immediates, d, a, b, accumulate, operands)                                           \
    asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %2, 0;\nwgmma.mma_async.sync.aligned." opcode " " operands          \
                 ", %0, %1, p" immediates ";\n}"                                                                       \
                 :: "l"(a), "l"(b), "r"(accumulate))

#define TILE_NAMED_WGMMA_FROM_REGISTERS(opcode, immediates, d, a, b, accumulate, operands, inputs)                    \
    asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %1, 0;\nwgmma.mma_async.sync.aligned." opcode " " operands          \
                 ", %0, p" immediates ";\n}"                                                                           \
                 :: "l"(b), "r"(accumulate), TILE_UNWRAP inputs)

// The `moves` that clear named registers, or read them into `outputs`.
#define TILE_MOVE_NAMED(moves, outputs) asm volatile(moves : TILE_UNWRAP outputs)

namespace tile::detail {

// Keeps the compiler from moving the making or the use of a value across a fence or a wait.
TILE_DEVICE void pin_register(f32& value) { asm volatile("" : "+f"(value) :: "memory"); }
TILE_DEVICE void pin_register(i32& value) { asm volatile("" : "+r"(value) :: "memory"); }
TILE_DEVICE void pin_register(u32& value) { asm volatile("" : "+r"(value) :: "memory"); }

// ptxas moves a wait above the arithmetic that was meant to overlap it, but moves nothing across this. It only signals
// a profiler's counter.
TILE_DEVICE void pin_schedule() { asm volatile("pmevent 0;" ::: "memory"); }

#if TILE_HAS_WGMMA

// Named registers, `sum0` and so on, which only ptxas sees. NVVM takes long over accumulators that are operands of
// each `wgmma`. A kernel declares them once, before its first branch, and inlines whatever uses them.
template <int COUNT>
TILE_DEVICE void declare_named_registers() { asm volatile(".reg .b32 sum<%0>;" :: "n"(COUNT)); }

TILE_DEVICE void wgmma_fence() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

TILE_DEVICE void wgmma_commit() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Returns when at most the `PENDING` newest groups of this warp are unfinished.
template <int PENDING>
TILE_DEVICE void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" :: "n"(PENDING) : "memory");
}

template <int REGISTERS>
TILE_DEVICE void release_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" :: "n"(REGISTERS));
}

template <int REGISTERS>
TILE_DEVICE void claim_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" :: "n"(REGISTERS));
}

#endif

}  // namespace tile::detail

// Scaling policies: what a block of K's partial sums is multiplied by when it is promoted.
#pragma once

#include "tile/parts/thread.cuh"
#include "tile/shared_tile.cuh"

namespace tile::detail {

struct NoScales {
    static TILE_DEVICE NoScales load(SharedAddress, Thread, int) { return {}; }

    template <class T>
    TILE_DEVICE T times(int, T partial) const { return partial; }

    template <class Accumulators>
    TILE_DEVICE void apply(Accumulators&) const {}
};

// The scales of a thread's rows of A and columns of B. It reads of each plan: the `Tile` that lies `AT` in a stage, the
// map that `Read`s it with a step for each block of K, and the `slot` in a step that serves each accumulator.
template <class A, class B>
struct BlockScales {
    template <class Plan>
    using Values = Vector<f32, Plan::Read::ACCESSES / Plan::Read::STEPS>;

    Values<A> a;
    Values<B> b;

    // Before that block is multiplied.
    static TILE_DEVICE BlockScales load(SharedAddress stage, Thread thread, int block) {
        return {read<A>(stage, thread, block), read<B>(stage, thread, block)};
    }

    TILE_DEVICE f32 times(int value, f32 partial) const {
        return partial * (a.get(A::slot(value)) * b.get(B::slot(value)));
    }

    template <class Accumulators>
    TILE_DEVICE void apply(Accumulators& partial) const {
        TILE_UNROLL
        for (int value = 0; value < Accumulators::LENGTH; ++value) partial.set(value, times(value, partial.get(value)));
    }

private:
    template <class Plan>
    static TILE_DEVICE Values<Plan> read(SharedAddress stage, Thread thread, int block) {
        return typename Plan::Tile(stage + Plan::AT).template load_step<typename Plan::Read>(thread.index, block);
    }
};

}  // namespace tile::detail

// Steps through a thread's accumulators in the order that an epilogue writes them.
#pragma once

#include "tile/vector.cuh"

namespace tile {

// `Iterator` is the generated type, which derives from this and adds the slots.
template <class Iterator, class T, int FRAGMENT_ELEMENTS, int ACCUMULATOR_ELEMENTS>
class FragmentIterator {
public:
    using Fragment = Vector<T, FRAGMENT_ELEMENTS>;
    using AccumulatorTile = Vector<T, ACCUMULATOR_ELEMENTS>;

    TILE_DEVICE explicit FragmentIterator(const AccumulatorTile& accumulators) : accumulators_(accumulators) {}

    TILE_DEVICE Fragment load(int index_offset = 0) const {
        Fragment fragment{};
        // Slots come in aligned pairs, so that narrow elements move a register at a time.
        TILE_UNROLL
        for (int pair = 0; pair < FRAGMENT_ELEMENTS / 2; ++pair) {
            const u32 slot = Iterator::step_slot(index_ + index_offset) + Iterator::position_slot(2 * pair);
            fragment.set_part(pair, accumulators_.template part<2>(slot / 2));
        }
        return fragment;
    }

    TILE_DEVICE void operator++() { ++index_; }
    TILE_DEVICE void operator--() { --index_; }

private:
    const AccumulatorTile& accumulators_;
    int index_ = 0;
};

}  // namespace tile

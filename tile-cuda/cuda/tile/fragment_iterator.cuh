// Steps through a thread's accumulators in the order that an epilogue writes them.
#pragma once

#include "tile/vector.cuh"

namespace tile::detail {

// `Iterator` is the generated type, which derives from this and adds the slots. A `T` is made of a `Part` from each
// plane: one for a real number, two for a complex one, and three for the sum of Gaussian products.
template <class Iterator, class T, class Part, int PLANE_COUNT, int STEPS, int STEP_LENGTH>
class FragmentIterator {
public:
    static constexpr int PLANES = PLANE_COUNT;
    static constexpr int ITERATIONS = STEPS;
    using Fragment = Vector<T, STEP_LENGTH>;
    using AccumulatorTile = Vector<Part, PLANES * STEPS * STEP_LENGTH>;
    using OutputAccumulatorTile = Vector<T, STEPS * STEP_LENGTH>;

    TILE_DEVICE explicit FragmentIterator(const AccumulatorTile& accumulators) : accumulators_(accumulators) {}

    // The fragment `index_offset` steps from the current one, which must exist.
    TILE_DEVICE Fragment load(int index_offset = 0) const { return at(index_ + index_offset); }

    TILE_DEVICE OutputAccumulatorTile load_all() const {
        OutputAccumulatorTile values{};
        TILE_UNROLL
        for (int step = 0; step < STEPS; ++step) values.set_part(step, at(step));
        return values;
    }

    TILE_DEVICE Iterator& operator++() { return ++index_, static_cast<Iterator&>(*this); }
    TILE_DEVICE Iterator& operator--() { return --index_, static_cast<Iterator&>(*this); }

private:
    const AccumulatorTile& accumulators_;
    int index_ = 0;

    TILE_DEVICE Fragment at(int step) const {
        Fragment fragment{};
        // Slots come in aligned pairs, so that narrow elements move a register at a time.
        TILE_UNROLL
        for (int pair = 0; pair < STEP_LENGTH / 2; ++pair) {
            const u32 slot = Iterator::step_slot(step) + Iterator::position_slot(2 * pair);
            if constexpr (PLANES == 1) {
                fragment.set_part(pair, accumulators_.template part<2>(slot / 2));
            } else {
                fragment.set(2 * pair, join(slot));
                fragment.set(2 * pair + 1, join(slot + 1));
            }
        }
        return fragment;
    }

    TILE_DEVICE T join(u32 slot) const {
        const Part first = accumulators_.get(slot), second = accumulators_.get(slot + Iterator::IMAGINARY_INDEX);
        if constexpr (PLANES == 2) {
            return T(first, second);
        } else {
            return T(first - accumulators_.get(slot + 2 * Iterator::IMAGINARY_INDEX), first + second);
        }
    }
};

}  // namespace tile::detail

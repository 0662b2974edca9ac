// Where K is split, the warps that share a part of D leave their sums in slots of shared memory, and one of them adds
// them up. It always does so in the same order, so that results do not vary from run to run.
#pragma once

#include "tile/shared_tile.cuh"

namespace tile::detail {

template <class Plan>
using PartialRun = Vector<typename Plan::Operator::Sum, Plan::PartialMap::ELEMENTS_PER_ACCESS>;

template <class Sum>
TILE_DEVICE void add_to(Sum& sum, Sum more) { sum += more; }

// Integers wrap, as they do in the tensor cores.
TILE_DEVICE void add_to(i32& sum, i32 more) { sum = static_cast<i32>(static_cast<u32>(sum) + static_cast<u32>(more)); }

// Calls `write(address, run)` with each of a lane's runs of sums.
template <class Plan, class Sums, class Write>
TILE_DEVICE void leave_partial_sums(SharedAddress slots, u32 slot, const Sums& sums, Write write) {
    using Map = typename Plan::PartialMap;
    const typename Plan::Partial tile(slots + slot * Plan::Partial::BYTES);
    TILE_UNROLL
    for (int access = 0; access < Map::ACCESSES; ++access) {
        write(tile.template address<Map>(threadIdx.x % 32, access),
              sums.template part<Map::ELEMENTS_PER_ACCESS>(access));
    }
}

template <class Plan, class Sums>
TILE_DEVICE void add_partial_sums(Sums& sums, SharedAddress slots, u32 first, u32 count) {
    const auto load = [&](u32 slot) {
        const typename Plan::Partial tile(slots + slot * Plan::Partial::BYTES);
        return tile.template load<typename Plan::PartialMap>(threadIdx.x % 32);
    };
    sums = load(first);
    for (u32 part = 1; part < count; ++part) {
        const Sums more = load(first + part);
        TILE_UNROLL
        for (int index = 0; index < sums.WORDS; ++index) add_to(sums.words[index], more.words[index]);
    }
}

}  // namespace tile::detail

// What an epilogue reads beside the sums. Loads start in `prefetch` or `start`, and overlap the multiplies.
// `arrive` ends them, and `values` gives a chunk in the order of the fragment iterator.
#pragma once

#include "tile/gemm/passage.cuh"
#include "tile/inputs.cuh"

namespace tile::detail {

template <class Plan, class Parts>
class MatrixInput {
    using Way = Passage<Plan, Parts>;
    using Values = typename Way::Values;

public:
    TILE_DEVICE void prefetch(const Inputs& inputs, const Site& site, int chunk) {
        lines_[chunk] = passage(inputs, site).start_load(chunk);
    }

    TILE_DEVICE void start(const Inputs&, const Site&) {}
    TILE_DEVICE void arrive(const Site&) const {}

    TILE_DEVICE Values values(const Inputs& inputs, const Site& site, int chunk) const {
        if (!Plan::Function::needs(inputs, Parts::SLOT)) return {};
        const Way way = passage(inputs, site);
        return way.finish_load(Plan::PREFETCHES_MATRICES ? lines_[chunk] : way.start_load(chunk), chunk);
    }

private:
    typename Way::Lines lines_[Plan::CHUNKS];

    static TILE_DEVICE Way passage(const Inputs& inputs, const Site& site) {
        auto matrix = inputs.matrix<typename Way::Element>(Parts::SLOT);
        // Nothing is read from a matrix without rows.
        if (!Plan::Function::needs(inputs, Parts::SLOT)) matrix.rows = 0;
        return Way(matrix, site);
    }
};

// A value for each row or each column. Many lanes need the same one, so the warp keeps its stretch in shared memory.
template <class Plan, class Parts>
class VectorInput {
    using Load = typename Parts::Load;
    using Fill = typename Load::Map;
    using Read = typename Parts::Read;
    using Line = typename Parts::Line;
    using Wide = typename Line::Element;

public:
    TILE_DEVICE void prefetch(const Inputs&, const Site&, int) {}

    TILE_DEVICE void start(const Inputs& inputs, const Site& site) {
        auto vector = inputs.matrix<typename Load::Element>(Parts::SLOT).batch(site.batch);
        if (!Plan::Function::needs(inputs, Parts::SLOT)) vector.rows = 0;
        const i64 row = Parts::PER_ROW ? site.row : 0, column = Parts::PER_ROW ? 0 : site.column;
        const Load source(vector, site.lane % Fill::THREADS, row, column);
        TILE_UNROLL
        for (int access = 0; access < Fill::ACCESSES; ++access) loaded_[access] = source.load_whole(access);
    }

    TILE_DEVICE void arrive(const Site& site) const {
        if (site.lane >= Fill::THREADS) return;
        Vector<Wide, Fill::ACCESSES> wide;
        TILE_UNROLL
        for (int access = 0; access < Fill::ACCESSES; ++access) wide.set(access, widen(loaded_[access].get(0)));
        Line(site.scratch + Parts::AT).template store<Fill>(site.lane, wide);
    }

    TILE_DEVICE auto values(const Inputs&, const Site& site, int chunk) const {
        constexpr int ACCESSES = Read::ACCESSES / Plan::CHUNKS, RUN = Read::ELEMENTS_PER_ACCESS;
        const Line line(site.scratch + Parts::AT);
        Vector<Wide, ACCESSES * RUN> values;
        TILE_UNROLL
        for (int access = 0; access < ACCESSES; ++access) {
            const SharedAddress address = line.template address<Read>(site.lane, chunk * ACCESSES + access);
            values.set_part(access, load_shared<Vector<Wide, RUN>>(address));
        }
        return values;
    }

private:
    typename Load::Access loaded_[Fill::ACCESSES];
};

}  // namespace tile::detail

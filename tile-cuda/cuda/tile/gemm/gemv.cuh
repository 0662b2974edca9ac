// The GEMV schedule, for a D of one row or one column. Tensor cores gain nothing where each number is used once, so
// warps take dot products along K straight from global memory, at any alignment. A is row-major and B column-major.
//
// It reads of `Kernel`: `Parameters`, `Scheduler`, `Mma`, and the policies `Promotion`, `SplitK`, `Slices` and
// `Epilogue`. The `Mma` multiplies nothing. The sums go in its accumulators' layout, which those policies expect.
#pragma once

#include "tile/dependent_launch.cuh"
#include "tile/gemm/slices.cuh"

namespace tile::detail {

// A lane's part of the dot product of x and y. Complex numbers keep the products of their parts apart, since which of
// the two is A is known only at run time.
template <class T>
struct DotProduct {
    Vector<Widened<T>, 1> sums{};

    TILE_DEVICE void add(T x, T y) { sums.words[0] += widen(x) * widen(y); }

    template <class Mma>
    TILE_DEVICE auto planes(bool) const { return sums; }
};

template <class Part>
struct DotProduct<Complex<Part>> {
    Vector<Part, 4> sums{};

    TILE_DEVICE void add(Complex<Part> x, Complex<Part> y) {
        add_sums(sums, {{x.re * y.re, x.im * y.im, x.im * y.re, x.re * y.im}});
    }

    template <class Mma>
    TILE_DEVICE Vector<Part, 2> planes(bool x_is_a) const {
        const auto& [re_re, im_im, im_re, re_im] = sums.words;
        const Part with_im_a = x_is_a ? im_re : re_im, with_im_b = x_is_a ? re_im : im_re;
        return {{Mma::CONJUGATES_A == Mma::CONJUGATES_B ? re_re - im_im : re_re + im_im,
                 (Mma::CONJUGATES_A ? -with_im_a : with_im_a) + (Mma::CONJUGATES_B ? -with_im_b : with_im_b)}};
    }
};

// Adds steps `begin` to `end` of K to each of a warp's dot products.
template <class T, int DOTS>
TILE_DEVICE void add_dot_products(
    DotProduct<T> (&dots)[DOTS], const T* x, const T* const (&y)[DOTS], i64 begin, i64 end, u32 lane) {
    // As many loads are in flight at once as fill 48 registers.
    constexpr int STEPS = 48 / (1 + DOTS) / ((sizeof(T) + 3) / 4);
    TILE_NO_UNROLL
    for (i64 k = begin + lane; k < end; k += 32 * STEPS) {
        const int left = clamp_to(end - k, 32 * STEPS);
        T of_x[STEPS], of_y[DOTS][STEPS];
        TILE_UNROLL
        for (int step = 0; step < STEPS; ++step) {
            const auto load = [&](const T* from) { return 32 * step < left ? from[k + 32 * step] : T{}; };
            TILE_UNROLL
            for (int dot = 0; dot < DOTS; ++dot) of_y[dot][step] = load(y[dot]);
            of_x[step] = load(x);
        }
        TILE_UNROLL
        for (int dot = 0; dot < DOTS; ++dot) {
            // Summing these apart keeps a long K within the error bound of the tensor cores' kernels.
            DotProduct<T> part;
            TILE_UNROLL
            for (int step = 0; step < STEPS; ++step) part.add(of_x[step], of_y[dot][step]);
            add_sums(dots[dot].sums, part.sums);
        }
    }
}

template <class Kernel>
TILE_DEVICE void gemv(const typename Kernel::Parameters& parameters) {
    using Mma = typename Kernel::Mma;
    using Epilogue = typename Kernel::Epilogue;
    using Layout = typename Kernel::Slices::Layout;
    using Element = typename Mma::ElementA;
    constexpr int DOTS = Mma::M / (Mma::THREADS / 32);
    static_assert(Mma::M == Mma::N && DOTS * Mma::THREADS / 32 == Mma::M);
    const Thread thread = Thread::of_block();
    const auto work = Kernel::Scheduler::of(parameters);
    const TileIndex tile = work.tile();
    const i64 row = tile.first<true, i64>(Mma::M), column = tile.first<false, i64>(Mma::N);
    const auto a = parameters.a.batch(tile.batch);
    const auto b = parameters.b.batch(tile.batch);

    // `lines` are the warp's columns of B, or rows of A. Past the edge it repeats the last, whose sum is not stored.
    const bool is_row = a.rows == 1;
    const u32 first = DOTS * thread.warp;
    const Element* lines[DOTS];
    TILE_UNROLL
    for (int dot = 0; dot < DOTS; ++dot) {
        lines[dot] = is_row ? b.data + min(column + first + dot, b.columns - 1) * b.stride
                            : a.data + min(row + first + dot, a.rows - 1) * a.stride;
    }
    const i64 begin = i64{work.first_k_block()} * Mma::K, end = min(begin + i64{work.k_blocks()} * Mma::K, a.columns);
    DotProduct<Element> dots[DOTS];
    sync_dependent_launch();
    add_dot_products(dots, is_row ? a.data : b.data, lines, begin, end, thread.lane());

    // A warp's partial sums are its own dot products among zeros.
    typename Kernel::Promotion::Promoted sums{};
    TILE_UNROLL
    for (int dot = 0; dot < DOTS; ++dot) {
        const auto planes = dots[dot].template planes<Mma>(is_row);
        TILE_UNROLL
        for (int plane = 0; plane < planes.LENGTH; ++plane) {
            auto sum = planes.get(plane);
            TILE_UNROLL
            for (int lanes = 16; lanes > 0; lanes /= 2) sum += __shfl_xor_sync(~0u, sum, lanes);
            TILE_UNROLL
            for (int value = 0; value < Layout::VALUES; ++value) {
                const Coordinate start = Layout::start(thread.lane()), delta = Layout::delta(value);
                const u32 line = is_row ? start.column + delta.column : start.row + delta.row;
                if (line == first + dot) sums.set(plane * Layout::VALUES + value, sum);
            }
        }
    }
    if (!Kernel::SplitK::reduce(sums, thread)) return;
    const WarpTile warp = Epilogue::warp_tile(thread, tile.batch, row, column, {});
    if (!Kernel::Slices::leave(sums, parameters, warp)) Epilogue(parameters.epilogue).run(warp, sums);
}

}  // namespace tile::detail

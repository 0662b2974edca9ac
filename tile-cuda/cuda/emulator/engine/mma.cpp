// `mma.sync`, with the fragments of the PTX manual. Each register holds a run of K, and the four lanes of a quad hold
// four runs in a row.
#include "emulator/engine/warp.h"

namespace tile::detail::engine {
namespace {

// Calls `place` with the row of A or column of B, the step of K and the value of everything in a lane's fragment.
template <class Place>
void unpack_fragment(Format format, const void* fragment, int lane, int lines, int k, Place place) {
    const int run = std::max(32 / bits(format), 1), bands = lines / 8, count = lines * k / LANES;
    f64 values[128];
    decode(format, fragment, count, values);
    for (int word = 0; word * run < count; ++word) {
        const int line = word % bands * 8 + lane / 4, first = (word / bands * 4 + lane % 4) * run;
        for (int step = 0; step < run; ++step) place(line, first + step, values[word * run + step]);
    }
}

}  // namespace

void mma(const char* opcode, void* d, const void* a, const void* b) {
    struct {
        void* d;
        const void *a, *b;
    } own{d, a, b};
    converge_aligned(opcode, own, [&](auto of_lane) {
        const Multiply form = parse_multiply(opcode, false);
        Factors& factors = machine->factors;
        factors.a.resize(form.m * form.k);
        factors.b.resize(form.k * form.n);
        void* accumulators[LANES];
        for (u32 lane = 0; lane < LANES; ++lane) {
            accumulators[lane] = of_lane(lane).d;
            unpack_fragment(form.a, of_lane(lane).a, lane, form.m, form.k,
                            [&](int row, int step, f64 value) { factors.a[row * form.k + step] = value; });
            unpack_fragment(form.b, of_lane(lane).b, lane, form.n, form.k,
                            [&](int column, int step, f64 value) { factors.b[step * form.n + column] = value; });
        }
        multiply(form, factors, accumulators, true);
    });
}

}  // namespace tile::detail::engine

// A tiled MMA: one thread's part in a block's product of two tiles, by `mma.sync` or `wgmma`.
//
// It only issues instructions. The fences, commits and waits round `wgmma` are the caller's.
#pragma once

#include "tile/parts/complex_product.cuh"
#include "tile/parts/thread.cuh"
#include "tile/shared_tile.cuh"

namespace tile::detail {

// Names the overload of `issue` for a `wgmma` of fewer columns than its instruction's own.
template <int COLUMNS>
struct Narrowed {};

// An instruction tile's accumulators, which are in the named registers from `slot` on.
template <class Accumulator>
struct NamedTile {
    Accumulator* values;
    u32 slot;
};

// It reads of `Plan`:
// - `Instruction`, with `Accumulator` and `issue`, whether that `IS_WGMMA`, and whether it `USES_NAMED_REGISTERS`,
//   for which it also has `clear_named` and `read_named`;
// - `ElementA`, `ElementB`, and the `Part` of which a complex one has two;
// - `TILES_M` by `TILES_N` instruction tiles in a warp, each of `A_VALUES`, `B_VALUES` and `C_VALUES` in a thread, and
//   `tile_slot`, the first accumulator of each;
// - a warp's `WIDTH` in columns;
// - `PLANES`, `FORM`, `CONJUGATES_A` and `CONJUGATES_B`;
// - `ReadA` and `ReadB`, for an operand that comes from shared memory.
template <class Plan>
class Mma : public Plan {
    using Part = typename Plan::Part;

public:
    using Instruction = typename Plan::Instruction;
    using Accumulator = typename Instruction::Accumulator;
    static constexpr int TILES = Plan::TILES_M * Plan::TILES_N;
    // A thread's values of one k-step of A and of B, and of one plane of the accumulators.
    static constexpr int A_STEP = Plan::TILES_M * Plan::A_VALUES;
    static constexpr int B_STEP = Plan::TILES_N * Plan::B_VALUES;
    static constexpr int VALUES = TILES * Plan::C_VALUES;
    using Accumulators = Vector<Accumulator, Plan::PLANES * VALUES>;
    // The same with a Gaussian product's three planes joined into two: of real parts, and then of imaginary parts.
    using Joined = Vector<Accumulator, (Plan::PLANES > 1 ? 2 : 1) * VALUES>;

    // ---- One k-step of an operand, as `multiply` takes it. Whole warps call these together.

    // From a shared tile: loaded into registers for `mma.sync`, and as descriptors for `wgmma`.
    template <class Tile, class T>
    static TILE_DEVICE auto a_step(const SharedTile<Tile, T>& tile, Thread thread, int step) {
        return read<typename Plan::ReadA, Plan::TILES_M>(tile, thread, step);
    }

    template <class Tile, class T>
    static TILE_DEVICE auto b_step(const SharedTile<Tile, T>& tile, Thread thread, int step) {
        return read<typename Plan::ReadB, Plan::TILES_N>(tile, thread, step);
    }

    // From registers that hold whole steps. `wgmma` reads them in place until the caller has waited for it.
    template <class T, int N>
    static TILE_DEVICE auto a_step(const Vector<T, N>& values, Thread, int step) {
        if constexpr (Plan::IS_WGMMA) {
            return Registers{reinterpret_cast<const u32*>(values.words) + step * Plan::TILES_M * Registers::PER_TILE};
        } else {
            return values.template part<A_STEP>(step);
        }
    }

    template <class T, int N>
    static TILE_DEVICE auto b_step(const Vector<T, N>& values, Thread, int step) {
        return values.template part<B_STEP>(step);
    }

    // ---- Products. Each may be of only the first `WIDTH` of the warp's columns.

    // Adds a * b to the accumulators, or overwrites them with it. `each_of_three_products` explains `salt`.
    template <int WIDTH = Plan::WIDTH, class A, class B>
    static TILE_DEVICE void multiply(
        Accumulators& accumulators, const A& a, const B& b, bool accumulates = true, [[maybe_unused]] u32 salt = 0) {
        if constexpr (Plan::IS_WGMMA) {
            TILE_UNROLL
            for (int tile = 0; tile < TILES; ++tile) {
                Accumulator* const values = accumulators.words + first_slot(tile);
                if constexpr (Plan::USES_NAMED_REGISTERS) {
                    multiply_tile<WIDTH>(NamedTile<Accumulator>{values, first_slot(tile)}, tile, a, b, accumulates);
                } else {
                    multiply_tile<WIDTH>(values, tile, a, b, accumulates);
                }
            }
        } else {
            if (!accumulates) accumulators = {};
            add_product<Plan::TILES_N * WIDTH / Plan::WIDTH>(accumulators.words, a, b, salt);
        }
    }

    // For `wgmma`, one instruction tile alone, into any `C_VALUES` registers. Tiles are numbered row by row. Only a row
    // of one tile can narrow, and then it has only the first of those values.
    template <int WIDTH = Plan::WIDTH, class Target, class A, class B>
    static TILE_DEVICE void multiply_tile(Target target, int tile, const A& a, const B& b, bool accumulates) {
        if constexpr (WIDTH < Plan::WIDTH) Instruction::issue(Narrowed<WIDTH>{}, target, a[tile], b[0], accumulates);
        else Instruction::issue(target, a[tile / Plan::TILES_N], b[tile % Plan::TILES_N], accumulates);
    }

    static TILE_DEVICE u32 first_slot(int tile) { return slot_of(tile / Plan::TILES_N, tile % Plan::TILES_N); }

    static TILE_DEVICE Joined joined(const Accumulators& accumulators) {
        if constexpr (Plan::PLANES < 3) {
            return accumulators;
        } else {
            static_assert(Plan::FORM == ComplexForm::Karatsuba, "a `FragmentIterator` joins the public planes");
            Joined parts;
            TILE_UNROLL
            for (int value = 0; value < VALUES; ++value) {
                const f64* const planes = accumulators.words + value;
                parts.words[value] = planes[0] - planes[VALUES];
                parts.words[VALUES + value] = planes[2 * VALUES] - (planes[0] + planes[VALUES]);
            }
            return parts;
        }
    }

private:
    using Register = typename Choose<SAME<Part, f64>, f64, u32>::Type;

    // The A of each `wgmma` in a column of instruction tiles.
    struct Registers {
        static constexpr int PER_TILE = Plan::A_VALUES * BITS<Part> / 32;
        const u32* words;

        TILE_DEVICE const u32* operator[](int tile) const { return words + tile * PER_TILE; }
    };

    // The descriptor of each `wgmma` in a row or a column of instruction tiles.
    template <class Read, class Tile>
    struct Descriptors {
        // Bits 4 to 17 of the address of the warpgroup's part. Those above name the block within its cluster.
        u32 start;
        int first;

        TILE_DEVICE u64 operator[](int tile) const {
            const u32 delta = bytes_of<typename Tile::Element>(Tile::unswizzled(Read::delta(first + tile))) / 16;
            return Read::DESCRIPTOR >> 32 << 32 | (static_cast<u32>(Read::DESCRIPTOR) + start + delta);
        }
    };

    template <class Read, int TILES_IN_STEP, class Tile, class T>
    static TILE_DEVICE auto read(const SharedTile<Tile, T>& tile, Thread thread, int step) {
        static_assert(Tile::template CHECKED<Read>, "this operand was planned for another shared tile");
        if constexpr (Plan::IS_WGMMA) {
            const SharedAddress part = tile.start() + bytes_of<T>(Tile::unswizzled(Read::start(thread.warpgroup())));
            return Descriptors<Read, Tile>{part % (1 << 18) / 16, step * TILES_IN_STEP};
        } else if constexpr (Read::MATRICES > 0) {
            return tile.template load_matrices<Read>(thread.index, step);
        } else {
            return tile.template load_step<Read>(thread.index, step);
        }
    }

    static TILE_DEVICE u32 slot_of(int m, int n) { return Plan::tile_slot(m + Plan::TILES_M * n); }

    // Turning round at each row's end reuses a fragment of B while it is still in the operand cache.
    static TILE_DEVICE int serpentine(int m, int across, int tiles) { return m % 2 == 0 ? across : tiles - 1 - across; }

    // Of the first `ACROSS` instruction tiles of each row.
    template <int ACROSS, class A, class B>
    static TILE_DEVICE void add_product(
        Accumulator* accumulators, const Vector<A, A_STEP>& a, const Vector<B, B_STEP>& b, [[maybe_unused]] u32 salt) {
        static_assert(SAME<A, typename Plan::ElementA> && SAME<B, typename Plan::ElementB>);
        if constexpr (Plan::PLANES == 1) {
            add_real_product<ACROSS>(accumulators, a, b);
        } else if constexpr (Plan::FORM == ComplexForm::Fused) {
            add_fused_product<ACROSS>(accumulators, a, b);
        } else {
            const auto add = [&](int plane, const Vector<Part, A_STEP>& a_parts, const Vector<Part, B_STEP>& b_parts) {
                add_real_product<ACROSS>(accumulators + plane * VALUES, a_parts, b_parts);
            };
            constexpr bool THREE = Plan::PLANES == 3;
            const auto of_a = planes_of<Part, Plan::CONJUGATES_A, THREE && (Plan::A_VALUES > 1)>(a);
            const auto of_b = planes_of<Part, Plan::CONJUGATES_B, THREE && (Plan::B_VALUES > 1)>(b);
            if constexpr (THREE) each_of_three_products<Plan::FORM>(of_a, of_b, salt, add);
            else each_of_four_products(of_a, of_b, add);
        }
    }

    template <int ACROSS, class A, class B>
    static TILE_DEVICE void add_real_product(Accumulator* plane, const A& a, const B& b) {
        const auto of_a = bit_cast<Vector<Register, sizeof(A) / sizeof(Register)>>(a);
        const auto of_b = bit_cast<Vector<Register, sizeof(B) / sizeof(Register)>>(b);
        TILE_UNROLL
        for (int m = 0; m < Plan::TILES_M; ++m) {
            TILE_UNROLL
            for (int across = 0; across < ACROSS; ++across) {
                const int n = serpentine(m, across, ACROSS);
                Instruction::issue(plane + slot_of(m, n), of_a.words + m * (of_a.LENGTH / Plan::TILES_M),
                                   of_b.words + n * (of_b.LENGTH / Plan::TILES_N));
            }
        }
    }

    // [re -im; im re] times [re; im]. It reads and writes the accumulators half as often as four instructions do.
    template <int ACROSS, class A, class B>
    static TILE_DEVICE void add_fused_product(f64* accumulators, const A& a, const B& b) {
        constexpr bool CONJUGATES_A = Plan::CONJUGATES_A, CONJUGATES_B = Plan::CONJUGATES_B;
        TILE_UNROLL
        for (int m = 0; m < Plan::TILES_M; ++m) {
            const auto left = a.get(m);
            const f64 matrix[] = {left.re, CONJUGATES_A ? opaque_copy(left.im, true, 1) : left.im,
                                  opaque_copy(left.im, CONJUGATES_A == CONJUGATES_B),
                                  opaque_copy(left.re, CONJUGATES_B)};
            TILE_UNROLL
            for (int across = 0; across < ACROSS; ++across) {
                const int n = serpentine(m, across, ACROSS);
                f64 *const re = accumulators + slot_of(m, n), *const im = re + VALUES;
                const f64 right[] = {b.get(n).re, b.get(n).im};
                f64 both[] = {re[0], re[1], im[0], im[1]};
                Instruction::issue(both, matrix, right);
                re[0] = both[0], re[1] = both[1], im[0] = both[2], im[1] = both[3];
            }
        }
    }
};

}  // namespace tile::detail

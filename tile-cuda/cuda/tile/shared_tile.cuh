// A tile in shared memory, reached only through the accesses that were checked with it.
#pragma once

#include "tile/coordinate.cuh"
#include "tile/vector.cuh"

namespace tile::detail {

// `Tile` is the generated type, which derives from this and adds the layout.
template <class Tile, class T>
class SharedTile {
public:
    using Element = T;

    // A thread's fragment under `Map`. With an operand's map, whole warps must call it together.
    template <class Map>
    TILE_DEVICE auto load(u32 thread) const {
        Values<Map, 1> values{};
        if constexpr (Map::MATRIX_BITS == BITS<T>) {
            using Matrices = typename Map::Matrices;
            TILE_UNROLL
            for (int step = 0; step < Matrices::ACCESSES / Matrices::LOADS_PER_STEP; ++step) {
                values.set_part(step, load_matrices<Matrices>(thread, step));
            }
        } else {
            load_pieces<Map>(values, thread, 0);
        }
        return values;
    }

    template <class Map>
    TILE_DEVICE auto load_step(u32 thread, int step) const {
        Values<Map, Map::STEPS> values{};
        if constexpr (Map::MATRIX_BITS == BITS<T> && Map::MATRIX_STEPS == Map::STEPS) {
            values = load_matrices<typename Map::Matrices>(thread, step);
        } else {
            load_pieces<Map>(values, thread, step * (Map::ACCESSES / Map::STEPS));
        }
        return values;
    }

    template <class Map>
    TILE_DEVICE void store(u32 thread, const Vector<T, Map::ACCESSES * Map::ELEMENTS_PER_ACCESS>& values) const {
        if constexpr (TILE_HAS_STMATRIX && Map::MATRIX_BITS == BITS<T> && !Map::REPEATS) {
            using Matrices = typename Map::Matrices;
            if constexpr (Matrices::MATRICES == 4) {
                const auto words = bit_cast<Vector<u32, 4 * Matrices::ACCESSES>>(values);
                TILE_UNROLL
                for (int access = 0; access < Matrices::ACCESSES; ++access) {
                    store_matrices<Matrices::TRANSPOSED>(address<Matrices>(thread, access), words.words + 4 * access);
                }
            } else {
                store<Map>(thread, values, 0);
            }
        } else {
            store<Map>(thread, values, 0);
        }
    }

    template <class Map>
    TILE_DEVICE void store_step(
        u32 thread, int step, const Vector<T, Map::ACCESSES / Map::STEPS * Map::ELEMENTS_PER_ACCESS>& values) const {
        store<Map>(thread, values, step * (Map::ACCESSES / Map::STEPS));
    }

    // ---- The rest is for the library's own schedules, and may change.

    // The generated type may say otherwise.
    static constexpr bool STARTS_ON_PERIOD = false;

    TILE_DEVICE explicit SharedTile(SharedAddress start) : start_(start) {}

    TILE_DEVICE SharedAddress start() const { return start_; }

    // Stores the accesses of `Map` from `first` on, as many as `values` fills.
    template <class Map, int N>
    TILE_DEVICE void store(u32 thread, const Vector<T, N>& values, int first) const {
        static_assert(N % Map::ELEMENTS_PER_ACCESS == 0, "the values must fill whole accesses");
        static_assert(!Map::REPEATS, "several threads hold each element of this operand, so it is only read");
        TILE_UNROLL
        for (int piece = 0; piece < N / PIECE<Map>; ++piece) {
            store_shared(piece_address<Map>(thread, first, piece), values.template part<PIECE<Map>>(piece));
        }
    }

    // With `ldmatrix`, the fragments of one step of k, an operator tile after another.
    template <class Load>
    TILE_DEVICE auto load_matrices(u32 thread, int step) const {
        Vector<u32, Load::LOADS_PER_STEP * Load::MATRICES> words;
        const u32 of_step = offset<Load>(step * Load::LOADS_PER_STEP);
        TILE_UNROLL
        for (int load = 0; load < Load::LOADS_PER_STEP; ++load) {
            // Kept apart, the loads' own offsets are constants even where the step is not.
            const SharedAddress row = address_at<Load>(thread, of_step, offset<Load>(load));
            detail::load_matrices<Load::MATRICES, Load::TRANSPOSED>(words.words + load * Load::MATRICES, row);
        }
        return bit_cast<Vector<T, words.LENGTH * 32 / BITS<T>>>(words);
    }

    // Where an access lies, or the piece of it that starts `within` elements in.
    template <class Map>
    TILE_DEVICE SharedAddress address(u32 thread, int access, u32 within = 0) const {
        return address_at<Map>(thread, offset<Map>(access, within), 0);
    }

private:
    SharedAddress start_;

    template <class Map>
    static TILE_DEVICE u32 offset(int access, u32 within = 0) {
        const Place delta = Map::delta(access);
        return Tile::unswizzled({delta.contiguous + within, delta.strided});
    }

    // The sum of two offsets from the thread's start.
    template <class Map>
    TILE_DEVICE SharedAddress address_at(u32 thread, u32 first, u32 second) const {
        static_assert(Tile::template CHECKED<Map>, "this access is not among the shared tile's accesses");
        // Whole periods pass through the swizzle, so they become immediates and the thread keeps few addresses.
        const u32 rest = first % Tile::PERIOD + second % Tile::PERIOD;
        const u32 periods = first / Tile::PERIOD + second / Tile::PERIOD;
        const u32 own = Tile::unswizzled(Map::start(thread)), swizzled = Tile::swizzle(own + rest);
        // A swizzle is linear in XOR, so where nothing carries the thread keeps one address, not one for each step.
        constexpr bool MAY_XOR = Tile::STARTS_ON_PERIOD || (Map::MATRICES > 0 && BITS<T> >= 8);
        if (MAY_XOR && rest < Tile::PERIOD && (own & rest) == 0) {
            const u32 base = bytes_of<T>(Tile::swizzle(own)), step = bytes_of<T>(Tile::swizzle(rest));
            const SharedAddress first_period = Tile::STARTS_ON_PERIOD ? (start_ + base) ^ step : start_ + (base ^ step);
            return first_period + bytes_of<T>(periods * Tile::PERIOD);
        }
        if constexpr (Tile::PERIOD * BITS<T> % 8 == 0) {
            return start_ + bytes_of<T>(swizzled) + bytes_of<T>(periods * Tile::PERIOD);
        } else {
            return start_ + bytes_of<T>(swizzled + periods * Tile::PERIOD);
        }
    }

    template <class Map, int PARTS>
    using Values = Vector<T, Map::ACCESSES / PARTS * Map::ELEMENTS_PER_ACCESS>;

    template <class Map>
    static constexpr int PIECE = 8 * alignof(Vector<T, Map::ELEMENTS_PER_ACCESS>) / BITS<T>;

    template <class Map>
    TILE_DEVICE SharedAddress piece_address(u32 thread, int first, int piece) const {
        constexpr int PIECES = Map::ELEMENTS_PER_ACCESS / PIECE<Map>;
        return address<Map>(thread, first + piece / PIECES, piece % PIECES * PIECE<Map>);
    }

    template <class Map, int N>
    TILE_DEVICE void load_pieces(Vector<T, N>& values, u32 thread, int first) const {
        TILE_UNROLL
        for (int piece = 0; piece < N / PIECE<Map>; ++piece) {
            values.set_part(piece, load_shared<Vector<T, PIECE<Map>>>(piece_address<Map>(thread, first, piece)));
        }
    }
};

}  // namespace tile::detail

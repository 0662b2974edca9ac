// A tile in shared memory, reached only through the accesses that were checked with it.
#pragma once

#include "tile/place.cuh"
#include "tile/vector.cuh"

namespace tile {

// `Tile` is the generated type, which derives from this and adds the layout.
template <class Tile, class T>
class SharedTile {
public:
    using Element = T;

    TILE_DEVICE explicit SharedTile(detail::SharedAddress start) : start_(start) {}

    // Stores the accesses of `Map` from `first` on, as many as `values` fills.
    template <class Map, int N>
    TILE_DEVICE void store(u32 thread, const Vector<T, N>& values, int first = 0) const {
        static_assert(N % Map::ELEMENTS_PER_ACCESS == 0, "the values must fill whole accesses");
        TILE_UNROLL
        for (int piece = 0; piece < N / PIECE<Map>; ++piece) {
            detail::store_shared(piece_address<Map>(thread, first, piece), values.template part<PIECE<Map>>(piece));
        }
    }

    template <class Map>
    TILE_DEVICE Vector<T, Map::ACCESSES * Map::ELEMENTS_PER_ACCESS> load(u32 thread) const {
        Vector<T, Map::ACCESSES * Map::ELEMENTS_PER_ACCESS> values{};
        TILE_UNROLL
        for (int piece = 0; piece < values.LENGTH / PIECE<Map>; ++piece) {
            values.set_part(piece, detail::load_shared<Vector<T, PIECE<Map>>>(piece_address<Map>(thread, 0, piece)));
        }
        return values;
    }

    // With `ldmatrix`, the fragments of one step of k, an operator tile after another.
    template <class Load>
    TILE_DEVICE Vector<T, Load::LOADS_PER_STEP * Load::MATRICES * 32 / BITS<T>> load_matrices(u32 thread, int step) const {
        Vector<u32, Load::LOADS_PER_STEP * Load::MATRICES> words;
        TILE_UNROLL
        for (int load = 0; load < Load::LOADS_PER_STEP; ++load) {
            const detail::SharedAddress line = address<Load>(thread, step * Load::LOADS_PER_STEP + load);
            detail::load_matrices<Load::MATRICES, Load::TRANSPOSED>(words.words + load * Load::MATRICES, line);
        }
        return detail::bit_cast<Vector<T, words.LENGTH * 32 / BITS<T>>>(words);
    }

    // Where an access lies, or the piece of it that starts `within` elements in.
    template <class Map>
    TILE_DEVICE detail::SharedAddress address(u32 thread, int access, u32 within = 0) const {
        static_assert(Tile::template CHECKED<Map>, "this access is not among the shared tile's `accesses`");
        const Place delta = Map::delta(access);
        const u32 step = Tile::unswizzled({delta.contiguous + within, delta.strided});
        // Whole periods pass through the swizzle, so they become immediates and the thread keeps few addresses.
        const u32 swizzled = Tile::swizzle(Tile::unswizzled(Map::start(thread)) + step % Tile::PERIOD);
        if constexpr (Tile::PERIOD * BITS<T> % 8 == 0) {
            return start_ + detail::bytes_of<T>(swizzled) + detail::bytes_of<T>(step - step % Tile::PERIOD);
        } else {
            return start_ + detail::bytes_of<T>(swizzled + step - step % Tile::PERIOD);
        }
    }

private:
    detail::SharedAddress start_;

    template <class Map>
    static constexpr int PIECE = 8 * alignof(Vector<T, Map::ELEMENTS_PER_ACCESS>) / BITS<T>;

    template <class Map>
    TILE_DEVICE detail::SharedAddress piece_address(u32 thread, int first, int piece) const {
        constexpr int PIECES = Map::ELEMENTS_PER_ACCESS / PIECE<Map>;
        return address<Map>(thread, first + piece / PIECES, piece % PIECES * PIECE<Map>);
    }
};

}  // namespace tile

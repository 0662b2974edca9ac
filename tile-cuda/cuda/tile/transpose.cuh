// The order in which a register transpose visits its elements. Each block's instructions come from the spec.
#pragma once

#include "tile/vector.cuh"

namespace tile {
namespace detail {

constexpr u32 LOW_NIBBLES = 0x0f0f0f0f;

// Byte i of the result holds the low nibbles of byte i of the two words.
TILE_DEVICE u32 low_nibbles(u32 first, u32 second) { return (first & LOW_NIBBLES) | (second << 4 & ~LOW_NIBBLES); }

// Byte i of the result holds the high nibbles of byte i of the two words.
TILE_DEVICE u32 high_nibbles(u32 first, u32 second) { return (first >> 4 & LOW_NIBBLES) | (second & ~LOW_NIBBLES); }

template <class T, int NX, int NY>
TILE_DEVICE void transpose_elements(const Vector<T, NY> (&input)[NX], Vector<T, NX> (&output)[NY]) {
    Vector<T, NX> result[NY] = {};
    TILE_UNROLL
    for (int y = 0; y < NY; ++y) {
        TILE_UNROLL
        for (int x = 0; x < NX; ++x) result[y].set(x, input[x].get(y));
    }
    TILE_UNROLL
    for (int y = 0; y < NY; ++y) output[y] = result[y];
}

// `Block::transpose` turns `Block::SIDE` rows, each in the low bits of a word, into as many columns. The result is
// built apart from `output`, which may be `input`.
template <class Block, class T, int NX, int NY>
TILE_DEVICE void transpose_blocks(const Vector<T, NY> (&input)[NX], Vector<T, NX> (&output)[NY]) {
    constexpr int SIDE = Block::SIDE;
    constexpr int INPUT_WORD_BITS = 8 * sizeof(input[0].words[0]);
    constexpr int OUTPUT_WORD_BITS = 8 * sizeof(output[0].words[0]);
    constexpr u32 COLUMN_MASK = ~0u >> (32 - SIDE * BITS<T>);
    Vector<T, NX> result[NY] = {};
    TILE_UNROLL
    for (int x = 0; x < NX; x += SIDE) {
        TILE_UNROLL
        for (int y = 0; y < NY; y += SIDE) {
            const int from = y * BITS<T>, to = x * BITS<T>;
            u32 words[SIDE];
            TILE_UNROLL
            for (int row = 0; row < SIDE; ++row) {
                words[row] = input[x + row].words[from / INPUT_WORD_BITS] >> from % INPUT_WORD_BITS;
            }
            Block::transpose(words);
            TILE_UNROLL
            for (int column = 0; column < SIDE; ++column) {
                const u32 bits = (words[column] & COLUMN_MASK) << to % OUTPUT_WORD_BITS;
                result[y + column].words[to / OUTPUT_WORD_BITS] |= bits;
            }
        }
    }
    TILE_UNROLL
    for (int y = 0; y < NY; ++y) output[y] = result[y];
}

}  // namespace detail
}  // namespace tile

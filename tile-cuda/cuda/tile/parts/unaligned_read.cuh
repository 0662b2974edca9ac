// Reads a tile whose rows or columns start at any bit, with every load in flight at once.
//
// Loading only the elements that are inside the matrix would take a branch, and so a wait, for each access. This takes
// the aligned words round an access instead, and with them neighbours that nobody uses. It stays within the view.
#pragma once

#include "tile/tile_iterator.cuh"

namespace tile::detail {

// From a view's first byte to past its last.
struct Span {
    const u8* start;
    const u8* end;
};

TILE_DEVICE const u8* word_of(const u8* byte) { return byte - reinterpret_cast<u64>(byte) % 4; }

// Reads a span's aligned words, with zeros for the bytes that lie outside. Only the first and the last can have any, so
// those are read beforehand, and no other load needs a branch.
class SpanWords {
public:
    // The span must not be empty.
    TILE_DEVICE explicit SpanWords(const Span& span)
        : first_(word_of(span.start)), last_(word_of(span.end - 1)), head_(partial(span, first_)),
          tail_(partial(span, last_)) {}

    // So many `words` after an aligned address.
    TILE_DEVICE u32 operator()(const u8* address, int words) const {
        const i32 to_first = words_from(address, first_), to_last = words_from(address, last_);
        u32 word = words == to_first ? head_ : words == to_last ? tail_ : 0;
        if ((to_first < words) & (words < to_last)) word = load_global<u32>(address + 4 * words);
        return word;
    }

private:
    const u8* first_;
    const u8* last_;
    u32 head_;
    u32 tail_;

    // Beyond an access, how far does not matter.
    static TILE_DEVICE i32 words_from(const u8* address, const u8* word) {
        return static_cast<i32>(min(max(static_cast<i64>(word - address), i64{-4}), i64{32})) / 4;
    }

    static TILE_DEVICE u32 partial(const Span& span, const u8* address) {
        u32 word = 0;
        TILE_UNROLL
        for (int byte = 0; byte < 4; ++byte) {
            const u8* at = address + byte;
            if (span.start <= at && at < span.end) word |= u32{load_global<u8>(at)} << 8 * byte;
        }
        return word;
    }
};

template <class Load, class ReadWord>
TILE_DEVICE typename Load::Fragment read_words(const Load& load, ReadWord read_word) {
    constexpr int ACCESSES = Load::Map::ACCESSES, WORDS = Load::Access::BYTES / 4;
    constexpr bool SHIFTS = BITS<typename Load::Element> < 32;
    const auto& tile = load.tile();
    u32 words[ACCESSES][WORDS + 1] = {};
    TILE_UNROLL
    for (int access = 0; access < ACCESSES; ++access) {
        const u8* first = SHIFTS ? word_of(tile.address(access)) : tile.address(access);
        TILE_UNROLL
        for (int word = 0; word < WORDS + SHIFTS; ++word) {
            if (tile.contains(access)) words[access][word] = read_word(first, word);
        }
    }
    Vector<u32, ACCESSES * WORDS> fragment;
    TILE_UNROLL
    for (int access = 0; access < ACCESSES; ++access) {
        const u32 shift = SHIFTS ? tile.bits_before(access, 32) : 0;
        TILE_UNROLL
        for (int word = 0; word < WORDS; ++word) {
            fragment.set(access * WORDS + word, __funnelshift_r(words[access][word], words[access][word + 1], shift));
        }
    }
    return bit_cast<typename Load::Fragment>(fragment);
}

// The fragment of a tile that starts inside the matrix, at the start of a group. An access that starts outside is zero.
// In any other, the elements outside have any value.
template <class Load>
TILE_DEVICE typename Load::Fragment read_tile(const Load& load, const Span& view) {
    constexpr int BYTES = Load::Access::BYTES;
    const auto& tile = load.tile();
    if (tile.is_aligned() && tile.highest_address() + BYTES <= view.end) {
        return load.template load_vectors<typename Load::Fragment, Checks::VECTORS>(0, {});
    }
    if (view.start <= word_of(tile.lowest_address()) && tile.highest_address() + BYTES + 4 <= view.end) {
        return read_words(load, [](const u8* address, int words) { return load_global<u32>(address + 4 * words); });
    }
    return read_words(load, SpanWords(view));
}

// The same in a plain order, for a tile that may also start past the matrix. Every element that is outside is zero.
template <class Load>
TILE_DEVICE typename Load::Fragment read_padded_tile(const Load& load) {
    using Access = typename Load::Access;
    const auto& tile = load.tile();
    const auto& view = tile.view();
    // An empty matrix has no last byte, and may lie at address 0, below which a pointer would wrap.
    if ((view.rows() == 0) | (view.columns() == 0)) return {};
    auto fragment = read_tile(load, {view.address(0), view.end()});
    if (tile.is_inside()) return fragment;
    TILE_UNROLL
    for (int word = 0; word < fragment.WORDS; ++word) {
        const int access = word / Access::WORDS, own = word % Access::WORDS;
        if constexpr (Access::PACKED) fragment.words[word] &= tile.bits_inside(access, own);
        else if (!tile.contains(access, own)) fragment.words[word] = {};
    }
    return fragment;
}

}  // namespace tile::detail

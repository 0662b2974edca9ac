//! Moves weights into and out of the order that the kernels read, by tables made from its layouts.

use tile_core::__private::WeightOrder;

/// The weights in a word.
pub(super) const NIBBLES: usize = 8;
/// The columns of a block. The host works on strips this wide, with each row's nibbles in one `u64`, lowest first.
pub(super) const STRIP: usize = WeightOrder::EXTENT[0];
/// The rows of a block.
pub(super) const BLOCK_DEPTH: usize = WeightOrder::EXTENT[1];

const _: () = assert!(4 * STRIP == u64::BITS as usize);

/// For each nibble of each word of a block, its row and its first bit in that row.
static PLACES: [[[u8; 2]; NIBBLES]; WeightOrder::WORDS] = {
    let (mut places, mut index) = ([[[0; 2]; NIBBLES]; WeightOrder::WORDS], 0);
    while index < NIBBLES * WeightOrder::WORDS {
        let [column, row] = WeightOrder::BLOCK.at(index);
        places[index / NIBBLES][index % NIBBLES] = [row as u8, 4 * column as u8];
        index += 1;
    }
    places
};

/// The words of the block that has these rows.
pub(super) fn pack_block(rows: &[u64; BLOCK_DEPTH], words: &mut [u32]) {
    for (word, places) in words.iter_mut().zip(&PLACES) {
        // A slice pattern keeps this loop quick in a build that is not optimised.
        let (mut places, mut nibbles) = (&places[..], 0);
        while let [earlier @ .., [row, bit]] = places {
            nibbles = nibbles << 4 | (rows[*row as usize % BLOCK_DEPTH] >> *bit) as u32 & 15;
            places = earlier;
        }
        *word = nibbles;
    }
}

/// The rows of the block that has these words.
pub(super) fn unpack_block(words: &[u32]) -> [u64; BLOCK_DEPTH] {
    let mut rows = [0; BLOCK_DEPTH];
    for (word, places) in words.iter().zip(&PLACES) {
        for (nibble, &[row, bit]) in places.iter().enumerate() {
            rows[usize::from(row)] |= u64::from(word >> (4 * nibble) & 15) << bit;
        }
    }
    rows
}

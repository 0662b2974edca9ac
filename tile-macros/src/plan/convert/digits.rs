//! A tile whose sides are powers of two, as the binary digits of its rows and columns.
//!
//! An order of memory lists those digits from the least significant to the most. A thread map deals them out: some
//! count within an access, some count accesses, and some count threads.

use tile_core::__private::{Order, Places, ThreadMapPlan};
use tile_core::Violation;

/// What one digit adds to `[row, column]`.
pub(crate) type Digit = [usize; 2];

/// The digits of a tile of `[rows, columns]`, in the order in which they count through memory.
pub(crate) fn in_order(order: Order, tile: [usize; 2]) -> Vec<Digit> {
    let powers = |side: usize| (0..side.ilog2()).map(|power| 1 << power);
    let rows = powers(tile[0]).map(|step| [step, 0]);
    let mut digits: Vec<_> = rows.chain(powers(tile[1]).map(|step| [0, step])).collect();
    digits.sort_by_key(|&digit| {
        let [contiguous, strided] = order.place(digit);
        (strided, contiguous)
    });
    digits
}

/// How many digits the two lists start with in common.
pub(crate) fn in_common(first: &[Digit], second: &[Digit]) -> usize {
    first.iter().zip(second).take_while(|(first, second)| first == second).count()
}

/// The digits of `digits` that are not `taken`.
pub(crate) fn without(digits: &[Digit], taken: &[Digit]) -> Vec<Digit> {
    digits.iter().copied().filter(|digit| !taken.contains(digit)).collect()
}

/// The places that the digits count through.
pub(crate) fn places(digits: impl IntoIterator<Item = Digit>) -> Result<Places, Violation> {
    Places::new(&digits.into_iter().map(|digit| (2, digit)).collect::<Vec<_>>())
}

/// The map in which a thread's fragment counts through `held`, the first `in_access` of them within an access.
pub(crate) fn thread_map(
    order: Order,
    tile: [usize; 2],
    threads: &[Digit],
    held: &[Digit],
    in_access: usize,
) -> Result<ThreadMapPlan, Violation> {
    let placed = |digits: &[Digit]| places(digits.iter().map(|&digit| order.place(digit)));
    Ok(ThreadMapPlan {
        shape: order.lines(tile),
        threads: placed(threads)?,
        accesses: placed(&held[in_access..])?,
        elements_per_access: 1 << in_access,
    })
}

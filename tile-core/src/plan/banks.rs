//! Bank conflicts, found by trying every access. That is too slow for rustc's evaluator, so the macro runs it.

use super::{SharedTilePlan, ThreadMapPlan};
use crate::violation::require;
use crate::{Swizzle, Violation};

const BANKS: usize = 32;
const BANK_BITS: usize = 32;
const WARP: usize = 32;

impl SharedTilePlan {
    /// Proves that no two lanes that are served together touch different words of one bank. `map` has passed
    /// [`check_access`](Self::check_access).
    pub fn check_banks(&self, map: &ThreadMapPlan) -> Result<(), Violation> {
        let (bits, piece) = (self.element.bits(), map.piece(self.element));
        // A wide access is served a half or a quarter of the warp at a time. Aligned pieces of one width share all
        // their banks or none, so the first word of each stands for it.
        let together = WARP / (piece * bits).div_ceil(BANK_BITS);
        let threads = map.threads.count();
        for first in (0..threads).step_by(together) {
            let lanes = together.min(threads - first);
            let mut starts = [0; WARP];
            for (lane, start) in starts[..lanes].iter_mut().enumerate() {
                *start = self.unswizzled(map.threads.at(first + lane));
            }
            for access in 0..map.accesses.count() {
                let [contiguous, strided] = map.accesses.at(access);
                for within in (0..map.elements_per_access).step_by(piece) {
                    let delta = self.unswizzled([contiguous + within, strided]);
                    let mut owners = [None; BANKS];
                    for (lane, start) in starts[..lanes].iter().enumerate() {
                        let word = self.swizzle.apply(start + delta) * bits / BANK_BITS;
                        let (owner, owned) = *owners[word % BANKS].get_or_insert((lane, word));
                        require!(
                            owned == word,
                            "swizzle",
                            "lanes {} and {} of warp {} touch different words of bank {} in access {}; swizzle the \
                             tile or pad its lines",
                            first % WARP + owner,
                            first % WARP + lane,
                            first / WARP,
                            word % BANKS,
                            access
                        );
                    }
                }
            }
        }
        Ok(())
    }

    /// This tile with the narrowest swizzle under which all `maps` are free of conflicts, if there is one.
    pub fn swizzled_for(&self, maps: &[ThreadMapPlan]) -> Option<Self> {
        let bank_line = (BANKS * BANK_BITS / self.element.bits()).ilog2();
        let least_base = maps.iter().map(|map| map.piece(self.element).ilog2()).max().unwrap_or(0);
        let top = (self.axes[0].cosize() + self.axes[1].cosize() - 1).next_power_of_two().ilog2();
        // The field that changes must choose the bank, and the field that it follows must lie inside the tile.
        let swizzles = (1..=BANKS.ilog2()).flat_map(|bits| {
            (least_base..(bank_line + 1).saturating_sub(bits)).rev().flat_map(move |base| {
                (bits..(top + 1).saturating_sub(base + bits))
                    .filter_map(move |shift| Swizzle::new(bits, base, shift as i32).ok())
            })
        });
        core::iter::once(Swizzle::NONE)
            .chain(swizzles)
            .map(|swizzle| Self { swizzle, ..*self })
            .find(|tile| maps.iter().all(|map| tile.check_banks(map).is_ok()))
    }
}

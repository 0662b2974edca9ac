//! Operations that make layouts from layouts. Each states its law, and refuses what would break it.

use super::{Layout, Mode, OVERFLOW};
use crate::Violation;
use crate::violation::{attempt, each, proven, require};

/// The largest composition that is enumerated when its strides alone don't prove it.
const MAX_ENUMERATED: usize = 4096;

impl Layout {
    /// The same function, without nesting and in the fewest modes.
    pub const fn coalesce(&self) -> Self {
        let mut merged = Self::EMPTY;
        each!(index in 0, self.length => {
            let Mode { size, stride, .. } = self.modes[index];
            if size == 1 {
                continue;
            }
            if merged.length > 0 {
                let last = &mut merged.modes[merged.length - 1];
                if last.size as u128 * last.stride as u128 == stride as u128 {
                    last.size *= size;
                    continue;
                }
            }
            merged.modes[merged.length] = Mode::new(size, stride);
            merged.length += 1;
        });
        proven(merged.finish_flat())
    }

    /// The layout, nested like `inner`, with `result(i) = self(inner(i))` at every `i`.
    pub const fn composition(&self, inner: &Self) -> Result<Self, Violation> {
        let (reach, size) = (inner.cosize(), self.size());
        require!(reach <= size, "layout", "the inner layout reaches index {}, outside a size of {}", reach - 1, size);
        let outer = self.coalesce();
        let mut result = Self::EMPTY;
        // The largest value that each digit of the outer index takes. While none carries, offsets simply add.
        let mut digit_sums = [0usize; Self::MAX_MODES];
        each!(index in 0, inner.length => {
            let Mode { size: mut rest, stride: mut step, opens, closes } = inner.modes[index];
            let first = result.length;
            loop {
                let run = outer.steps_without_carry(step, rest);
                require!(
                    rest % run == 0,
                    "layout",
                    "the composition is not a layout: mode {}:{} crosses a mode of the outer layout after {} steps, \
                     which does not divide {}",
                    inner.modes[index].size, inner.modes[index].stride, run, rest
                );
                attempt!(result.push(Mode::new(run, outer.offset(step))));
                let mut digits = step;
                each!(digit in 0, outer.length => {
                    digit_sums[digit] += (run - 1) * (digits % outer.modes[digit].size);
                    digits /= outer.modes[digit].size;
                });
                rest /= run;
                if rest == 1 {
                    break;
                }
                step *= run;
            }
            let split = (result.length - first > 1) as u8;
            result.modes[first].opens = opens + split;
            result.modes[result.length - 1].closes = closes + split;
        });
        let result = attempt!(result.validated());
        each!(digit in 0, outer.length => {
            if digit_sums[digit] >= outer.modes[digit].size {
                return result.if_equal_to_composition(&outer, inner);
            }
        });
        Ok(result)
    }

    /// How many of the first `wanted` multiples of `step` come before one that carries between digits.
    const fn steps_without_carry(&self, mut step: usize, wanted: usize) -> usize {
        let mut run = wanted;
        each!(index in 0, self.length => {
            let size = self.modes[index].size;
            if !step.is_multiple_of(size) && size.div_ceil(step % size) < run {
                run = size.div_ceil(step % size);
            }
            step /= size;
        });
        run
    }

    /// Carries almost always change the offset, but two can cancel.
    const fn if_equal_to_composition(self, outer: &Self, inner: &Self) -> Result<Self, Violation> {
        require!(
            self.size() <= MAX_ENUMERATED,
            "layout",
            "the composition is not a layout: the inner layout's modes together cross a mode of the outer one"
        );
        each!(index in 0, self.size() => {
            let (wanted, found) = (outer.offset(inner.offset(index)), self.offset(index));
            require!(
                wanted == found,
                "layout",
                "the composition is not a layout: index {} maps to {}, but the offsets of its digits add up to {}",
                index, wanted, found
            );
        });
        Ok(self)
    }

    /// The increasing layout for which the sums `self(i) + result(j)` are each of `0..n` once, for the least such `n`
    /// that is at least `cotarget`.
    pub const fn complement(&self, cotarget: usize) -> Result<Self, Violation> {
        let sorted = self.by_stride();
        let (mut gaps, mut filled) = (Self::EMPTY, 1);
        each!(index in 0, self.length => {
            let Mode { size, stride, .. } = self.modes[sorted[index]];
            if size == 1 {
                continue;
            }
            require!(
                stride > 0 && stride % filled == 0,
                "layout",
                "the layout has no complement: the stride of mode {}:{} is not a positive multiple of {}, which the \
                 modes below it span",
                size, stride, filled
            );
            if stride > filled {
                attempt!(gaps.push(Mode::new(stride / filled, filled)));
            }
            let Some(span) = size.checked_mul(stride) else { return Err(OVERFLOW) };
            filled = span;
        });
        if cotarget > filled {
            attempt!(gaps.push(Mode::new(cotarget.div_ceil(filled), filled)));
        }
        gaps.finish_flat()
    }

    /// The longest layout, made of whole modes of this one, with `self(result(i)) = i` at every `i`.
    pub const fn right_inverse(&self) -> Self {
        let sorted = self.by_stride();
        let (mut inverse, mut reached) = (Self::EMPTY, 1);
        each!(index in 0, self.length => {
            let Mode { size, stride, .. } = self.modes[sorted[index]];
            if stride == reached {
                let mut index_stride = 1;
                each!(before in 0, sorted[index] => { index_stride *= self.modes[before].size });
                inverse.modes[inverse.length] = Mode::new(size, index_stride);
                inverse.length += 1;
                reached *= size;
            }
        });
        proven(inverse.finish_flat()).coalesce()
    }

    /// This layout as `(within a tile, which tile)`, where `tile` picks the indices of the first tile.
    pub const fn logical_divide(&self, tile: &Self) -> Result<Self, Violation> {
        let tiling = attempt!(Self::nest(&[*tile, attempt!(tile.complement(self.size()))]));
        require!(
            tiling.size() == self.size(),
            "layout",
            "tiles of size {} do not divide a layout of size {}: whole ones span {}",
            tile.size(),
            self.size(),
            tiling.size()
        );
        self.composition(&tiling)
    }

    /// `(this layout, which copy)`, with the copies placed as `arrangement` orders them.
    pub const fn logical_product(&self, arrangement: &Self) -> Result<Self, Violation> {
        let Some(span) = self.size().checked_mul(arrangement.cosize()) else { return Err(OVERFLOW) };
        Self::nest(&[*self, attempt!(attempt!(self.complement(span)).composition(arrangement))])
    }

    /// The positions of the modes by increasing stride, and the larger first among equals.
    const fn by_stride(&self) -> [usize; Self::MAX_MODES] {
        let mut sorted = [0; Self::MAX_MODES];
        each!(index in 0, self.length => {
            let (mode, mut slot) = (self.modes[index], index);
            while slot > 0 {
                let before = self.modes[sorted[slot - 1]];
                if before.stride < mode.stride || before.stride == mode.stride && before.size >= mode.size {
                    break;
                }
                sorted[slot] = sorted[slot - 1];
                slot -= 1;
            }
            sorted[slot] = index;
        });
        sorted
    }
}

//! XOR swizzles, which follow a layout to spread its offsets over the banks of shared memory.

use core::fmt;

use super::Layout;
use crate::Violation;
use crate::violation::require;

/// A permutation of offsets that XORs one field of their bits into another.
///
/// In rows of 4, `Swizzle::new(2, 0, 2)` XORs the row into the column, so that a column visits every position:
///
/// ```
/// # use tile_core::Swizzle;
/// let swizzle = Swizzle::new(2, 0, 2)?;
/// assert_eq!([0, 4, 8, 12].map(|offset| swizzle.apply(offset)), [0, 5, 10, 15]);
/// # Ok::<(), tile_core::Violation>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Swizzle {
    bits: u32,
    base: u32,
    shift: i32,
}

impl Swizzle {
    /// The swizzle that changes nothing.
    pub const NONE: Self = Self { bits: 0, base: 0, shift: 0 };

    /// Two fields of `bits` bits, the lower at bit `base` and the other `shift` bits above it. The upper is XORed into
    /// the lower, or the reverse if `shift` is negative.
    pub const fn new(bits: u32, base: u32, shift: i32) -> Result<Self, Violation> {
        let (width, distance) = (bits as usize, shift.unsigned_abs() as usize);
        require!(
            distance >= width,
            "swizzle",
            "the swizzle's fields of {} bits overlap at a shift of {}; shift by at least {}",
            width,
            distance,
            width
        );
        let top = (base as usize).saturating_add(distance).saturating_add(width);
        let limit = usize::BITS as usize - 1;
        require!(top <= limit, "swizzle", "the swizzle spans {} bits, but may span at most {}", top, limit);
        Ok(if bits == 0 { Self::NONE } else { Self { bits, base, shift } })
    }

    /// The width of each field.
    pub const fn bits(self) -> u32 {
        self.bits
    }

    /// How many low bits it leaves alone.
    pub const fn base(self) -> u32 {
        self.base
    }

    /// How far down the source field moves.
    pub const fn shift(self) -> i32 {
        self.shift
    }

    /// The bits of the source field.
    pub const fn source_mask(self) -> usize {
        ((1 << self.bits) - 1) << (self.base + if self.shift > 0 { self.shift as u32 } else { 0 })
    }

    /// The swizzled offset. Applying it twice gives the offset back.
    pub const fn apply(self, offset: usize) -> usize {
        let field = offset & self.source_mask();
        offset ^ if self.shift > 0 { field >> self.shift } else { field << -self.shift }
    }

    /// The distance at which its pattern repeats.
    pub const fn period(self) -> usize {
        1 << (self.base + self.shift.unsigned_abs() + self.bits)
    }

    /// A size that holds every swizzled offset of `layout`, which can exceed the layout's own cosize.
    pub const fn capacity(self, layout: &Layout) -> usize {
        let moved_within = if self.shift > 0 { 1 << (self.base + self.bits) } else { self.period() };
        layout.cosize().div_ceil(moved_within).saturating_mul(moved_within)
    }
}

impl fmt::Display for Swizzle {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "swizzle({}, {}, {})", self.bits, self.base, self.shift)
    }
}

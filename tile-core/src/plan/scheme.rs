//! How a product of any element type is made of the real products that tensor cores have.

use crate::operator::Format;
use crate::{ElementType, Layout, proven};

/// A way to multiply that a spec asks for by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Method {
    /// Each f32 is rounded to TF32.
    Tf32,
    /// Each f32 is scaled by its row or column, and split into two f16.
    SplitF16,
    /// A complex product takes three real ones.
    Gaussian,
}

/// Where the real products of a complex one come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Products {
    /// The elements are real.
    Real,
    /// The factors are packed with the real and the imaginary parts on lines of their own. Their real product then
    /// holds all four products of parts, each in the same thread.
    Stacked,
    /// Threads take complex elements apart, and sum four products in two planes.
    Four,
    /// The same with three products in three planes.
    Gaussian,
}

/// What the tensor cores multiply for one element type and method.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scheme {
    /// The elements of A and B.
    pub element: ElementType,
    /// What the operators read.
    pub format: Format,
    /// Whether each number is packed as a high and a low part, which take three products.
    pub is_split: bool,
    /// Whether each row of A and each column of B is packed scaled by a power of two.
    pub is_scaled: bool,
    /// How complex elements are multiplied.
    pub products: Products,
}

impl Scheme {
    /// The bytes of a packed line that hold the high parts of some steps of K, and then their low parts.
    pub const SPLIT_BLOCK_BYTES: usize = 128;
    /// The lines of real parts that are followed by as many of imaginary parts: one operator's rows in a thread.
    pub const STACK: usize = 8;

    /// `None` if the element has no such method.
    pub const fn new(element: ElementType, method: Option<Method>) -> Option<Self> {
        let (real, is_complex) = match element.complex_part() {
            Some(part) => (part, true),
            None => (element, false),
        };
        let (format, is_split, is_scaled, complex) = match (real, method) {
            (ElementType::F16, None) => (Format::F16, false, false, Products::Stacked),
            (ElementType::Bf16, None) => (Format::Bf16, false, false, Products::Stacked),
            (ElementType::F32, None) => (Format::Tf32, true, false, Products::Stacked),
            (ElementType::F32, Some(Method::Tf32)) => (Format::Tf32, false, false, Products::Stacked),
            (ElementType::F32, Some(Method::SplitF16)) => (Format::F16, true, true, Products::Stacked),
            (ElementType::F64, None) => (Format::F64, false, false, Products::Four),
            (ElementType::F64, Some(Method::Gaussian)) if is_complex => (Format::F64, false, false, Products::Gaussian),
            _ => return None,
        };
        Some(Self { element, format, is_split, is_scaled, products: if is_complex { complex } else { Products::Real } })
    }

    /// Whether the kernels read packed copies of the factors, with K contiguous, in place of the factors.
    pub const fn is_packed(self) -> bool {
        self.is_split || matches!(self.format, Format::Tf32) || matches!(self.products, Products::Stacked)
    }

    /// The elements that the kernels read.
    pub const fn stored(self) -> ElementType {
        if self.is_packed() { self.format.element() } else { self.element }
    }

    /// The type of the sums that the epilogue gets.
    pub const fn sum(self) -> ElementType {
        match (self.products, self.format.sum()) {
            (Products::Real, sum) => sum,
            (_, ElementType::F64) => ElementType::ComplexF64,
            _ => ElementType::ComplexF32,
        }
    }

    /// The planes of sums that the operators add to.
    pub const fn planes(self) -> usize {
        match self.products {
            Products::Real | Products::Stacked => 1,
            Products::Four => 2,
            Products::Gaussian => 3,
        }
    }

    /// How many rows of the multiplied matrices stand for one of A, and how many columns for one of B.
    pub const fn expansion(self) -> usize {
        if matches!(self.products, Products::Stacked) { 2 } else { 1 }
    }

    /// The steps of K that one block of a split line holds.
    pub const fn split_depth(self) -> usize {
        Self::SPLIT_BLOCK_BYTES * 8 / self.stored().bits() / 2
    }

    /// For a factor of `lines` rows or columns, the packed line of `(line, 0 for real or 1 for imaginary)`.
    pub const fn packed_lines(self, lines: usize) -> Layout {
        let (stack, parts) = (Self::STACK, self.expansion());
        let line = proven(Layout::new(&[(stack, 1), (lines.div_ceil(stack), parts * stack)]));
        proven(Layout::nest(&[line, proven(Layout::new(&[(parts, stack)]))]))
    }

    /// For a factor of that `depth`, the place in a packed line of `(k, 0 for high or 1 for low)`.
    pub const fn packed_places(self, depth: usize) -> Layout {
        let (block, parts) = if self.is_split { (self.split_depth(), 2) } else { (1, 1) };
        let place = proven(Layout::new(&[(block, 1), (depth.div_ceil(block), parts * block)]));
        proven(Layout::nest(&[place, proven(Layout::new(&[(parts, block)]))]))
    }
}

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
    /// Products of 8-bit floats are summed wholly inside the tensor cores.
    FastAccumulation,
    /// Sums of integers are taken modulo 2³².
    Wrapping,
    /// Large products are rebuilt from products of int8 residues, and keep that many bits if a number is given.
    Ozaki(Option<usize>),
}

/// How the accumulators are kept accurate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Summation {
    /// The tensor cores sum the whole of K.
    Whole,
    /// They start again at intervals, and are promoted: added up with proper rounding.
    InIntervals,
    /// The same at each [block](Scheme::SCALE_BLOCK) of K, whose sum is multiplied by that block's scales.
    BlockScaled,
    /// They sum the whole of a K that is too short for any integers to overflow.
    Bounded,
}

/// Where the real products of a complex one come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Products {
    /// The elements are real.
    Real,
    /// The operands are packed with the real and the imaginary parts on rows of their own. Their real product then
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
    /// The elements of A.
    pub element: ElementType,
    /// What the operators read of them.
    pub format: Format,
    /// The same two for B, which can differ only among [narrow](Self::is_narrow) elements.
    pub partner: (ElementType, Format),
    /// How the accumulators are kept accurate.
    pub summation: Summation,
    /// Whether each number is packed as a high and a low part, which take three products.
    pub is_split: bool,
    /// Whether the operands are read as they are, and split in that way in registers. If B is packed all the same,
    /// only A is.
    pub splits_in_registers: bool,
    /// Whether each row of A and each column of B is packed scaled by a power of two.
    pub is_scaled: bool,
    /// Whether A is packed 4-bit weights, which become `element`s in registers.
    pub has_weights: bool,
    /// Whether A meets two sets of weights, whose sums the epilogue gets together.
    pub is_gated: bool,
    /// How complex elements are multiplied.
    pub products: Products,
}

impl Scheme {
    /// The bytes of a packed row that hold the high parts of some steps of K, and then their low parts.
    pub const SPLIT_BLOCK_BYTES: usize = 128;
    /// The rows of real parts that are followed by as many of imaginary parts: one operator's rows in a thread.
    pub const STACK: usize = 8;
    /// The steps of K that share a block scale, and the columns of B that do. Each row of A has its own.
    pub const SCALE_BLOCK: usize = 128;

    /// For two operands of one element. `None` if it has no such method.
    pub const fn new(element: ElementType, method: Option<Method>) -> Option<Self> {
        let (real, is_complex) = match element.complex_part() {
            Some(part) => (part, true),
            None => (element, false),
        };
        // The scheme of `Ozaki` is that of its small products.
        let method = match (element, method) {
            (ElementType::F64 | ElementType::ComplexF64 | ElementType::ComplexF32, Some(Method::Ozaki(_))) => None,
            _ => method,
        };
        let (format, is_split, is_scaled, complex) = match (real, method) {
            (ElementType::F16, None) => (Format::F16, false, false, Products::Stacked),
            (ElementType::Bf16, None) => (Format::Bf16, false, false, Products::Stacked),
            (ElementType::F32, None) => (Format::Tf32, true, false, Products::Stacked),
            (ElementType::F32, Some(Method::Tf32)) => (Format::Tf32, false, false, Products::Stacked),
            (ElementType::F32, Some(Method::SplitF16)) => (Format::F16, true, true, Products::Stacked),
            (ElementType::F64, None) => (Format::F64, false, false, Products::Four),
            (ElementType::F64, Some(Method::Gaussian)) if is_complex => (Format::F64, false, false, Products::Gaussian),
            (ElementType::E4m3, None | Some(Method::FastAccumulation)) => (Format::E4m3, false, false, Products::Real),
            (ElementType::E5m2, None | Some(Method::FastAccumulation)) => (Format::E5m2, false, false, Products::Real),
            (ElementType::I8 | ElementType::I4, None | Some(Method::Wrapping)) => {
                (Format::S8, false, false, Products::Real)
            }
            (ElementType::U8 | ElementType::U4, None | Some(Method::Wrapping)) => {
                (Format::U8, false, false, Products::Real)
            }
            (ElementType::U1, None | Some(Method::Wrapping)) => (Format::B1, false, false, Products::Real),
            _ => return None,
        };
        let summation = match (format, method) {
            (Format::E4m3 | Format::E5m2, None) => Summation::InIntervals,
            (Format::S8 | Format::U8 | Format::B1, None) => Summation::Bounded,
            _ if is_split => Summation::InIntervals,
            _ => Summation::Whole,
        };
        let products = if is_complex { complex } else { Products::Real };
        Some(Self {
            element,
            format,
            partner: (element, format),
            summation,
            is_split,
            splits_in_registers: false,
            is_scaled,
            has_weights: false,
            is_gated: false,
            products,
        })
    }

    /// The same products with no packing, if it splits f32 into TF32.
    pub const fn in_registers(self) -> Option<Self> {
        let products = if matches!(self.products, Products::Stacked) { Products::Four } else { self.products };
        let splits_in_registers = self.is_split && !self.is_scaled;
        if splits_in_registers { Some(Self { is_split: false, splits_in_registers, products, ..self }) } else { None }
    }

    /// The same products with only B packed, if it splits f32 into TF32.
    pub const fn with_a_in_registers(self) -> Option<Self> {
        if self.in_registers().is_some() { Some(Self { splits_in_registers: true, ..self }) } else { None }
    }

    /// Whether it is such a scheme.
    pub const fn splits_only_a(self) -> bool {
        self.is_split && self.splits_in_registers
    }

    /// The same with `element` for B, if an operator multiplies the two.
    pub const fn with_b(self, element: ElementType) -> Option<Self> {
        match Self::new(element, None) {
            _ if element as usize == self.element as usize => Some(self),
            Some(Self { format, .. }) if self.is_narrow() && self.format.pairs_with(format) => {
                Some(Self { partner: (element, format), ..self })
            }
            _ => None,
        }
    }

    /// The same without widening to 8 bits, if both operands have 4.
    pub const fn unwidened(self) -> Self {
        match (Format::of(self.element), Format::of(self.partner.0)) {
            (Some(format @ (Format::S4 | Format::U4)), Some(other @ (Format::S4 | Format::U4))) => {
                Self { format, partner: (self.partner.0, other), ..self }
            }
            _ => self,
        }
    }

    /// The scheme with A (0) or B (1) as A.
    pub const fn of_operand(self, side: usize) -> Self {
        let (element, format) = self.partner;
        if side == 0 { self } else { Self { element, format, partner: (self.element, self.format), ..self } }
    }

    /// Whether the elements have 8 bits or fewer. Tensor cores read those only along K.
    pub const fn is_narrow(self) -> bool {
        self.element.bits() <= 8
    }

    /// Whether packing gives A's elements more bits.
    pub const fn widens(self) -> bool {
        self.stored().bits() > self.element.bits()
    }

    /// Whether the kernels read only operands with K contiguous, and so in general packed copies.
    pub const fn is_packed(self) -> bool {
        self.is_split
            || self.is_narrow()
            || matches!(self.format, Format::Tf32) && !self.splits_in_registers
            || matches!(self.products, Products::Stacked)
    }

    /// The elements that the kernels read. Narrow ones are only moved, so one type serves for A and B.
    pub const fn stored(self) -> ElementType {
        match self.format.element().bits() {
            4 => ElementType::U4,
            8 => ElementType::U8,
            _ if self.is_packed() => self.format.element(),
            _ => self.element,
        }
    }

    /// The greatest K that it takes, if it has one: the most products whose sum is sure to fit an i32.
    pub const fn greatest_depth(self) -> Option<usize> {
        const fn magnitude(element: ElementType) -> usize {
            let is_signed = matches!(element, ElementType::I8 | ElementType::I4);
            if is_signed { 1 << (element.bits() - 1) } else { (1 << element.bits()) - 1 }
        }
        match self.summation {
            Summation::Bounded => Some(i32::MAX as usize / (magnitude(self.element) * magnitude(self.partner.0))),
            _ => None,
        }
    }

    /// The type of the accumulators that the epilogue gets.
    pub const fn sum(self) -> ElementType {
        match (self.products, self.format.sum()) {
            (Products::Real, sum) => sum,
            (_, ElementType::F64) => ElementType::ComplexF64,
            _ => ElementType::ComplexF32,
        }
    }

    /// The planes of accumulators that the operators add to.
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

    /// The steps of K that one block of a split row holds.
    pub const fn split_depth(self) -> usize {
        Self::SPLIT_BLOCK_BYTES * 8 / self.stored().bits() / 2
    }

    /// For an operand of `rows` rows or columns, the packed row of `(row, 0 for real or 1 for imaginary)`.
    pub const fn packed_lines(self, rows: usize) -> Layout {
        Self::stacks(rows, Self::STACK, self.expansion())
    }

    /// The row of `(row, part)`, where that many `parts` of `rows` rows take turns in runs of `stack`.
    pub const fn stacks(rows: usize, stack: usize, parts: usize) -> Layout {
        let row = proven(Layout::new(&[(stack, 1), (rows.div_ceil(stack), parts * stack)]));
        proven(Layout::nest(&[row, proven(Layout::new(&[(parts, stack)]))]))
    }

    /// For an operand of that `depth`, the column in a packed row of `(k, 0 for high or 1 for low)`.
    pub const fn packed_places(self, depth: usize) -> Layout {
        let (block, parts) = if self.is_split { (self.split_depth(), 2) } else { (1, 1) };
        let column = proven(Layout::new(&[(block, 1), (depth.div_ceil(block), parts * block)]));
        proven(Layout::nest(&[column, proven(Layout::new(&[(parts, block)]))]))
    }
}

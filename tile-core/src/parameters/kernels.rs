//! The parameters of our own kernels. A type such as `T` in the CUDA is an alias that the printer declares.

use super::{Field, Footprint, Parameter, ParameterBytes, RawMatrix, SegmentedMatrix, TensorMap, parameter_struct};
use crate::plan::TileGrid;

parameter_struct! {
    /// Of a copy between two orders.
    pub struct CopyParameters {
        source: RawMatrix = "tile::Matrix<const T>",
        destination: RawMatrix = "tile::Matrix<T>",
        /// The addresses that may be read, gaps included.
        source_span: [u64; 2] = "tile::detail::Span",
        /// The tiles along the destination's contiguous dimension.
        inner_tiles: u32 = "tile::u32",
    }
}

parameter_struct! {
    /// Of the gather of a 16-bit matrix's columns.
    pub struct GatherParameters {
        source: RawMatrix = "tile::Matrix<const tile::u16>",
        destination: RawMatrix = "tile::Matrix<tile::u16>",
        /// The source of each column of the destination, which is zeros if there is no such column. If this is null,
        /// it is the same column.
        sources: u64 = "const tile::u32*",
        inner_tiles: u32 = "tile::u32",
    }
}

parameter_struct! {
    /// Of the kernel that packs an operand. Its matrices have a row for each row of A or column of B.
    pub struct PackParameters {
        /// The real parts and the imaginary ones. Unless the operand is planar, each is all of it.
        real: RawMatrix = "tile::Matrix<const Loaded>",
        imaginary: RawMatrix = "tile::Matrix<const Loaded>",
        real_span: [u64; 2] = "tile::detail::Span",
        imaginary_span: [u64; 2] = "tile::detail::Span",
        /// With its padding, which is written as zeros.
        packed: RawMatrix = "tile::Matrix<Stored>",
        /// One for each row of each batch.
        exponents: u64 = "tile::i32*",
        inner_tiles: u32 = "tile::u32",
        /// A [`PackPass`].
        pass: u32 = "tile::detail::PackPass",
        conjugates: u32 = "tile::u32",
    }
}

/// `tile::detail::PackPass`. A scaled operand takes all three in turn, and any other only the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum PackPass {
    ClearExponents,
    FindExponents,
    Pack,
}

/// The most inputs of an epilogue, and then the exponents that scale A's rows and B's columns.
pub const INPUT_SLOTS: usize = 8 + 2;

parameter_struct! {
    /// What the epilogue of a product writes and reads.
    pub struct EpilogueParameters {
        d: RawMatrix = "tile::Matrix<D>",
        inputs: [RawMatrix; INPUT_SLOTS] = "tile::detail::Inputs",
    }
}

parameter_struct! {
    /// The groups of a grouped GEMM.
    #[derive(Default)]
    pub struct GroupParameters {
        /// Where each of the `count` groups starts among the `rows` of D, and then where the last ends.
        offsets: u64 = "const tile::i32*",
        count: u32 = "tile::u32",
        rows: u32 = "tile::u32",
        /// If A's rows are gathered, the row of `source` for each row of D.
        indices: u64 = "const tile::u32*",
        source: RawMatrix = "tile::Matrix<const A>",
    }
}

parameter_struct! {
    /// The partial sums of slices of K, in scratch memory.
    #[derive(Default)]
    pub struct PartialSumParameters {
        /// A row-major matrix for each plane of each batch of each slice. Strides count their elements.
        data: u64 = "tile::u8*",
        slices: u32 = "tile::u32",
        pitch: u32 = "tile::u32",
        plane_stride: u32 = "tile::u32",
        slice_stride: u32 = "tile::u32",
    }
}

parameter_struct! {
    /// Of a product whose threads copy the operands. With packed weights, `a` holds their words.
    pub struct MultistageParameters {
        a: SegmentedMatrix = "tile::detail::SegmentedMatrix<const A>",
        b: SegmentedMatrix = "tile::detail::SegmentedMatrix<const B>",
        /// Those of packed weights. A group is `1 << group_shift` steps of K.
        scales: RawMatrix = "tile::Matrix<const tile::u32>",
        group_shift: u32 = "tile::u32",
        epilogue: EpilogueParameters = "EpilogueParameters",
        grid: TileGrid = "tile::detail::TileGrid",
        groups: GroupParameters = "GroupParameters",
        /// The block scales of the caller's A and of its B's transpose, however the kernel's operands lie.
        a_scales: RawMatrix = "tile::Matrix<const tile::f32>",
        b_scales: RawMatrix = "tile::Matrix<const tile::f32>",
        partial_sums: PartialSumParameters = "PartialSumParameters",
        /// The second set of weights of a gated GEMM.
        up: SegmentedMatrix = "tile::detail::SegmentedMatrix<const B>",
    }
}

parameter_struct! {
    /// The same of a product whose operands the TMA loads.
    pub struct WarpSpecialisedParameters {
        a: TensorMap = "tile::detail::TensorMap",
        b: TensorMap = "tile::detail::TensorMap",
        /// The same with the box that crosses the last row of a K-major A, or column of B, cut to end there.
        a_edge: TensorMap = "tile::detail::TensorMap",
        b_edge: TensorMap = "tile::detail::TensorMap",
        /// B's with the box cut to end where a narrowed tile does.
        narrowed_edge: TensorMap = "tile::detail::TensorMap",
        scales: TensorMap = "tile::detail::TensorMap",
        /// A bit for each of those three edges that the launch needs and has.
        has_edges: u32 = "tile::u32",
        /// M and N.
        rows: u32 = "tile::u32",
        columns: u32 = "tile::u32",
        group_shift: u32 = "tile::u32",
        /// 1 for an operand with batches of its own, and 0 for one that all batches share.
        a_batched: u32 = "tile::u32",
        b_batched: u32 = "tile::u32",
        /// What the words and the scales of packed weights in a stage come to.
        weights_bytes: u32 = "tile::u32",
        /// 1 if only one tile reads each part of the caller's B. A model's next launches will not want those weights,
        /// so they must not push its code or its activations out of L2.
        reads_weights_once: u32 = "tile::u32",
        epilogue: EpilogueParameters = "EpilogueParameters",
        grid: TileGrid = "tile::detail::TileGrid",
        groups: GroupParameters = "GroupParameters",
        a_scales: RawMatrix = "tile::Matrix<const tile::f32>",
        b_scales: RawMatrix = "tile::Matrix<const tile::f32>",
        partial_sums: PartialSumParameters = "PartialSumParameters",
        /// They have an edge if the first set of weights does.
        up: TensorMap = "tile::detail::TensorMap",
        up_edge: TensorMap = "tile::detail::TensorMap",
    }
}

//! The expansion in a crate that knows the library by another name, has no prelude, and is strict about lints.

#![no_implicit_prelude]
#![forbid(unsafe_code)]
#![deny(warnings, missing_docs, unused_qualifications, unused_results, elided_lifetimes_in_paths)]

// The usual name now leads somewhere else.
extern crate self as tile_cuda;
extern crate tile_cuda as tiles;

::tiles::tile! {
    /// A constant.
    pub const THREADS: usize = 32;

    /// A product.
    #[cfg(test)]
    pub struct Product: Gemm {
        a: Matrix<::tiles::f16, RowMajor>, b: Matrix<::tiles::f16, RowMajor>, d: Matrix<f32, ::tiles::RowMajor>,
    }

    /// A building block.
    pub struct Flip: TransposeVectors { element: ::tiles::i4, nx: 8, ny: 8 }

    /// A kernel.
    pub struct Own: CustomKernel {
        uses: [Flip],
        threads: THREADS,
        arguments: { values: SliceMut<::tiles::Complex32>, matrix: Matrix<u8, ColumnMajor>, scale: f32 },
        body: "",
    }

    // Nothing warns of an item that is only used by another.
    struct Unused: TransposeVectors { element: u8, nx: 4, ny: 4 }
    /// Its user.
    pub struct User: CustomKernel { uses: [Unused], threads: 1, arguments: {}, body: "" }
}

#[::core::prelude::v1::test]
fn an_import_that_only_a_spec_names_is_used() {
    use ::tiles::weights::PackedWeights;
    use ::tiles::{Matrix, RowMajor, f16, u4};

    /// A type of the user's own does not disturb the keyword.
    #[allow(dead_code)]
    struct Slice(u8);

    ::tiles::tile! {
        struct Layer: Gemm {
            a: Matrix<f16, RowMajor>, b: PackedWeights<u4, f16>, d: Matrix<f16, RowMajor>,
            threadblock_shape: [128, 16, 128], operator_shape: [64, 16, 16], architectures: [sm_90a],
        }
        struct Reads: CustomKernel { threads: 1, arguments: { values: Slice<f16> }, body: "" }
    }
    ::core::assert!(Layer::CUDA.contains("item_Layer") && Reads::CUDA.contains("item_Reads"));
}

#[::core::prelude::v1::test]
fn the_items_have_their_sources() {
    ::core::assert!(Product::CUDA.contains("item_Product"));
    ::core::assert!(Own::CUDA.starts_with(Flip::CUDA));
}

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
    pub struct Own: Kernel {
        uses: [Flip],
        threads: THREADS,
        arguments: { values: SliceMut<::tiles::Complex32>, matrix: Matrix<u8, ColumnMajor>, scale: f32 },
        body: "",
    }

    // Nothing warns of an item that is only used by another.
    struct Unused: TransposeVectors { element: u8, nx: 4, ny: 4 }
    /// Its user.
    pub struct User: Kernel { uses: [Unused], threads: 1, arguments: {}, body: "" }
}

#[::core::prelude::v1::test]
fn the_items_have_their_sources() {
    ::core::assert!(Product::CUDA.contains("item_Product"));
    ::core::assert!(Own::CUDA.starts_with(Flip::CUDA));
}

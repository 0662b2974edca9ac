//! Each way of typing a spec gives the source that the plain way gives.

use tile_cuda::prelude::*;

use crate::assert_compiles;

mod plain {
    use tile_cuda::prelude::*;

    tile! {
        pub(crate) struct Product: Gemm {
            a: Matrix<f16, RowMajor>, b: Matrix<f16, ColumnMajor>, d: Matrix<f32, RowMajor>,
            threadblock_shape: [128, 128, 32], warp_shape: [64, 64, 32], stages: 3, architectures: [sm_80]
        }
    }
}

const PLAIN: &str = plain::Product::CUDA;

#[test]
fn fields_in_any_order_with_trailing_commas_and_comments() {
    tile! {
        #[derive(Debug)]
        struct Product: Gemm {
            architectures: [sm_80,],
            /// A field may have a comment.
            stages: 3,
            d: Matrix<f32, RowMajor,>,
            warp_shape: [64, 64, 32,], // So may a line.
            b: Matrix::<f16, ColumnMajor>,
            threadblock_shape: [128, 128, 32],
            a: Matrix<f16, RowMajor>,
        };
    }
    assert_eq!(Product::CUDA, PLAIN);
}

#[test]
fn literals_expressions_and_constants() {
    tile! {
        const WARP: [usize; 3] = [SIDE / 2, 0b100_0000, DEPTH as usize];

        struct Product: Gemm {
            a: Matrix<f16, RowMajor>, b: Matrix<f16, ColumnMajor>, d: Matrix<f32, RowMajor>,
            threadblock_shape: [128usize, 0x80, WARP[2]], warp_shape: WARP, stages: { 7 % 4 }, architectures: [sm_80],
        }

        const SIDE: usize = 1 << 7;
        const DEPTH: u32 = (0o10 + 8_u32) * 2;
    }
    assert_eq!(Product::CUDA, PLAIN);
    assert_eq!((WARP, SIDE, DEPTH), ([64, 64, 32], 128, 32));
}

#[test]
#[allow(clippy::precedence)]
fn operators_bind_as_in_rust() {
    macro_rules! assert_agrees {
        ($($expression:expr),*) => {$({
            tile! { struct Block: CustomKernel { threads: $expression, arguments: {}, body: "" } }
            assert_eq!(Block::THREADS, $expression, stringify!($expression));
        })*};
    }
    assert_agrees!(2 + 3 * 4, 100 - 10 - 1, 100 / 10 / 2, 7 * 5 % 4, 1 << 2 + 3, 256 >> 2 >> 1, 3 << 2 >> 1);
    assert_agrees!(6 & 3 << 1, 5 ^ 6 & 3, 5 | 6 ^ 4, 9 | 3 & 6, 2 * (3 + 4));
}

#[test]
fn paths_and_aliases_of_elements() {
    tile! {
        struct Product: Gemm {
            a: Matrix<half::f16, tile_cuda::RowMajor>,
            b: tile_cuda::Matrix<::tile_cuda::f16, ColumnMajor>,
            d: Matrix<core::primitive::f32, RowMajor>,
            threadblock_shape: [128, 128, 32], warp_shape: [64, 64, 32], stages: 3, architectures: [sm_80],
        }

        struct Scalars: CustomKernel {
            threads: 1,
            arguments: { wide: Complex64, narrow: Complex32, long: tile_cuda::Complex<half::bf16> },
            body: "static_assert(sizeof(wide) == 16 && sizeof(narrow) == 8 && sizeof(argument_long) == 4);",
        }
    }
    assert_eq!(Product::CUDA, PLAIN);
    let _ = Scalars { wide: Complex::<f64>::ONE, narrow: Complex::<f32>::ONE, long: Complex::<bf16>::default() };
    assert_compiles(Scalars::CUDA);
}

#[test]
fn fragments_passed_through_macro_rules() {
    macro_rules! declare {
        (
            $(#[$attribute:meta])* $visibility:vis $name:ident: $kind:ident,
            $element:ty, $layout:path, $output:ty, $half:expr, $depth:literal, $warp:expr, $field:ident, $list:tt,
            $constant:item
        ) => {
            tile! {
                $constant
                $(#[$attribute])*
                $visibility struct $name: $kind {
                    a: Matrix<$element, $layout>, b: Matrix<$element, ColumnMajor>, d: $output,
                    threadblock_shape: [2 * $half, $half * 2, $depth], warp_shape: $warp, $field: STAGES,
                    architectures: $list,
                }
            }
        };
    }
    macro_rules! forward {
        ($element:ty, $half:expr, $visibility:vis,) => {
            declare! {
                #[cfg(test)] #[allow(unused)] $visibility Product: Gemm,
                $element, RowMajor, Matrix<f32, RowMajor>, $half, 32, [64, $half, 32], stages, [sm_80],
                const STAGES: usize = 3;
            }
        };
    }
    // Pasted as bare tokens, `2 * $half` would be 124.
    forward!(half::f16, 60 + 4, ,);
    assert_eq!(Product::CUDA, PLAIN);
}

#[test]
fn cfg_on_items_constants_and_fields() {
    tile! {
        #[cfg(test)]
        const STAGES: usize = 3;
        #[cfg(not(test))]
        const STAGES: usize = 0;

        #[cfg(any())]
        struct Product: Gemm { anything: Unknown }

        #[cfg(test)]
        #[cfg(all(not(target_os = "none"), not(any())))]
        #[cfg_attr(test, allow(unused))]
        struct Product: Gemm {
            a: Matrix<f16, RowMajor>, b: Matrix<f16, ColumnMajor>,
            #[cfg(not(test))] d: Matrix<f16, RowMajor>,
            #[cfg(test)] d: Matrix<f32, RowMajor>,
            threadblock_shape: [128, 128, 32], warp_shape: [64, 64, 32], stages: STAGES, architectures: [sm_80],
        }
    }
    assert_eq!(Product::CUDA, PLAIN);
}

#[test]
fn layouts_need_no_import_and_take_constants() {
    mod bare {
        tile_cuda::tile! {
            const GROUP: usize = 16;

            pub(super) struct Fill: CustomKernel {
                threads: 1,
                arguments: {
                    named: Matrix<i8, RowMajorInterleaved<GROUP>>,
                    sum: Matrix<i8, ColumnMajorInterleaved<{ GROUP << 1 }>>,
                },
                body: "",
            }
        }
    }
    type Interleaved<'a> = (Matrix<'a, i8, RowMajorInterleaved<16>>, Matrix<'a, i8, ColumnMajorInterleaved<32>>);
    let _: fn(bare::Fill<'_>) -> Interleaved<'_> = |fill| (fill.named, fill.sum);
    assert_compiles(bare::Fill::CUDA);
}

#[test]
fn an_item_may_refer_to_a_later_one() {
    tile! {
        struct First: CustomKernel { uses: [Later], threads: 1, arguments: {}, body: BODY }
        struct Later: TransposeVectors { element: u8, nx: 4, ny: 4 }
        const BODY: &str = "static_assert(sizeof(Later) > 0);";
    }
    assert!(First::CUDA.starts_with(Later::CUDA));
    assert_compiles(First::CUDA);
}

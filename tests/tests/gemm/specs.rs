//! The kernels under test. Between them, each schedule sees every combination of layouts, every element, every width
//! of swizzle and sides that are not powers of two.

use tile_cuda::__private::GemmSpec;
use tile_cuda::prelude::*;

use crate::harness::{Case, Placing, Subject, check, check_every_candidate, compile_every_candidate};

macro_rules! subjects {
    ($($tests:ident: $name:ident($input:ident, $a:ident, $b:ident -> $output:ident, $d:ident) { $($pins:tt)* })*) => {
        tile! {$(
            pub(crate) struct $name: Gemm {
                a: Matrix<$input, $a>, b: Matrix<$input, $b>, d: Matrix<$output, $d>, $($pins)*
            }
        )*}

        $(
            impl Subject for $name<'static> {
                type Input = $input;
                type Output = $output;
                type A = $a;
                type B = $b;
                type D = $d;

                fn arguments<'a>(
                    a: Matrix<'a, $input, $a>,
                    b: Matrix<'a, $input, $b>,
                    d: MatrixMut<'a, $output, $d>,
                ) -> $name<'a> {
                    $name { a, b, d }
                }
            }

            mod $tests {
                use super::*;

                #[test]
                fn is_exact() {
                    check_every_candidate::<$name>(&Device::from_env().unwrap());
                }

                #[test]
                fn compiles_without_spills() {
                    compile_every_candidate::<$name>();
                }
            }
        )*
    };
}

subjects! {
    product: Product(bf16, RowMajor, ColumnMajor -> bf16, RowMajor) {}
    pinned: Pinned(f16, RowMajor, RowMajor -> f32, RowMajor) {
        threadblock_shape: [128, 128, 32], warp_shape: [64, 64, 32], operator_shape: [16, 8, 16], stages: 4,
    }
    transposed: Transposed(f16, ColumnMajor, RowMajor -> f16, ColumnMajor) { architectures: [sm_90a] }
    planned_mma: PlannedMma(f16, RowMajor, ColumnMajor -> f16, RowMajor) {
        operator_shape: [16, 8, 16], architectures: [sm_90a],
    }

    mma_rrc: MmaRrc(bf16, RowMajor, RowMajor -> bf16, ColumnMajor) {
        threadblock_shape: [96, 48, 48], warp_shape: [48, 24, 48], architectures: [sm_90a],
    }
    mma_rcc: MmaRcc(f16, RowMajor, ColumnMajor -> f32, ColumnMajor) {
        threadblock_shape: [96, 32, 48], warp_shape: [32, 16, 16], stages: 2, architectures: [sm_90a],
    }
    mma_crr: MmaCrr(bf16, ColumnMajor, RowMajor -> f16, RowMajor) {
        threadblock_shape: [192, 64, 32], warp_shape: [48, 32, 32], operator_shape: [16, 8, 8], architectures: [sm_90a],
    }
    mma_crc: MmaCrc(f16, ColumnMajor, RowMajor -> bf16, ColumnMajor) {
        warp_shape: [16, 8, 8], stages: 5, architectures: [sm_90a],
    }
    mma_ccr: MmaCcr(bf16, ColumnMajor, ColumnMajor -> f32, RowMajor) {
        threadblock_shape: [32, 40, 128], operator_shape: [16, 8, 16], architectures: [sm_90a],
    }
    mma_ccc: MmaCcc(f16, ColumnMajor, ColumnMajor -> f16, ColumnMajor) {
        warp_shape: [64, 32, 64], architectures: [sm_90a],
    }
    mma_persistent: MmaPersistent(bf16, RowMajor, RowMajor -> f32, RowMajor) {
        threadblock_shape: [128, 128, 32], warp_shape: [64, 32, 32], stages: 4, architectures: [sm_80, sm_90a],
    }

    wgmma_rrr: WgmmaRrr(f16, RowMajor, RowMajor -> f32, RowMajor) {
        threadblock_shape: [128, 96, 32], operator_shape: [64, 96, 16],
    }
    wgmma_rrc: WgmmaRrc(bf16, RowMajor, RowMajor -> f32, ColumnMajor) { operator_shape: [64, 24, 16], stages: 2 }
    wgmma_rcc: WgmmaRcc(f16, RowMajor, ColumnMajor -> bf16, ColumnMajor) {
        threadblock_shape: [256, 64, 48], cluster_shape: [1, 2],
    }
    wgmma_crr: WgmmaCrr(bf16, ColumnMajor, RowMajor -> f16, RowMajor) {
        threadblock_shape: [192, 48, 16], operator_shape: [64, 48, 16], cluster_shape: [2, 2],
    }
    wgmma_ccr: WgmmaCcr(f16, ColumnMajor, ColumnMajor -> f16, RowMajor) {
        threadblock_shape: [128, 128, 128], warp_shape: [64, 64, 128], operator_shape: [64, 32, 16],
    }
    // One `wgmma` of this width would not fit in the registers with which 512 threads are launched.
    wgmma_rcr: WgmmaRcr(bf16, RowMajor, ColumnMajor -> bf16, RowMajor) {
        threadblock_shape: [192, 216, 64], architectures: [sm_90a],
    }
    wgmma_ccc: WgmmaCcc(bf16, ColumnMajor, ColumnMajor -> bf16, ColumnMajor) { operator_shape: [64, 8, 16] }
}

#[test]
fn the_candidates_for_little_shared_memory_are_exact_within_it() {
    check_every_candidate::<Product>(&Device::emulator(Architecture::Sm86).unwrap());
}

/// A block's first tile is wholly inside, and its next is too, or lies on an edge. Its loads are a part of a tile
/// ahead, or several tiles.
#[test]
fn loads_run_on_from_one_tile_into_the_next() {
    let (device, candidate) = (Device::from_env().unwrap(), MmaPersistent::CANDIDATES[0]);
    assert!(candidate.is_persistent);
    let (stream, kernel) = (device.stream().unwrap(), MmaPersistent::load(&device).unwrap());
    let [m, n, k] = candidate.tile;
    for depth in [k, 2 * k - 8, 3 * k, 5 * k - 8] {
        let sizes = [m * device.multiprocessors() + 5, 2 * n + 8, depth];
        check(&stream, &kernel, candidate.entry, Case(sizes, [1; 3], [Placing::Aligned; 3]));
    }
}

#[test]
fn a_tile_is_persistent_only_where_its_epilogue_has_room_beside_the_stages() {
    tile! {
        struct Tight: Gemm {
            a: Matrix<f16, RowMajor>, b: Matrix<f16, ColumnMajor>, d: Matrix<f32, RowMajor>,
            threadblock_shape: [128, 128, 64], warp_shape: [64, 32, 64], stages: 3, architectures: [sm_80, sm_86],
        }
    }
    let aligned = |architecture| {
        Tight::CANDIDATES.iter().find(|it| !it.is_fallback && it.architectures.contains(&architecture)).unwrap()
    };
    let [roomy, tight] = [Architecture::Sm80, Architecture::Sm86].map(aligned);
    assert!(roomy.is_persistent && !tight.is_persistent);
    assert_ne!(roomy.entry, tight.entry);
}

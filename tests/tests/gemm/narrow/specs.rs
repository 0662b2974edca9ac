//! The kernels under test. Between them, each schedule sees every width and both signs on both sides, and packing sees
//! every width in every kind of order.

use tile_cuda::prelude::*;

use super::harness::{Subject, check_every_candidate, check_every_placing};
use crate::harness::compile_every_candidate;

macro_rules! subjects {
    ($($tests:ident: $name:ident(
        $left:ident $a:ident $(<$a_group:literal>)?, $right:ident $b:ident $(<$b_group:literal>)? => $sum:ident
    ) { $($pins:tt)* })*) => {
        tile! {$(
            pub(super) struct $name: Gemm {
                a: Matrix<$left, $a $(<$a_group>)?>, b: Matrix<$right, $b $(<$b_group>)?>, d: Matrix<$sum, RowMajor>,
                $($pins)*
            }
        )*}

        $(
            impl Subject for $name<'static> {
                type Left = $left;
                type Right = $right;
                type Sum = $sum;
                type A = $a $(<$a_group>)?;
                type B = $b $(<$b_group>)?;

                fn arguments<'a>(
                    a: Matrix<'a, $left, Self::A>,
                    b: Matrix<'a, $right, Self::B>,
                    d: MatrixMut<'a, $sum, RowMajor>,
                ) -> $name<'a> {
                    $name { a, b, d }
                }
            }

            mod $tests {
                use super::*;

                #[test]
                fn is_exact() {
                    let stream = Device::from_env().unwrap().stream().unwrap();
                    let kernel = $name::load(stream.device()).unwrap();
                    check_every_candidate(&stream, &kernel);
                    check_every_placing(&stream, &kernel);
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
    bytes: Bytes(u8 RowMajor, i8 ColumnMajor => i32) { architectures: [sm_90a] }
    transposed_bytes: TransposedBytes(i8 ColumnMajor, u8 RowMajor => i32) {
        warp_shape: [16, 24, 64], method: Wrapping, architectures: [sm_80, sm_90a],
    }
    interleaved: Interleaved(i8 ColumnMajorInterleaved<32>, i4 RowMajorInterleaved<64> => i32) {
        operator_shape: [64, 48, 32],
    }
    grouped: Grouped(u8 ColumnMajorInterleaved<16>, u8 RowMajorInterleaved<64> => i32) {
        warp_shape: [16, 8, 192], architectures: [sm_80, sm_90a],
    }
    widened: Widened(u4 ColumnMajor, i8 ColumnMajorInterleaved<4> => i32) {
        warp_shape: [16, 8, 16], architectures: [sm_90a],
    }
    nibbles: Nibbles(i4 ColumnMajorInterleaved<64>, u4 RowMajor => i32) {
        warp_shape: [16, 16, 128], operator_shape: [16, 8, 64], architectures: [sm_80, sm_90a],
    }
    bits: Bits(u1 RowMajor, u1 RowMajor => i32) { operator_shape: [64, 32, 256] }
    floats: Floats(e4m3 RowMajor, e5m2 ColumnMajor => f32) { architectures: [sm_90a] }
    fast_floats: FastFloats(e5m2 RowMajor, e4m3 ColumnMajor => f32) {
        operator_shape: [64, 40, 32], method: FastAccumulation,
    }
}

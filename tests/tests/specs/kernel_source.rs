//! The source of a `CustomKernel`, and what a compiler says of a wrong body.

use tile_cuda::__private::compile;
use tile_cuda::ErrorKind;
use tile_cuda::prelude::*;

use crate::assert_compiles;

fn errors_of(source: &str) -> String {
    let error = compile("test", source, Architecture::Sm80).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Compile);
    error.to_string()
}

#[test]
fn every_type_of_argument_and_of_shared_memory_compiles() {
    tile! {
        struct Flip: TransposeVectors { element: u8, nx: 4, ny: 4 }

        struct Everything: CustomKernel {
            uses: [Flip],
            threads: 64,
            arguments: {
                source: Matrix<f16, RowMajor>, target: MatrixMut<Complex32, ColumnMajorInterleaved<4>>,
                weights: Slice<i4>, packed: SliceMut<u2>, sums: SliceMut<f32>, scale: Complex64, bit: u1,
            },
            shared: { flags: [u8; 3], partial: [f32; 64] },
            helpers: "TILE_DEVICE f32 twice(f32 value) { return 2 * value; }",
            body: r#"
                static_assert(sizeof(Flip) > 0);
                flags[0] = 1;
                partial[threadIdx.x] = twice(weights[source.rows + target.columns]) + scale.real() + bit;
                sums[0] += partial[0];
                packed[1] = u2(flags.get(0));
            "#,
        }

        struct Nothing: CustomKernel { threads: 1, arguments: {}, body: "// A comment that goes on \\" }
    }
    assert_eq!((Everything::THREADS, Everything::SHARED_BYTES, Nothing::SHARED_BYTES), (64, 128 + 256, 0));
    assert_compiles(&[Everything::CUDA, Nothing::CUDA, Flip::CUDA, Everything::CUDA].concat());
}

#[test]
fn an_error_in_an_inline_body_has_the_line_of_the_rust_file() {
    tile! {
        struct Broken: CustomKernel {
            threads: 32,
            arguments: { target: SliceMut<u32> },
            body: r#"
                target[0] = 1;
                target[1] = missing;
            "#,
        }
    }
    let place = format!("{}({}): error", file!(), line!() - 4);
    let errors = errors_of(Broken::CUDA);
    assert!(errors.contains(&place), "no {place} in {errors}");
}

#[test]
fn an_error_in_a_file_has_its_path_and_line() {
    tile! {
        struct Broken: CustomKernel {
            threads: 32,
            arguments: { target: SliceMut<u32> },
            helpers_file: "bodies/broken_helpers.cuh",
            body_file: "bodies/broken.cu",
        }
    }
    let errors = errors_of(Broken::CUDA);
    assert!(errors.contains("specs/bodies/broken_helpers.cuh(2): error"), "{errors}");
    assert!(errors.contains("specs/bodies/broken.cu(3): error"), "{errors}");
}

#[test]
fn a_slice_that_is_only_read_cannot_be_set() {
    tile! {
        struct Writes: CustomKernel { threads: 32, arguments: { source: Slice<u32> }, body: "source.set(0, 1);" }
    }
    assert!(errors_of(Writes::CUDA).contains("declare the argument as a SliceMut"));
}

#[test]
fn a_body_that_does_not_compile_is_reminded_of_its_uses() {
    tile! {
        struct Rows: ThreadMap { kind: Stripmined, shape: [32, 1], threads: 32, elements_per_access: 1 }
        struct Forgets: CustomKernel { threads: 32, arguments: { out: SliceMut<u32> }, body: "out[0] = Rows::THREADS;" }
    }
    let error = Forgets::load(&Device::emulator(Architecture::Sm80).unwrap()).unwrap_err().to_string();
    assert!(error.contains("Rows") && error.ends_with("the items in its `uses`"), "{error}");
}

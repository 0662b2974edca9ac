//! The building blocks as types, and what a compiler makes of their CUDA.

use tile_cuda::__private::compile;
use tile_cuda::blocks::{
    Accesses, AccumulatorTile, Fragment, GenericArray, OutputAccumulatorTile, Stripmined, TileIterator,
};
use tile_cuda::prelude::*;

use crate::assert_compiles;

tile! {
    const WARPS: usize = 4;

    /// Which thread touches which element.
    struct Rows: ThreadMap { kind: Stripmined, shape: [64, 32], threads: 32 * WARPS, elements_per_access: 8 }
    pub(crate) struct Load: TileIterator { thread_map: Rows, element: f16, layout: RowMajor }
    struct Accumulators: FragmentIterator {
        warp_shape: [32, 32, 8], operator_shape: [8, 8, 4], element: Complex<f64>, layout: RowMajor,
    }
    struct TallMap: ThreadMap {
        kind: InterleavedOutput, threadblock_shape: [256, 64, 64], warp_shape: [128, 32, 64],
        interleave: 32, elements_per_access: 8,
    }
    struct TallStore: TileIterator { thread_map: TallMap, element: i8, layout: ColumnMajorInterleaved<32> }

    struct Multiply: Operator {
        element: f16, threadblock_shape: [32, 64, 64], warp_shape: [16, 32, 64], operator_shape: [16, 8, 16],
    }
    struct FetchA: ThreadMap { kind: Operand, operator: Multiply, operand: A, layout: RowMajor }
    struct FetchB: ThreadMap { kind: Operand, operator: Multiply, operand: B, layout: RowMajor }
    struct Scatter: ThreadMap { kind: Operand, operator: Multiply, operand: C, layout: RowMajor }
    struct Stage: SharedTile { element: f16, accesses: [Rows, FetchA, Scatter] }
    struct Weights: SharedTile { element: f16, accesses: [FetchB] }

    struct Layer: CustomKernel {
        uses: [Rows, Load, Multiply, FetchA, FetchB, Scatter],
        threads: 128,
        arguments: { x: MatrixMut<f16, RowMajor> },
        shared: { stage: Stage, weights: Weights },
        body: r#"
            const u32 thread = threadIdx.x;
            const Load tile(x.batch(blockIdx.x), thread);
            stage.store<Rows>(thread, tile.load());
            __syncthreads();
            Multiply::AccumulatorTile sums{};
            Multiply::multiply(sums, stage.load<FetchA>(thread), weights.load<FetchB>(thread));
            __syncthreads();
            stage.store<Scatter>(thread, convert<f16>(Multiply::Fragments(sums).load_all()));
            __syncthreads();
            tile.store(stage.load<Rows>(thread));
        "#,
    }
}

const _: () = assert!(Accumulators::REAL_INDEX == 0 && Accumulators::IMAGINARY_INDEX == 32);
const _: () = assert!(Accumulators::ITERATIONS == 4 && Load::MASK_COUNT == 8 && TallStore::MASK_COUNT == 16);

#[test]
fn fragments_have_the_types_of_their_lengths() {
    let _: [Complex64; 8] = Fragment::<Accumulators>::default().into();
    let _: [f64; 64] = AccumulatorTile::<Accumulators>::default().into();
    let _: [Complex64; 32] = OutputAccumulatorTile::<Accumulators>::default().into();
    let by_hand: Fragment<TileIterator<Stripmined<64, 32, 128, 8>, f16, RowMajor>> = Fragment::<Load>::default();
    assert_eq!(by_hand, GenericArray::from([f16::ZERO; 16]));

    // typenum has no name for 1536.
    type Long = TileIterator<Stripmined<1536, 32, 32, 4, Accesses<384>>, u8, RowMajor>;
    assert_eq!((Fragment::<Long>::default().len(), Long::MASK_COUNT), (1536, 12));
}

#[test]
fn sources_can_be_concatenated() {
    assert_compiles(&[Load::CUDA, Rows::CUDA, Accumulators::CUDA, TallStore::CUDA, Layer::CUDA, Stage::CUDA].concat());
}

#[test]
fn operands_move_by_ldmatrix_and_by_stmatrix_where_it_exists() {
    for (architecture, stores) in [(Architecture::Sm80, 0), (Architecture::Sm90a, 2)] {
        let compiled = compile("test", Layer::CUDA, architecture).unwrap();
        let counts = ["ldmatrix", "stmatrix", "mma.sync"].map(|instruction| compiled.ptx.matches(instruction).count());
        assert_eq!((counts, compiled.stack_bytes()), ([4 + 8, stores, 16], Some(0)), "{architecture}");
    }
}

#[test]
fn a_body_cannot_use_what_was_not_checked() {
    let errors_with = |statement: &str| {
        let source = Layer::CUDA.replace("Multiply::AccumulatorTile sums{};", statement);
        compile("test", &source, Architecture::Sm80).unwrap_err().to_string()
    };
    let errors = errors_with(
        "Multiply::AccumulatorTile sums{};
         weights.load<Rows>(thread);
         stage.store<FetchA>(thread, stage.load<FetchA>(thread));
         Multiply::multiply(sums, weights.load<FetchB>(thread), stage.load<FetchA>(thread));",
    );
    for message in ["not among the shared tile's accesses", "so it is only read", "must be the same steps"] {
        assert!(errors.contains(message), "no {message} in {errors}");
    }

    tile! {
        struct Rows: ThreadMap { kind: Stripmined, shape: [32, 1], threads: 32, elements_per_access: 1 }
        struct Load: TileIterator { thread_map: Rows, element: f32, layout: RowMajor }
        struct Crossed: CustomKernel {
            uses: [Load], threads: 32, arguments: { x: Matrix<f32, ColumnMajor> }, body: "Load(x.batch(0), 0).load();",
        }
    }
    let errors = compile("test", Crossed::CUDA, Architecture::Sm80).unwrap_err().to_string();
    assert!(errors.contains("this argument's layout is not the tile iterator's"), "{errors}");
}

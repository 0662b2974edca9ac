//! The kernels under test, on Hopper and on a GPU with `mma.sync`.

use tile_cuda::Result;
use tile_cuda::prelude::*;

use super::harness::{Feature, Launch, Layer, Subject, check_candidates, compile_candidates};

/// After `on` come the candidates that always run on the emulator, as Hopper and as Ada. Each `name = value` is uploaded
/// first, and each `field: view` then goes in the arguments.
macro_rules! subjects {
    ($(
        $tests:ident: $name:ident[$($feature:ident),*] on $hopper:tt, $ada:tt { $($fields:tt)* }
        |$layer:ident| { $($held:ident = $upload:expr),* } => { $($argument:ident: $view:expr),* }
    )*) => {
        tile! {$(pub(super) struct $name: Gemm { d: Matrix<f16, RowMajor>, $($fields)* })*}

        $(
            impl Subject for $name<'static> {
                const FEATURES: &[Feature] = &[$(Feature::$feature),*];

                fn with_launch(
                    kernel: &Kernel<Self>,
                    stream: &Stream,
                    $layer: &Layer,
                    run: impl FnOnce(Launch) -> Result<()>,
                ) -> Result<()> {
                    let (a, bias, $($held),*) = ($layer.a()?, $layer.bias()?, $($upload?),*);
                    let (a, bias) = (a.view()?, bias.as_slice());
                    run(&|d| kernel.launch(stream, $name { a, d, bias, $($argument: $view),* }))
                }
            }

            mod $tests {
                use super::*;

                #[test]
                fn is_exact() {
                    check_candidates::<$name>(&Device::from_env().unwrap(), &$hopper);
                }

                #[test]
                fn is_exact_without_wgmma() {
                    check_candidates::<$name>(&Device::emulator(Architecture::Sm89).unwrap(), &$ada);
                }

                #[test]
                fn compiles_without_spills() {
                    compile_candidates::<$name>();
                }
            }
        )*
    };
}

subjects! {
    grouped: Grouped[Grouped] on [0, 2, 4], [2] {
        a: Matrix<bf16, RowMajor>, b: Matrix<bf16, ColumnMajor>, rows: Grouped,
        epilogue: |acc, bias: PerColumn<f32>| acc + bias,
    }
    |layer| { b = layer.b::<_, ColumnMajor>(0), offsets = layer.offsets() }
    => { b: b.view()?, offsets: offsets.as_slice() }

    gated: Gated[Gated] on [1, 4, 5], [1] {
        a: Matrix<f16, RowMajor>, b: [Matrix<f16, RowMajor>; 2],
        epilogue: |gate, up, bias: PerColumn<f32>| 3.0 * gate - up + bias,
    }
    |layer| { gate = layer.b::<_, RowMajor>(0), up = layer.b::<_, RowMajor>(1) }
    => { b: [gate.view()?, up.view()?] }

    gathered_gated: GatheredGated[Grouped, Gathered, Gated] on [0, 3, 4], [3] {
        a: Matrix<bf16, RowMajor>, b: [Matrix<bf16, ColumnMajor>; 2], rows: Gathered,
        epilogue: |gate, up, bias: PerColumn<f32>| 3.0 * gate - up + bias,
    }
    |layer| {
        gate = layer.b::<_, ColumnMajor>(0), up = layer.b::<_, ColumnMajor>(1),
        offsets = layer.offsets(), indices = layer.indices()
    }
    => { b: [gate.view()?, up.view()?], offsets: offsets.as_slice(), indices: indices.as_slice() }

    grouped_packed: GroupedPacked[Grouped, Packed] on [4], [2] {
        a: Matrix<f16, RowMajor>, b: PackedWeights<u4, f16>, rows: Grouped,
        epilogue: |acc, bias: PerColumn<f32>| acc + bias,
    }
    |layer| { b = layer.packed(), offsets = layer.offsets() } => { b: &b, offsets: offsets.as_slice() }

    gated_packed: GatedPacked[Gated, Packed] on [2, 5], [3] {
        a: Matrix<f16, RowMajor>, b: GatedWeights<u4, f16>,
        epilogue: |gate, up, bias: PerColumn<f32>| 3.0 * gate - up + bias,
    }
    |layer| { b = layer.gated() } => { b: &b }

    gathered_gated_packed: GatheredGatedPacked[Grouped, Gathered, Gated, Packed] on [2], [1] {
        a: Matrix<f16, RowMajor>, b: GatedWeights<u4, f16>, rows: Gathered,
        epilogue: |gate, up, bias: PerColumn<f32>| 3.0 * gate - up + bias,
    }
    |layer| { b = layer.gated(), offsets = layer.offsets(), indices = layer.indices() }
    => { b: &b, offsets: offsets.as_slice(), indices: indices.as_slice() }

    grouped_bytes: GroupedBytes[Grouped] on [3], [1] {
        a: Matrix<i8, RowMajor>, b: Matrix<i8, RowMajor>, rows: Grouped,
        epilogue: |acc, bias: PerColumn<f32>| acc as f32 + bias,
    }
    |layer| { b = layer.b::<_, RowMajor>(0), offsets = layer.offsets() }
    => { b: b.view()?, offsets: offsets.as_slice() }

    scaled: Scaled[Scaled] on [1, 3, 4], [2] {
        a: Matrix<e4m3, RowMajor>, b: Matrix<e4m3, ColumnMajor>,
        a_scales: Matrix<f32, ColumnMajor>, b_scales: Matrix<f32, ColumnMajor>,
        epilogue: |acc, bias: PerColumn<f32>| acc + bias,
    }
    |layer| {
        b = layer.b::<_, ColumnMajor>(0),
        of_a = layer.a_scales::<ColumnMajor>(), of_b = layer.b_scales::<ColumnMajor>()
    }
    => { b: b.view()?, a_scales: of_a.view()?, b_scales: of_b.view()? }

    gathered_scaled: GatheredScaled[Grouped, Gathered, Scaled] on [0, 2], [0] {
        a: Matrix<e5m2, RowMajor>, b: Matrix<e4m3, ColumnMajor>, rows: Gathered,
        a_scales: Matrix<f32, RowMajor>, b_scales: Matrix<f32, RowMajor>,
        epilogue: |acc, bias: PerColumn<f32>| acc + bias,
    }
    |layer| {
        b = layer.b::<_, ColumnMajor>(0), of_a = layer.a_scales::<RowMajor>(), of_b = layer.b_scales::<RowMajor>(),
        offsets = layer.offsets(), indices = layer.indices()
    }
    => {
        b: b.view()?, a_scales: of_a.view()?, b_scales: of_b.view()?,
        offsets: offsets.as_slice(), indices: indices.as_slice()
    }
}

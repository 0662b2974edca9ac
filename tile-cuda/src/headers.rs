//! The device headers, which compilers are given from memory.

macro_rules! headers {
    ($($file:literal,)*) => {
        /// Each header's name, as `#include` spells it, and its text.
        pub const HEADERS: &[(&str, &str)] =
            &[$((concat!("tile/", $file), include_str!(concat!("../cuda/tile/", $file)))),*];
    };
}

headers! {
    "aligned.cuh",
    "complex.cuh",
    "copy/gather.cuh",
    "copy/read.cuh",
    "copy/schedule.cuh",
    "copy/window.cuh",
    "element.cuh",
    "fragment_iterator.cuh",
    "functions.cuh",
    "gemm/complex_products.cuh",
    "gemm/epilogue.cuh",
    "gemm/epilogue_inputs.cuh",
    "gemm/multistage/copier.cuh",
    "gemm/multistage/factor.cuh",
    "gemm/multistage/schedule.cuh",
    "gemm/partial_sums.cuh",
    "gemm/passage.cuh",
    "gemm/tile_grid.cuh",
    "gemm/totals.cuh",
    "gemm/warp_fragments.cuh",
    "gemm/warp_specialised/mma_multiplier.cuh",
    "gemm/warp_specialised/producer.cuh",
    "gemm/warp_specialised/ring.cuh",
    "gemm/warp_specialised/schedule.cuh",
    "gemm/warp_specialised/wgmma_multiplier.cuh",
    "gemm/weights.cuh",
    "inputs.cuh",
    "kernel.cuh",
    "mask.cuh",
    "matrix.cuh",
    "operator.cuh",
    "overlap.cuh",
    "pack/encodings.cuh",
    "pack/schedule.cuh",
    "place.cuh",
    "ptx.cuh",
    "real_products.cuh",
    "rounding.cuh",
    "shared_tile.cuh",
    "subbyte.cuh",
    "tensor.cuh",
    "tile_iterator.cuh",
    "transpose.cuh",
    "vector.cuh",
    "window.cuh",
}

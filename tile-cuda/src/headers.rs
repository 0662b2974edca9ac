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
    "element.cuh",
    "kernel.cuh",
    "matrix.cuh",
    "ptx.cuh",
    "subbyte.cuh",
    "transpose.cuh",
    "vector.cuh",
}

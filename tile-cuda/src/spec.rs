//! The `tile!` macro, and what its expansion calls.

/// Declares tiles and kernels, proves them sound, and gives each a Rust type and CUDA source.
///
/// An item has the form `pub struct Name: Kind { field: value }`. Within one invocation, items refer to each other and
/// to its `const` items by name, in any order. A mistake is a compile error on the field at fault.
///
/// ```
/// use tile_cuda::prelude::*;
///
/// tile! {
///     const TILE: usize = 128;
///
///     pub struct Product: Gemm {
///         a: Matrix<f16, RowMajor>, b: Matrix<f16, ColumnMajor>, d: Matrix<f32, RowMajor>,
///         threadblock_shape: [TILE, TILE, 64],
///     }
/// }
///
/// println!("{}", Product::CUDA);
/// ```
///
/// The manual's page `docs/specs.md` has the syntax, the limits and the fields of each kind.
#[macro_export]
macro_rules! tile {
    ($($items:tt)*) => {
        $crate::__private::expand_tile! { ($crate) [] { $($items)* } }
    };
}

/// Holds between a type and itself.
#[diagnostic::on_unimplemented(
    message = "`tile!` read this as `{Assumed}`, but here it means `{Self}`",
    label = "not `{Assumed}`",
    note = "a macro sees only names: import the type from `tile_cuda::prelude`, or write its path"
)]
pub trait ResolvesTo<Assumed> {}

#[diagnostic::do_not_recommend]
impl<T> ResolvesTo<T> for T {}

/// Compiles only if a path that the user wrote is the type that the macro took it for.
pub const fn assert_resolves_to<Written: ResolvesTo<Assumed>, Assumed>() {}

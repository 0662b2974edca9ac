//! The `tile!` macro. Use it through `tile-cuda`.

//! The backend for real GPUs, on the CUDA driver.

mod allocation;
mod borrowed;
mod device;
mod function;
mod pool;
mod stream;
mod tensor_map;

pub(crate) use allocation::Allocation;
pub(crate) use borrowed::{Borrowed, Tracked, TrackedMut};
use cudarc::driver::DriverError;
use cudarc::driver::sys::CUresult;
pub(crate) use device::{Device, id};
pub(crate) use function::Function;
pub(crate) use pool::Pool;
pub(crate) use stream::Stream;
pub(crate) use tensor_map::{TensorMapCodes, encode_tensor_map};

use crate::{Error, ErrorKind, Result};

/// Turns the driver's errors into ours. A `From` would put cudarc in the public interface.
trait OrFailed<T> {
    /// `action` completes "could not".
    fn or_failed(self, action: impl std::fmt::Display) -> Result<T>;
}

impl<T> OrFailed<T> for Result<T, DriverError> {
    fn or_failed(self, action: impl std::fmt::Display) -> Result<T> {
        self.map_err(|error| {
            let kind = match error.0 {
                CUresult::CUDA_ERROR_OUT_OF_MEMORY => ErrorKind::OutOfMemory,
                _ => ErrorKind::Device,
            };
            let reason = error.error_string().map_or("unknown error".into(), |reason| reason.to_string_lossy());
            Error::new(kind, format!("could not {action}: {reason} ({:?})", error.0))
        })
    }
}

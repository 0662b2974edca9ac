//! Kernels that leave the program which declares them: as machine code in an image, or as one file of CUDA C++.
//!
//! Both run the ordinary loaders and launchers on a [`Recorder`], so they know nothing of any kind of spec.

mod amalgam;
mod cuda_file;
mod host_function;
mod image;
mod recorder;

pub use cuda_file::CudaFile;
pub use host_function::HostFunction;
pub(crate) use image::Image;
pub use image::compile_image;
pub(crate) use recorder::{RecordedFunction, Recorder};

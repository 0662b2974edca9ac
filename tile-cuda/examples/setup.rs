//! Says whether this machine has a GPU and an NVRTC that kernels can use and, if not, how to get them.

use tile_cuda::__private::{nvrtc_path, nvrtc_path_for};
use tile_cuda::Device;

fn main() {
    let gpu = Device::gpu(0);
    match &gpu {
        Ok(device) => println!("GPU: {} ({})", device.name(), device.architecture()),
        Err(error) => println!("no GPU: {error}"),
    }
    match gpu.as_ref().map_or_else(|_| nvrtc_path(), nvrtc_path_for) {
        Ok(path) => println!("NVRTC: {}", path.display()),
        Err(error) => println!("no NVRTC: {error}"),
    }
}

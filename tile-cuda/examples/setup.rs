//! Says whether this machine has a GPU and an NVRTC that kernels can use and, if not, how to get them.

use tile_cuda::Device;

fn main() {
    match Device::gpu(0) {
        Ok(device) => println!("GPU: {} ({})", device.name(), device.architecture()),
        Err(error) => println!("no GPU: {error}"),
    }
    match tile_cuda::__private::nvrtc_path() {
        Ok(path) => println!("NVRTC: {}", path.display()),
        Err(error) => println!("no NVRTC: {error}"),
    }
}

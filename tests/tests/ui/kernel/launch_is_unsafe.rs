use tile_cuda::prelude::*;

tile! {
    struct Fill: CustomKernel {
        threads: 32,
        arguments: { target: SliceMut<f32> },
        body: "target[threadIdx.x] = 1;",
    }
}

fn main() -> tile_cuda::Result<()> {
    let device = Device::from_env()?;
    let stream = device.stream()?;
    let mut target = stream.zeros(32)?;
    Fill::load(&device)?.launch(&stream, [1], Fill { target: target.slice_mut(..)? })
}

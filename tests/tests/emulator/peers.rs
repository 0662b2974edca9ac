//! Stores into the shared memory of another block of a cluster.

use tile_cuda::Device;

use crate::harness::{Kernel, assert_compiles_for_a_gpu, assert_same, random_words};

const BLOCKS: usize = 4;
const WORDS: usize = 32 * 4;

/// Each block hands its input to the next.
const KERNEL: &str = r#"
    TILE_KERNEL(kernel, Arguments, 32, 1) {
        const u32 rank = cluster_rank(), first = 4 * (32 * rank + threadIdx.x);
        const SharedAddress slot = shared_memory() + sizeof(Chunk) * threadIdx.x;
        cluster_meet();
        store_to_peer(slot, (rank + 1) % gridDim.x, load_global<Chunk>(parameters.input + first));
        cluster_sync();
        store_global(parameters.output + first, load_shared<Chunk>(slot));
    }
"#;

twins!(handing_on);

fn handing_on(device: &Device) -> Vec<u32> {
    let mut kernel = Kernel::load(device, KERNEL, 32, 4 * WORDS).unwrap();
    (kernel.blocks[0], kernel.cluster) = (BLOCKS as u32, BLOCKS as u32);
    let mut words = random_words(21, BLOCKS * WORDS);
    let found = kernel.run(0, &words, words.len()).unwrap();
    words.rotate_right(WORDS);
    assert_same("the words handed on", &found, &words);
    found
}

#[test]
fn the_kernel_compiles_for_a_gpu() {
    assert_compiles_for_a_gpu(KERNEL);
}

//! Stores into the shared memory of another block of a cluster.

use tile_cuda::{Architecture, Device};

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

/// The same, with a barrier that counts the bytes.
const COUNTING_KERNEL: &str = r#"
    TILE_KERNEL(kernel, Arguments, 32, 1) {
        const u32 rank = cluster_rank(), first = 4 * (32 * rank + threadIdx.x), next = (rank + 1) % gridDim.x;
        const SharedAddress slot = shared_memory() + sizeof(Chunk) * threadIdx.x;
        const SharedAddress barrier = shared_memory() + sizeof(Chunk) * 32;
        if (threadIdx.x == 0) barrier_init(barrier, 1), barrier_expect(barrier, sizeof(Chunk) * 32);
        fence_barrier_init();
        cluster_meet();
        store_to_peer_async(slot, barrier, next, load_global<Chunk>(parameters.input + first));
        barrier_wait(barrier, 0);
        store_global(parameters.output + first, load_shared<Chunk>(slot));
    }
"#;

twins!(handing_on, handing_on_asynchronously);

fn handing_on(device: &Device) -> Vec<u32> {
    handed_on(device, KERNEL)
}

fn handing_on_asynchronously(device: &Device) -> Vec<u32> {
    handed_on(device, COUNTING_KERNEL)
}

fn handed_on(device: &Device, source: &str) -> Vec<u32> {
    let mut kernel = Kernel::load(device, source, 32, 4 * WORDS + size_of::<u64>()).unwrap();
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
    assert_compiles_for_a_gpu(COUNTING_KERNEL);
}

#[test]
fn reading_before_the_bytes_are_counted_is_a_fault() {
    let device = Device::emulator(Architecture::Sm90a).unwrap();
    let source =
        COUNTING_KERNEL.replace("barrier_wait(barrier, 0);", "load_shared<Chunk>(slot), barrier_wait(barrier, 0);");
    let mut kernel = Kernel::load(&device, &source, 32, 4 * WORDS + size_of::<u64>()).unwrap();
    (kernel.blocks[0], kernel.cluster) = (BLOCKS as u32, BLOCKS as u32);
    let error = kernel.run(0, &random_words(21, BLOCKS * WORDS), BLOCKS * WORDS).unwrap_err().to_string();
    assert!(error.contains("races with"), "{error}");
}

// The input is the descriptors of A and B for two steps of K, then the image of shared memory.
struct Steps {
    u64 a[2], b[2];
};

TILE_DEVICE Steps stage(const u32* input, u32 image_bytes) {
    for (u32 at = 16 * threadIdx.x; at < image_bytes; at += 16 * blockDim.x) {
        store_shared(shared_memory() + at, load_global<Chunk>(input + 8 + at / 4));
    }
    fence_async_proxy();
    __syncthreads();
    const u64* descriptors = reinterpret_cast<const u64*>(input);
    const u32 start = shared_memory() % (1 << 18) / 16;
    return {{descriptors[0] + start, descriptors[1] + start}, {descriptors[2] + start, descriptors[3] + start}};
}

// The first step must overwrite the accumulators, and the second add to them.
template <class T, int N, class Issue>
TILE_DEVICE void multiply(const Steps& steps, u32* output, Issue issue) {
    T d[N];
    TILE_UNROLL
    for (int index = 0; index < N; ++index) d[index] = 77;
    wgmma_fence();
    issue(d, steps.a[0], steps.b[0], 0);
    issue(d, steps.a[1], steps.b[1], 1);
    wgmma_commit();
    wgmma_wait<0>();
    give(d, output);
}

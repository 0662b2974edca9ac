// Instructions through which threads meet. A block has 64 threads.
enum Case { SHUFFLES, LOAD_MATRICES, STORE_MATRICES, COPIES, ATOMICS, SHARED_VARIABLES };

TILE_DEVICE void shuffles(const u32* input, u32* output) {
    const u32 value = input[threadIdx.x], lane = threadIdx.x % 32;
    output += 20 * threadIdx.x;
    for (int width = 32; width >= 4; width /= 2) {
        const u32 step = input[64 + width] % 31 + 1;
        *output++ = __shfl_sync(~0u, value, value % 64, width);
        *output++ = __shfl_up_sync(~0u, value, step % width, width);
        *output++ = __shfl_down_sync(~0u, value, step % width, width);
        *output++ = __shfl_xor_sync(~0u, value, step, width);
    }
    *output++ = static_cast<u32>(__shfl_xor_sync(~0u, static_cast<u64>(value) << 32, 1) >> 32);
    *output++ = __ballot_sync(~0u, value % 2);
    // The halves of a warp vote apart.
    const u32 half = lane < 16 ? 0xFFFF : 0xFFFF0000;
    *output++ = __any_sync(half, value % 16 == 0) | __all_sync(half, value % 16 != 1) << 1;
    *output++ = __syncthreads_count(value % 2);
}

template <int MATRICES, bool TRANSPOSED>
TILE_DEVICE void fetch(SharedAddress row, u32*& output) {
    load_matrices<MATRICES, TRANSPOSED>(output, row);
    output += MATRICES;
}

// The input's first 256 words are 64 rows, and the next 64 say which row each thread names.
TILE_DEVICE void matrices(const u32* input, u32* output, bool store) {
    const SharedAddress shared = shared_memory(), row = shared + 16 * input[256 + threadIdx.x];
    const Chunk own = load_global<Chunk>(input + 4 * threadIdx.x);
    if (store) {
        store_matrices<false>(row, own.words);
        store_matrices<true>(row + 1024, own.words);
        __syncthreads();
        store_global(output + 4 * threadIdx.x, load_shared<Chunk>(shared + 16 * threadIdx.x));
        store_global(output + 256 + 4 * threadIdx.x, load_shared<Chunk>(shared + 1024 + 16 * threadIdx.x));
        return;
    }
    store_shared(shared + 16 * threadIdx.x, own);
    __syncthreads();
    u32 words[14], *next = words;
    fetch<1, false>(row, next);
    fetch<2, false>(row, next);
    fetch<4, false>(row, next);
    fetch<1, true>(row, next);
    fetch<2, true>(row, next);
    fetch<4, true>(row, next);
    for (int word = 0; word < 14; ++word) output[14 * threadIdx.x + word] = words[word];
}

// Thread t copies its chunk three times, of which t modulo 17, 9 and 5 bytes are valid.
TILE_DEVICE void copies(const u32* input, u32* output) {
    const u32 thread = threadIdx.x;
    const SharedAddress own = shared_memory() + 32 * thread;
    store_shared(own + 28, thread);
    copy_async<16>(own, input + 4 * thread, thread % 17);
    commit_copies();
    copy_async<8>(own + 16, input + 4 * thread, thread % 9);
    copy_async<4>(own + 24, input + 4 * thread, thread % 5);
    commit_copies();
    wait_for_copies<1>();
    store_global(output + 8 * thread, load_shared<Chunk>(own));
    wait_for_copies<0>();
    store_global(output + 8 * thread + 4, load_shared<Chunk>(own + 16));
}

TILE_DEVICE void atomics(const u32* input, u32* output) {
    const u32 value = input[blockIdx.x * 64 + threadIdx.x];
    atomicAdd(output, value);
    atomicXor(output + 1, value);
    atomicMax(output + 2, value);
    atomicMin(reinterpret_cast<i32*>(output + 3), static_cast<i32>(value));
    atomicAdd(reinterpret_cast<u64*>(output + 4), static_cast<u64>(value));
    atomicAdd(reinterpret_cast<f32*>(output + 6), static_cast<f32>(value % 256));
    // Tickets are unique, so each of these bits is set once.
    const u32 ticket = atomicInc(output + 7, 1000u);
    atomicOr(output + 12 + ticket / 32, 1u << ticket % 32);
    for (u32 old = 0, seen; (seen = atomicCAS(output + 8, old, old + 3)) != old;) old = seen;
    // Each value is displaced once, but for the last.
    atomicAdd(output + 9, atomicExch(output + 10, 5u));
}

TILE_DEVICE void shared_variables(const u32* input, u32* output) {
    __shared__ u32 values[64];
    __shared__ u32 sum;
    const u32 index = blockIdx.x * 64 + threadIdx.x;
    if (threadIdx.x == 0) sum = 0;
    values[threadIdx.x] = input[index];
    __syncthreads();
    atomicAdd(&sum, values[threadIdx.x]);
    __syncthreads();
    output[index] = values[63 - threadIdx.x] ^ sum;
}

TILE_KERNEL(kernel, Arguments, 64, 1) {
    switch (parameters.which) {
        case SHUFFLES: return shuffles(parameters.input, parameters.output);
        case LOAD_MATRICES: return matrices(parameters.input, parameters.output, false);
        case STORE_MATRICES: return matrices(parameters.input, parameters.output, true);
        case COPIES: return copies(parameters.input, parameters.output);
        case ATOMICS: return atomics(parameters.input, parameters.output);
        case SHARED_VARIABLES: return shared_variables(parameters.input, parameters.output);
    }
}

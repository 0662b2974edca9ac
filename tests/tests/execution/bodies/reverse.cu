// Each block reverses its elements through shared memory.
const i64 index = global_thread();
stage[threadIdx.x] = values.contains(index) ? values.get(index) : -1.0;
if (threadIdx.x < flags.LENGTH) flags[threadIdx.x] = 0xff;
__syncthreads();
reversed[index] = stage[stage.LENGTH - 1 - threadIdx.x];

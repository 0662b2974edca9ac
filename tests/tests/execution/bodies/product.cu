// One tile of D = A * B, by way of shared memory on both sides. It also shows each thread's raw sums.
const u32 thread = threadIdx.x;
stage_a.store<CopyA>(thread, LoadA(a, thread).load());
stage_b.store<CopyB>(thread, LoadB(b, thread).load());
__syncthreads();

// Three times the product: whole, step by step, and with A straight from global memory.
Multiply::AccumulatorTile sums{};
Multiply::multiply(sums, stage_a.load<FetchA>(thread), stage_b.load<FetchB>(thread));
TILE_UNROLL
for (int step = 0; step < Multiply::STEPS; ++step) {
    Multiply::multiply(sums, stage_a.load_step<FetchA>(thread, step), stage_b.load_step<FetchB>(thread, step));
}
Multiply::multiply(sums, DirectA(a, thread).load(), stage_b.load<FetchB>(thread));
for (int slot = 0; slot < sums.LENGTH; ++slot) raw[thread * sums.LENGTH + slot] = sums.get(slot);

// Stored whole, read back, and stored again step by step.
staging.store<Scatter>(thread, convert<Store::Element>(Multiply::Fragments(sums).load_all()));
__syncthreads();
const auto lines = staging.load<Gather>(thread);
const auto results = staging.load<Scatter>(thread);
TILE_UNROLL
for (int step = 0; step < Scatter::STEPS; ++step) {
    again.store_step<Scatter>(thread, step, results.part<results.LENGTH / Scatter::STEPS>(step));
}
__syncthreads();
Store(d, thread).store(lines);
Store(d, thread, Multiply::M, 0).store(again.load<Gather>(thread));

// Fragments lie in memory one thread after another.
template <class T, int N>
TILE_DEVICE void take(T (&registers)[N], const u32*& input) {
    const T* values = reinterpret_cast<const T*>(input);
    TILE_UNROLL
    for (int index = 0; index < N; ++index) registers[index] = values[threadIdx.x * N + index];
    input = reinterpret_cast<const u32*>(values + blockDim.x * N);
}

template <class T, int N>
TILE_DEVICE void give(const T (&registers)[N], u32* output) {
    TILE_UNROLL
    for (int index = 0; index < N; ++index) reinterpret_cast<T*>(output)[threadIdx.x * N + index] = registers[index];
}

#include "tile/vector.cuh"

using namespace tile;
using namespace tile::detail;

struct Arguments {
    const u32* input;
    u32* output;
    // Picks one of the kernel's cases, so that they share a compilation.
    u64 which;
};

using Chunk = Vector<u32, 4>;

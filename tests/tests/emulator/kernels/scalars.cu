// Each thread takes three words, and gives one for each instruction.
TILE_KERNEL(kernel, Arguments, 256, 1) {
    const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
    const u32 a = parameters.input[3 * index], b = parameters.input[3 * index + 1], c = parameters.input[3 * index + 2];
    const f32 x = __uint_as_float(a), y = __uint_as_float(b), widened = widen_f16(static_cast<u16>(index));
    const u32 results[] = {
        pack_f16(x, y),
        pack_bf16(x, y),
        isnan(widened) ? 1 : __float_as_uint(widened),
        permute_bytes(a, b, c),
        __byte_perm(a, b, c),
        static_cast<u32>(__float2int_rn(x)),
        __float2uint_rz(x),
        static_cast<u32>(__popc(a) | __clz(a >> c % 32) << 8 | __ffs(a << c % 32) << 16),
        __brev(a),
        __umulhi(a, b),
        __funnelshift_l(a, b, c),
        __funnelshift_r(a, b, c),
        static_cast<u32>(min(static_cast<i32>(a), static_cast<i32>(b))) ^ max(a, c),
    };
    for (int result = 0; result < 13; ++result) parameters.output[13 * index + result] = results[result];
}

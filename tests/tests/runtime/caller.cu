// A C++ user of the file that cuda_file.rs writes. The data are small whole numbers, so every answer is exact.
#include <cuda_bf16.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "kernels.cu"

#define REQUIRE(...)                                                     \
    if (!(__VA_ARGS__)) {                                                \
        std::fprintf(stderr, "line %d: %s\n", __LINE__, #__VA_ARGS__);   \
        std::exit(1);                                                    \
    }

template <class T>
T* upload(const std::vector<T>& host) {
    T* device = nullptr;
    REQUIRE(cudaMalloc(&device, host.size() * sizeof(T)) == cudaSuccess);
    REQUIRE(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice) == cudaSuccess);
    return device;
}

template <class T>
std::vector<T> download(const T* device, size_t length) {
    std::vector<T> host(length);
    REQUIRE(cudaMemcpy(host.data(), device, length * sizeof(T), cudaMemcpyDeviceToHost) == cudaSuccess);
    return host;
}

std::vector<float> numbers(size_t length) {
    std::vector<float> values(length);
    for (float& value : values) value = static_cast<float>(std::rand() % 9 - 4);
    return values;
}

// `call` takes A, B, the bias, D and scratch memory.
template <class Input, class Call>
void check_product(int m, int n, int k, float scale, bool has_bias, size_t scratch_bytes, Call call) {
    const auto a = numbers(m * k), b = numbers(k * n), bias = numbers(n);
    const auto factor = [](const auto& values) { return upload(std::vector<Input>(values.begin(), values.end())); };
    float* d = upload(std::vector<float>(m * n, NAN));
    void* scratch = scratch_bytes == 0 ? nullptr : upload(std::vector<char>(scratch_bytes, -1));
    REQUIRE(call(factor(a), factor(b), upload(bias), d, scratch) == cudaSuccess);
    const auto found = download(d, m * n);
    for (int index = 0; index < m * n; ++index) {
        const float *row = a.data() + index / n * k, *column = b.data() + index % n * k;
        float sum = 0;
        for (int step = 0; step < k; ++step) sum += row[step] * column[step];
        REQUIRE(found[index] == scale * sum + (has_bias ? bias[index % n] : 0));
    }
}

int main() {
    cudaStream_t stream;
    REQUIRE(cudaStreamCreate(&stream) == cudaSuccess);
    const auto on_stream = [=](auto function) { return [=](auto... rest) { return function(stream, rest...); }; };
    check_product<__nv_bfloat16>(2048, 2304, 72, 0.5f, true, linear_wide_scratch_bytes, on_stream(linear_wide));
    check_product<__nv_bfloat16>(16, 256, 4096, 0.5f, true, linear_deep_scratch_bytes, on_stream(linear_deep));
    check_product<__nv_bfloat16>(101, 67, 131, 0.5f, true, linear_odd_scratch_bytes, on_stream(linear_odd));
    check_product<float>(70, 90, 50, 1, false, single_scratch_bytes, [=](auto a, auto b, auto, auto d, auto scratch) {
        return single(stream, a, b, d, scratch);
    });

    using Numbers = std::vector<unsigned>;
    unsigned *rows = upload(Numbers{0, 1, 2, 3, 4, 5, 6}), *columns = upload(Numbers(6));
    REQUIRE(flip(stream, rows + 1, columns, nullptr) == cudaErrorMisalignedAddress);
    REQUIRE(flip(stream, rows, nullptr, nullptr) == cudaErrorInvalidValue);
    REQUIRE(flip(stream, rows, columns, nullptr) == cudaSuccess);
    REQUIRE(download(columns, 6) == Numbers{1, 4, 2, 5, 3, 6});

    // A user's kernel is launched by hand, on any sizes.
    scope_Increment::tile_parameters parameters = {};
    parameters.source.value = {columns, 6};
    parameters.target.value = {rows, 6};
    item_Increment<<<1, 32, 0, stream>>>(parameters);
    REQUIRE(download(rows, 6) == Numbers{2, 5, 3, 6, 4, 7});
}

// A batch of images in global memory whose channels are interleaved.
#pragma once

#include "tile/element.cuh"

namespace tile {

// NCxHWx with groups of K channels. `T` is const in a tensor that is only read. The strides count elements.
template <class T, int K>
struct TensorNCxHWx {
    T* data;
    i64 images;
    i64 height;
    i64 width;
    i64 channels;
    i64 row_stride;
    i64 group_stride;
    i64 image_stride;

    // With no gaps but those of a partial group.
    static TILE_DEVICE TensorNCxHWx packed(T* data, i64 images, i64 height, i64 width, i64 channels) {
        const i64 row = width * K, group = row * height;
        return {data, images, height, width, channels, row, group, group * ((channels + K - 1) / K)};
    }
};

}  // namespace tile

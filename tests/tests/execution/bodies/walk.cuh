// One use of a tile iterator. `Trial` in tile_iterator.rs has the same fields.
struct Trial {
    i64 start_bytes;
    i64 extent[4];
    i64 stride[3];
    i64 origin[2];
    i64 advance[2];
    i64 cleared_bits;
    i64 reenabled;
    i64 in_steps;
};

template <class T>
TILE_DEVICE Matrix<T> matrix_of(u8* memory, const Trial& trial) {
    return {reinterpret_cast<T*>(memory + trial.start_bytes), trial.extent[0], trial.extent[1], trial.stride[0]};
}

template <class T, int K>
TILE_DEVICE TensorNCxHWx<T, K> tensor_of(u8* memory, const Trial& trial) {
    const auto [n, h, w, c] = trial.extent;
    T* data = reinterpret_cast<T*>(memory + trial.start_bytes);
    if (trial.stride[0] == 0) return TensorNCxHWx<T, K>::packed(data, n, h, w, c);
    return {data, n, h, w, c, trial.stride[0], trial.stride[1], trial.stride[2]};
}

// Exchanges each thread's fragment with its share of the tile.
template <class Iterator, class Memory>
TILE_DEVICE void exchange(const Memory& memory, const Trial& trial, u8* fragments) {
    using Fragment = typename Iterator::Fragment;
    using Step = typename Iterator::Step;
    const bool takes_part = threadIdx.x < Iterator::Map::THREADS;
    Iterator iterator(memory, takes_part ? threadIdx.x : 0, trial.origin[0], trial.origin[1]);
    iterator.advance(trial.advance[0], trial.advance[1]);
    typename Iterator::Mask mask = iterator.mask();
    for (int bit = 0; bit < Iterator::MASK_COUNT; ++bit) {
        mask.set(bit, mask.get(bit) && !(trial.cleared_bits >> bit & 1));
    }
    iterator.set_mask(mask);
    if (trial.cleared_bits == -1) {
        iterator.enable_mask();
        iterator.clear_mask();
    }
    if (trial.reenabled) iterator.enable_mask();

    Fragment* own = reinterpret_cast<Fragment*>(fragments) + threadIdx.x;
    Fragment loaded{};
    if (takes_part && !trial.in_steps) loaded = iterator.load();
    for (int step = 0; takes_part && trial.in_steps && step < Iterator::Map::STEPS; ++step) {
        loaded.set_part(step, iterator.load_step(step));
    }
    __syncthreads();
    if (!takes_part) return;
    const Fragment given = *own;
    *own = loaded;
    if (!trial.in_steps) return iterator.store(given);
    for (int step = 0; step < Iterator::Map::STEPS; ++step) {
        iterator.store_step(step, given.template part<Step::LENGTH>(step));
    }
}

template <class Iterator>
TILE_DEVICE void in_matrix(u8* memory, const Trial& trial, u8* fragments) {
    exchange<Iterator>(matrix_of<typename Iterator::Element>(memory, trial), trial, fragments);
}

template <class Iterator, int K>
TILE_DEVICE void in_tensor(u8* memory, const Trial& trial, u8* fragments) {
    exchange<Iterator>(tensor_of<typename Iterator::Element, K>(memory, trial), trial, fragments);
}

// Applies a row of the reference table. Each operation is a code and an operand, and has two results.
struct Replayer {
    void* storage;
    Slice<const i64> operations;
    Slice<i64> results;

    template <class T>
    TILE_DEVICE void in(u32 storage_bits) const {
        if (storage_bits == 8) run<T, u8>();
        if (storage_bits == 16) run<T, u16>();
        if (storage_bits == 32) run<T, u32>();
        if (storage_bits == 64) run<T, u64>();
    }

    template <class T, class Word>
    TILE_DEVICE void run() const {
        enum { SET, GET, ADD, SUB, DIFF };
        SubbyteReference<T, Word> reference(storage);
        TILE_NO_UNROLL
        for (i64 step = 0; step < operations.size(); step += 2) {
            const i64 code = operations[step], operand = operations[step + 1];
            if (code == SET) reference.set(T(operand));
            if (code == GET) results[step] = i32(SubbyteReference<const T, Word>(reference));
            if (code == ADD) reference += operand;
            if (code == SUB) reference -= operand;
            if (code == DIFF) results[step] = reference - SubbyteReference<T, Word>(storage, operand);
            if (code == ADD || code == SUB) {
                results[step] = reference.storage_pointer() - static_cast<Word*>(storage);
                results[step + 1] = reference.element_offset();
            }
        }
    }
};

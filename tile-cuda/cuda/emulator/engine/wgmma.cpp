// `wgmma`, with the descriptors and canonical layouts of the PTX manual. It holds its operands from the moment that
// the first thread issues it, and writes its accumulators only when a thread waits for it and no thread can run.
#include "emulator/engine/machine.h"

namespace tile::detail::engine {
namespace {

constexpr int A = 0, B = 1;

struct Descriptor {
    u32 start, leading_offset, stride_offset, swizzle_bytes;

    explicit Descriptor(u64 fields) {
        constexpr u32 SWIZZLES[] = {0, 128, 64, 32};
        constexpr u64 FIELD = 0x3FFF, MODELLED = FIELD | FIELD << 16 | FIELD << 32 | 3ull << 62;
        if (fields & ~MODELLED) fail("the wgmma descriptor 0x%016llx sets reserved bits or a base offset", fields);
        start = (fields & FIELD) * CHUNK_BYTES;
        leading_offset = (fields >> 16 & FIELD) * CHUNK_BYTES;
        stride_offset = (fields >> 32 & FIELD) * CHUNK_BYTES;
        swizzle_bytes = SWIZZLES[fields >> 62];
    }

    // A line runs along K, or along M or N if `transposed`. Eight lines, each as wide as the swizzle, make an atom.
    u32 chunk_address(u32 line, u32 chunk, bool transposed) const {
        const u32 width = std::max(swizzle_bytes, CHUNK_BYTES), chunks = width / CHUNK_BYTES;
        const bool exchanged = transposed && !swizzle_bytes;
        const u32 next_lines = exchanged ? leading_offset : stride_offset;
        const u32 next_chunks = exchanged ? stride_offset : leading_offset;
        const u32 atom = line / 8 * next_lines + chunk / chunks * next_chunks;
        return swizzle(start + atom + line % 8 * width + chunk % chunks * CHUNK_BYTES, swizzle_bytes);
    }
};

// An operand as it lies in shared memory.
struct Lines {
    Format format;
    int count, length, per_chunk;

    Lines(const Wgmma& operation, int operand) : format(operand == A ? operation.form.a : operation.form.b) {
        count = operand == A ? operation.form.m : operation.form.n;
        length = operation.form.k;
        if (operation.transposed[operand]) std::swap(count, length);
        per_chunk = CHUNK_BYTES * 8 / bits(format);
    }
};

// Floats take two scales, and 16-bit floats then a transpose for each operand in shared memory.
void parse_immediates(Wgmma& operation, bool from_registers) {
    const int expected = operation.form.d == Format::S32 ? 0 : bits(operation.form.a) == 16 ? 4 - from_registers : 2;
    int values[5] = {1, 1, 0, 0, 0};
    const int found = std::sscanf(operation.immediates, " ,%d ,%d ,%d ,%d ,%d", values, values + 1, values + 2,
                                  values + 3, values + 4);
    if (from_registers) std::swap(values[2 + A], values[2 + B]);
    bool valid = std::max(found, 0) == expected;
    for (const int operand : {A, B}) {
        operation.scales[operand] = values[operand];
        operation.transposed[operand] = values[2 + operand];
        valid &= (values[operand] == 1 || values[operand] == -1) && u32(values[2 + operand]) <= 1;
    }
    if (!valid) fail("wgmma.%s does not take the immediates \"%s\"", operation.opcode, operation.immediates);
}

void hold_operand(Wgmma& operation, int operand) {
    Block& block = *running->block;
    const char* what = operand == A ? "wgmma's read of A" : "wgmma's read of B";
    const Descriptor descriptor(operation.descriptors[operand]);
    const Lines lines(operation, operand);
    for (int line = 0; line < lines.count; ++line) {
        for (int index = 0; index < lines.length / lines.per_chunk; ++index) {
            const u32 address = descriptor.chunk_address(line, index, operation.transposed[operand]);
            check_shared(what, address, CHUNK_BYTES, CHUNK_BYTES);
            Chunk& chunk = block.chunk(address);
            if (chunk.copies_in_flight) {
                fail("%s at shared byte %u races with a copy in flight; a wait is missing", what,
                     address - SHARED_START);
            }
            if (chunk.written_before_fence > block.proxy_fences) {
                fail("%s at shared byte %u follows an ordinary write with no fence_async_proxy between them", what,
                     address - SHARED_START);
            }
            ++chunk.wgmmas_in_flight;
            operation.chunks[operand].push_back(address);
        }
    }
}

void read_operand(Block& block, const Wgmma& operation, int operand, std::vector<f64>& matrix) {
    const Lines lines(operation, operand);
    // A line is a row of the matrix for a K-major A and an N-major B, and otherwise a column.
    const bool by_rows = operation.transposed[operand] == (operand == B);
    const int line_stride = by_rows ? lines.length : 1, value_stride = by_rows ? 1 : lines.count;
    matrix.resize(lines.count * lines.length);
    const u32* address = operation.chunks[operand].data();
    for (int line = 0; line < lines.count; ++line) {
        for (int first = 0; first < lines.length; first += lines.per_chunk, ++address) {
            f64 values[8 * CHUNK_BYTES];
            decode(lines.format, block.at(*address), lines.per_chunk, values);
            --block.chunk(*address).wgmmas_in_flight;
            for (int index = 0; index < lines.per_chunk; ++index) {
                matrix[line * line_stride + (first + index) * value_stride] = values[index] * operation.scales[operand];
            }
        }
    }
}

// Registers are read this late so that a kernel which reuses them too soon goes wrong.
void read_fragments(const Wgmma& operation, std::vector<f64>& matrix) {
    const Multiply& form = operation.form;
    const int rows = form.m * LANES / WARPGROUP_THREADS;
    matrix.resize(form.m * form.k);
    for (u32 thread = 0; thread < WARPGROUP_THREADS; ++thread) {
        f64* own = matrix.data() + thread / LANES * rows * form.k;
        unpack_fragment(form.a, operation.fragments[thread], thread % LANES, rows, form.k,
                        [&](int row, int step, f64 value) { own[row * form.k + step] = value * operation.scales[A]; });
    }
}

Warpgroup& own_warpgroup() {
    std::vector<Warpgroup>& groups = running->block->warpgroups;
    if (running->index / WARPGROUP_THREADS >= groups.size()) fail("wgmma needs a whole warpgroup of 128 threads");
    return groups[running->index / WARPGROUP_THREADS];
}

bool same_text(const char* one, const char* other) { return one == other || std::strcmp(one, other) == 0; }

}  // namespace

void wgmma(const char* opcode, const char* immediates, void* d, const void* fragment, u64 a, u64 b, bool accumulate) {
    Warpgroup& group = own_warpgroup();
    if (!running->wgmma_fenced) fail("its first wgmma has no wgmma_fence before it");
    const size_t position = running->wgmmas_issued++ - group.finished;
    if (position == group.in_flight.size()) {
        const Multiply form = parse_multiply(opcode, true);
        group.in_flight.push_back({opcode, immediates, {a, b}, accumulate, form, {}, {}, {}, 0, {}, {}});
        parse_immediates(group.in_flight.back(), fragment);
        if (!fragment) hold_operand(group.in_flight.back(), A);
        hold_operand(group.in_flight.back(), B);
        fuel -= form.n;
    }
    Wgmma& operation = group.in_flight[position];
    if (!same_text(operation.opcode, opcode) || !same_text(operation.immediates, immediates) ||
        operation.descriptors[A] != a || operation.descriptors[B] != b || operation.accumulate != accumulate) {
        fail("the warpgroup diverges: its threads issue wgmma with different opcodes, descriptors or scales");
    }
    operation.accumulators[running->index % WARPGROUP_THREADS] = d;
    operation.fragments[running->index % WARPGROUP_THREADS] = fragment;
    ++operation.issuers;
}

void wgmma_fence() { running->wgmma_fenced = true; }

void wgmma_commit() { running->wgmma_groups.push_back(running->wgmmas_issued); }

void wgmma_wait(u32 pending) {
    Warpgroup& group = own_warpgroup();
    std::vector<u64>& committed = running->wgmma_groups;
    if (committed.size() <= pending) return;
    const u64 wanted = committed[committed.size() - pending - 1];
    committed.erase(committed.begin(), committed.end() - pending);
    while (group.finished < wanted) {
        group.wanted = group.waiters.empty() ? wanted : std::min(group.wanted, wanted);
        group.waiters.push_back(running);
        sleep(Wait::WGMMA);
    }
}

bool can_finish_wgmma(const Warpgroup& group) {
    return !group.waiters.empty() && group.in_flight[group.wanted - group.finished - 1].issuers == WARPGROUP_THREADS;
}

void finish_wgmmas(Block& block, Warpgroup& group) {
    const auto end = group.in_flight.begin() + (group.wanted - group.finished);
    for (auto operation = group.in_flight.begin(); operation != end; ++operation) {
        if (operation->fragments[0]) {
            read_fragments(*operation, machine->factors.a);
        } else {
            read_operand(block, *operation, A, machine->factors.a);
        }
        read_operand(block, *operation, B, machine->factors.b);
        multiply(operation->form, machine->factors, operation->accumulators, operation->accumulate);
    }
    group.in_flight.erase(group.in_flight.begin(), end);
    group.finished = group.wanted;
    wake_all(group.waiters);
}

}  // namespace tile::detail::engine

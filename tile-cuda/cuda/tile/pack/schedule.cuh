// The schedule that packs a factor, a tile to a block. The factor's rows are its lines, and its columns follow k.
#pragma once

#include "tile/copy/schedule.cuh"
#include "tile/pack/encodings.cuh"

namespace tile::detail {

// A scaled factor takes all three in turn, and any other only the last.
enum class PackPass : u32 { CLEAR_EXPONENTS, FIND_EXPONENTS, PACK };

// The twin of the Rust side's `PackParameters`.
template <class Loaded, class Stored>
struct PackParameters {
    // The real parts and the imaginary ones, or only the first.
    Matrix<const Loaded> planes[2];
    Span views[2];
    // With its padding, which is written as zeros.
    Matrix<Stored> packed;
    // One for each line of each batch.
    i32* exponents;
    u64 tiles_along;
    PackPass pass;
    u32 conjugates;
};

// A thread's elements of a tile, with zeros for those outside the factor.
template <class Plan>
class OwnElements {
    using Load = typename Plan::Load;
    using Part = typename Plan::Part;
    static constexpr int PLANES = Plan::IS_PLANAR ? 2 : 1;
    static constexpr int TOGETHER = Plan::PARTS / PLANES;
    using Plane = Vector<Part, Load::Fragment::LENGTH * TOGETHER>;

public:
    template <class Parameters>
    TILE_DEVICE OwnElements(const Parameters& parameters, const CopiedTile<Plan>& tile) {
        const auto load = [&](int plane) {
            return Load(parameters.planes[plane].batch(tile.batch), threadIdx.x, tile.row, tile.column);
        };
        TILE_UNROLL
        for (int plane = 0; plane < PLANES; ++plane) {
            planes_[plane] = bit_cast<Plane>(read_tile(load(plane), parameters.views[plane]));
        }
        if constexpr (Plan::PARTS == 2 && BITS<Part> <= 32) conjugate_if(parameters.conjugates);
        const Load first = load(0);
        if (first.window().is_all_whole()) return;
        if constexpr (BITS<Part> <= 8) {
            mask_outside(first.window());
        } else {
            clear_outside(first.window());
        }
    }

    // The real (0) or imaginary (1) part at the thread's own `line` and `k`.
    TILE_DEVICE Part get(int part, int line, int k) const {
        return planes_[part / TOGETHER].get((Plan::held_line(line) + Plan::held_k(k)) * TOGETHER + part % TOGETHER);
    }

    // The same for a run along k.
    template <int LENGTH>
    TILE_DEVICE Vector<Part, LENGTH> run(int part, int line, int k) const {
        if constexpr (Plan::LOADS_RUNS) {
            return planes_[0].template part<LENGTH>((Plan::held_line(line) + Plan::held_k(k)) / LENGTH);
        } else {
            Vector<Part, LENGTH> values{};
            TILE_UNROLL
            for (int index = 0; index < LENGTH; ++index) values.set(index, get(part, line, k + index));
            return values;
        }
    }

private:
    Plane planes_[PLANES];

    TILE_DEVICE void conjugate_if(u32 conjugates) {
        // An interleaved imaginary part ends a word.
        constexpr u32 SIGNS = Plan::IS_PLANAR && BITS<Part> == 16 ? 0x80008000 : 0x80000000;
        constexpr int APART = !Plan::IS_PLANAR && BITS<Part> == 32 ? 2 : 1;
        auto words = bit_cast<Vector<u32, Plane::BYTES / 4>>(planes_[PLANES - 1]);
        TILE_UNROLL
        for (int word = APART - 1; word < words.LENGTH; word += APART) words.words[word] ^= conjugates ? SIGNS : 0;
        planes_[PLANES - 1] = bit_cast<Plane>(words);
    }

    template <class Window>
    TILE_DEVICE void clear_outside(const Window& window) {
        TILE_UNROLL
        for (int index = 0; index < Plane::LENGTH; ++index) {
            const int element = index / TOGETHER;
            const bool is_inside = window.contains(element / Load::Access::LENGTH, element % Load::Access::LENGTH);
            TILE_UNROLL
            for (Plane& plane : planes_) plane.set(index, is_inside ? plane.get(index) : Part{});
        }
    }

    // Narrow elements are too many to clear one by one.
    template <class Window>
    TILE_DEVICE void mask_outside(const Window& window) {
        constexpr int PER_WORD = 32 / BITS<Part>, WORDS = Load::Access::BYTES / 4;
        TILE_UNROLL
        for (int word = 0; word < Plane::WORDS; ++word) {
            const int access = word / WORDS, first = word % WORDS * PER_WORD;
            // An access that starts outside was not loaded, and a word's last element is its furthest.
            if (!window.contains(access, 0) || window.contains(access, first + PER_WORD - 1)) continue;
            u32 inside = 0;
            TILE_NO_UNROLL
            for (int index = 0; index < PER_WORD; ++index) {
                if (window.contains(access, first + index)) inside |= low_bits(BITS<Part>) << index * BITS<Part>;
            }
            planes_[0].words[word] &= inside;
        }
    }
};

// The exponents of a thread's own lines.
template <class Plan>
class OwnExponents {
public:
    template <class Parameters>
    TILE_DEVICE OwnExponents(const Parameters& parameters, const CopiedTile<Plan>& tile) {
        const i64 lines = parameters.planes[0].rows, first = tile.row + Plan::first_line(threadIdx.x);
        first_ = parameters.exponents + tile.batch * lines + first;
        remaining_ = lines - first;
    }

    TILE_DEVICE void clear() const {
        TILE_UNROLL
        for (int line = 0; line < Plan::OWN_LINES; ++line) {
            if (leads(line)) store_global(address(line), SplitF16::exponent(0));
        }
    }

    // The greatest wins, so the order of the blocks does not matter.
    TILE_DEVICE void raise_to(const OwnElements<Plan>& elements) const {
        TILE_UNROLL
        for (int line = 0; line < Plan::OWN_LINES; ++line) {
            f32 largest = 0;
            TILE_UNROLL
            for (int index = 0; index < Plan::OWN_DEPTH * Plan::PARTS; ++index) {
                const f32 value = elements.get(index % Plan::PARTS, line, index / Plan::PARTS);
                largest = fmaxf(largest, isfinite(value) ? fabsf(value) : 0.0f);
            }
            TILE_UNROLL
            for (int lanes = 1; lanes < 32; lanes *= 2) {
                if (Plan::DEPTH_LANES & lanes) largest = fmaxf(largest, __shfl_xor_sync(~0u, largest, lanes));
            }
            if (leads(line)) atomicMax(address(line), SplitF16::exponent(__float_as_uint(largest)));
        }
    }

    TILE_DEVICE Vector<i32, Plan::OWN_LINES> load() const {
        Vector<i32, Plan::OWN_LINES> exponents;
        TILE_UNROLL
        for (int line = 0; line < Plan::OWN_LINES; ++line) {
            exponents.set(line, exists(line) ? load_global<i32>(address(line)) : 0);
        }
        return exponents;
    }

private:
    i32* first_;
    i64 remaining_;

    TILE_DEVICE i32* address(int line) const { return first_ + Plan::line_step(line); }
    TILE_DEVICE bool exists(int line) const { return Plan::line_step(line) < remaining_; }
    TILE_DEVICE bool leads(int line) const { return exists(line) && (threadIdx.x & Plan::DEPTH_LANES) == 0; }
};

// The packed vectors of the run that starts at a thread's own `line` and `k`.
template <class Plan, class Encoding, class... Exponent>
TILE_DEVICE typename Plan::Store::Step encode_run(const OwnElements<Plan>& elements, int line, int k,
                                                  Exponent... exponent) {
    typename Plan::Store::Step vectors;
    if constexpr (SAME<Encoding, Interleaved>) {
        vectors.set(0, {elements.get(0, line, k), elements.get(1, line, k)});
    } else {
        TILE_UNROLL
        for (int part = 0; part < Plan::PARTS; ++part) {
            const auto run = elements.template run<Plan::Store::Access::LENGTH>(part, line, k);
            vectors.set_part(part, Encoding::encode(run, exponent...));
        }
    }
    return vectors;
}

// Stores `encode(line, k)` for each of the thread's runs.
template <class Plan, class Parameters, class Encode>
TILE_DEVICE void write_runs(const Parameters& parameters, const CopiedTile<Plan>& tile, Encode encode) {
    using Store = typename Plan::Store;
    constexpr int RUNS = Plan::OWN_DEPTH / Store::Access::LENGTH;
    const Store store(parameters.packed.batch(tile.batch), threadIdx.x, tile.row / Plan::ROWS * Store::ROWS,
                      tile.column / Plan::COLUMNS * Store::COLUMNS);
    TILE_UNROLL
    for (int step = 0; step < Store::Map::STEPS; ++step) {
        store.store_step(step, encode(step / RUNS, step % RUNS * Store::Access::LENGTH));
    }
}

template <class Plan, class Encoding, class Parameters>
TILE_DEVICE void pack(const Parameters& parameters) {
    constexpr bool SCALES = SAME<Encoding, SplitF16>;
    // Exponents are found backwards, so that packing starts with the tiles that are still in L2.
    const bool finds = SCALES && parameters.pass == PackPass::FIND_EXPONENTS;
    const CopiedTile<Plan> tile(parameters.tiles_along, finds ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
    follow_previous_kernel();
    if (tile.batch >= static_cast<u64>(parameters.packed.batches)) return;

    if constexpr (SCALES) {
        const OwnExponents<Plan> exponents(parameters, tile);
        if (parameters.pass == PackPass::CLEAR_EXPONENTS) return exponents.clear();
        const auto found = finds ? Vector<i32, Plan::OWN_LINES>{} : exponents.load();
        const OwnElements<Plan> elements(parameters, tile);
        if (finds) return exponents.raise_to(elements);
        write_runs(parameters, tile, [&](int line, int k) {
            return encode_run<Plan, Encoding>(elements, line, k, found.get(line));
        });
    } else {
        const OwnElements<Plan> elements(parameters, tile);
        write_runs(parameters, tile, [&](int line, int k) { return encode_run<Plan, Encoding>(elements, line, k); });
    }
}

}  // namespace tile::detail

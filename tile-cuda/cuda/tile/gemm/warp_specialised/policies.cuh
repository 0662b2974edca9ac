// Policies that keep the tensor cores busy during a consumer's other work, by moving it inside the loop over K.
//
// `start(count)` begins a tile of that many k-blocks. The loop then pauses once `due()` of them are under way, and
// calls `run`. Pauses share one copy of the loop, since each `wgmma` takes the compiler tens of milliseconds.
#pragma once

#include "tile/gemm/epilogue.cuh"
#include "tile/parts/tile_scheduler.cuh"

#if TILE_HAS_WGMMA

namespace tile::detail {

inline constexpr u32 NEVER = ~0u;

// Ends each of the promotion's intervals but the last. Two warpgroups pause half an interval apart, so that one of them
// always multiplies.
template <class Promotion>
class Intervals {
    static constexpr u32 INTERVAL = Promotion::INTERVAL;

public:
    TILE_DEVICE void start(u32 count, Thread thread) {
        count_ = count;
        end_ = INTERVAL - thread.warpgroup() % 2 * (INTERVAL / 2);
    }

    TILE_DEVICE u32 due() const { return INTERVAL > 0 && end_ < count_ ? end_ : NEVER; }

    template <class Mainloop>
    TILE_DEVICE void run(Mainloop& mainloop, typename Promotion::Promoted& promoted) {
        if constexpr (INTERVAL > 0) {
            mainloop.finish();
            Promotion::add(promoted, mainloop.accumulators);
            mainloop.restart();
            end_ += INTERVAL;
        }
    }

private:
    u32 count_;
    u32 end_;
};

// Of two warpgroups, the second starts its last `OFFSET` k-blocks only when the first has started its very last. Each
// then multiplies during the other's epilogue. With an `OFFSET` of 0 it does nothing. Its mbarrier lies `AT`.
template <int OFFSET, int STAGES, u32 AT>
class PingPong {
public:
    static TILE_DEVICE void init() {
        if constexpr (OFFSET > 0) barrier_init(shared_memory() + AT, 4);
    }

    // Only stagger when K has more k-blocks than the pipeline has stages. Otherwise warpgroup 0 could arrive twice
    // before warpgroup 1 waits, and the parity would hide one arrival.
    TILE_DEVICE void start(u32 count, Thread thread) {
        due_ = count <= STAGES ? NEVER : count - thread.warpgroup() * OFFSET;
    }

    TILE_DEVICE u32 due() const { return OFFSET > 0 ? due_ : NEVER; }

    TILE_DEVICE void run(Thread thread) {
        if constexpr (OFFSET > 0) {
            if (thread.warp >= 4) barrier_wait(shared_memory() + AT, parity_);
            if (thread.warp < 4 && thread.lane() == 0) barrier_arrive(shared_memory() + AT);
            parity_ ^= 1;
            due_ = NEVER;
        }
    }

private:
    u32 parity_ = 0;
    u32 due_;
};

// Where a block's tile lies in D. A tile of D has `Epilogue::COLUMNS` where `MULTIPLIED` are multiplied.
template <class Epilogue, u32 MULTIPLIED>
struct OutputTile {
    static constexpr u32 STACKED = MULTIPLIED / Epilogue::COLUMNS;

    u32 batch;
    u32 row;
    u32 column;
    Bounds end;
    u32 width;

    // Finding it takes divisions. The pins keep them where it is called.
    template <class Scheduler>
    static TILE_DEVICE OutputTile of(const Scheduler& work) {
        TileIndex at = work.tile();
        if constexpr (Scheduler::NARROWS) at.origin.column /= STACKED, at.end.columns /= STACKED;
        OutputTile tile{at.batch, at.first<true, u32>(Epilogue::ROWS), at.first<false, u32>(Epilogue::COLUMNS),
                        at.end, at.width};
        pin_register(tile.batch), pin_register(tile.row), pin_register(tile.column);
        return tile;
    }

    // Without the pins, every address and predicate would be found before the loop over K, and hold a register in it.
    TILE_DEVICE WarpTile warp(Thread thread) const {
        OutputTile own = *this;
        pin_register(own.batch), pin_register(own.row), pin_register(own.column), pin_register(thread.index);
        return Epilogue::warp_tile(thread, own.batch, own.row, own.column, end);
    }
};

// When a tile's results are stored, and its input matrices prefetched. If `DEFERS`, registers hold the results until
// the next tile's loop over K. Both go a chunk at a time, evenly over that loop. In a burst they would take all of
// memory's bandwidth, and starve the pipeline.
template <class Epilogue, u32 MULTIPLIED, bool DEFERS>
class Stores {
    using Chunk = typename Epilogue::Chunk;
    static constexpr u32 CHUNKS = Epilogue::CHUNKS;
    // Bytes are too few for a burst to matter, and a loop this short cannot hide each chunk's own address arithmetic.
    static constexpr u32 MOST_FOR_ONE_BURST = BITS<typename Chunk::Element> == 8 && !Epilogue::HAS_MATRICES ? 4 : 0;

public:
    using Tile = OutputTile<Epilogue, MULTIPLIED>;
    // Loads into registers need a copy of the loop after each. In a shared one, ptxas would wait for them at once.
    static constexpr int UNROLLED_CHUNKS = Epilogue::SPREADS_LOADS ? CHUNKS : 0;

    TILE_DEVICE explicit Stores(const typename Epilogue::Parameters& parameters) : parameters_(parameters) {}

    TILE_DEVICE void start(u32 count) {
        count_ = count;
        chunk_ = is_pending_ || Epilogue::HAS_MATRICES ? 0 : CHUNKS;
    }

    TILE_DEVICE u32 due() const {
        if (!(DEFERS || Epilogue::HAS_MATRICES) || chunk_ == CHUNKS) return NEVER;
        return max(static_cast<u32>(u64{count_} * chunk_ / CHUNKS), 1u);
    }

    TILE_DEVICE void run([[maybe_unused]] const Tile& tile, [[maybe_unused]] Thread thread,
                         [[maybe_unused]] Epilogue& epilogue) {
        if (MOST_FOR_ONE_BURST > 0 && count_ <= MOST_FOR_ONE_BURST) {
            flush(thread);
            chunk_ = CHUNKS;
            return;
        }
        TILE_UNROLL
        for (u32 chunk = 0; chunk < CHUNKS; ++chunk) {
            if (chunk != chunk_) continue;
            if constexpr (DEFERS) {
                const Chunk results = results_.template part<Chunk::LENGTH>(chunk);
                if (is_pending_) Epilogue::store(parameters_, pending_.warp(thread), results, chunk);
            }
            if constexpr (Epilogue::HAS_MATRICES) epilogue.prefetch(tile.warp(thread), chunk);
        }
        ++chunk_;
    }

    template <class Accumulators>
    TILE_DEVICE void finish_tile(const Tile& tile, const Epilogue& epilogue, const Accumulators& accumulators) {
        if constexpr (DEFERS) {
            epilogue.compute(accumulators, [&](const Chunk& results, int chunk) { results_.set_part(chunk, results); });
            pending_ = tile;
            is_pending_ = true;
        } else {
            epilogue.compute_and_store(accumulators);
        }
    }

    TILE_DEVICE void flush([[maybe_unused]] Thread thread) const {
        if constexpr (DEFERS) {
            if (is_pending_) Epilogue::store(parameters_, pending_.warp(thread), results_, 0);
        }
    }

private:
    const typename Epilogue::Parameters& parameters_;
    Vector<typename Chunk::Element, CHUNKS * Chunk::LENGTH> results_;
    Tile pending_{};
    bool is_pending_ = false;
    u32 count_;
    u32 chunk_;
};

}  // namespace tile::detail

#endif

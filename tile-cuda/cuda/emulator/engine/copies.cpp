// `cp.async`. A copy lands only when its thread waits for its group.
#include "emulator/engine/machine.h"

namespace tile::detail::engine {

void copy_async(u32 destination, const void* source, u32 bytes, u32 valid_bytes) {
    if (valid_bytes > bytes) fail("a cp.async of %u bytes is given %u valid bytes", bytes, valid_bytes);
    check_shared("a cp.async", destination, bytes, bytes);
    if (valid_bytes) check_global("a cp.async", number(source), valid_bytes, bytes, Access::READ);
    begin_async_write("a cp.async", *running->block, destination, bytes);
    running->copies.push_back({destination, bytes, valid_bytes, source, running->copy_groups});
}

void commit_copies() { ++running->copy_groups; }

void wait_for_copies(u32 pending) {
    Block& block = *running->block;
    std::vector<Copy>& copies = running->copies;
    auto copy = copies.begin();
    for (; copy != copies.end() && copy->group + pending < running->copy_groups; ++copy) {
        u8* destination = block.at(copy->destination);
        std::memset(destination, 0, copy->bytes);
        if (copy->valid_bytes) std::memcpy(destination, copy->source, copy->valid_bytes);
        end_async_write(block, copy->destination, copy->bytes, false);
    }
    copies.erase(copies.begin(), copy);
}

}  // namespace tile::detail::engine

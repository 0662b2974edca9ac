// The forms of `mma.sync` and `wgmma` that exist, and how their opcodes spell them.
#include <string_view>

#include "emulator/engine/machine.h"

namespace tile::detail::engine {
namespace {

constexpr const char* FORMAT_NAMES[] = {"f16", "bf16", "tf32", "f32", "f64", "e4m3", "e5m2",
                                        "s32", "s8",   "u8",   "s4",  "u4",  "b1"};

// A and B may each have either of the two formats.
struct Family {
    Format one, other, d;
    // The values of k, or-ed together, for `mma.sync` of 8 and of 16 rows and for `wgmma`.
    int k_of_m8, k_of_m16, k_of_wgmma;
};

constexpr Family FAMILIES[] = {
    {Format::F16, Format::F16, Format::F32, 0, 8 | 16, 16},
    {Format::BF16, Format::BF16, Format::F32, 0, 8 | 16, 16},
    {Format::TF32, Format::TF32, Format::F32, 0, 4 | 8, 8},
    {Format::F64, Format::F64, Format::F64, 4, 4 | 8 | 16, 0},
    {Format::E4M3, Format::E5M2, Format::F32, 0, 32, 32},
    {Format::S8, Format::U8, Format::S32, 16, 16 | 32, 32},
    {Format::S4, Format::U4, Format::S32, 32, 32 | 64, 0},
    {Format::B1, Format::B1, Format::S32, 128, 128 | 256, 256},
};

// Removes `word` from the front of `rest`, if it is there between dots.
bool take(std::string_view& rest, std::string_view word) {
    const size_t end = word.size() + 1;
    const bool found = rest.size() >= end && rest[0] == '.' && rest.substr(1, word.size()) == word &&
                       (rest.size() == end || rest[end] == '.');
    if (found) rest.remove_prefix(end);
    return found;
}

bool take_format(std::string_view& rest, Format& format) {
    for (size_t index = 0; index < std::size(FORMAT_NAMES); ++index) {
        format = static_cast<Format>(index);
        if (take(rest, FORMAT_NAMES[index])) return true;
    }
    return false;
}

bool parse(Multiply& form, bool warpgroup) {
    int length = 0;
    if (std::sscanf(form.opcode, "m%3dn%3dk%3d%n", &form.m, &form.n, &form.k, &length) != 3) return false;
    std::string_view rest = form.opcode + length;
    if (!warpgroup && !take(rest, "row.col")) return false;
    form.saturate = take(rest, "satfinite");
    if (!take_format(rest, form.d) || !take_format(rest, form.a) || !take_format(rest, form.b)) return false;
    if (!warpgroup && !take(rest, FORMAT_NAMES[static_cast<int>(form.d)])) return false;
    form.saturate |= take(rest, "satfinite");
    return (form.a != Format::B1 || take(rest, "and.popc")) && rest.empty();
}

bool exists(const Multiply& form, bool warpgroup) {
    const bool shaped = warpgroup ? form.m == 64 && form.n >= 8 && form.n <= 256 && form.n % 8 == 0
                                  : (form.m == 8 || form.m == 16) && form.n == 8;
    return shaped && std::any_of(std::begin(FAMILIES), std::end(FAMILIES), [&](const Family& family) {
        const auto takes = [&](Format format) { return format == family.one || format == family.other; };
        const int sizes = warpgroup ? family.k_of_wgmma : form.m == 8 ? family.k_of_m8 : family.k_of_m16;
        const bool sized = __builtin_popcount(form.k) == 1 && sizes & form.k;
        return sized && takes(form.a) && takes(form.b) && form.d == family.d;
    });
}

}  // namespace

Multiply parse_multiply(const char* opcode, bool warpgroup) {
    for (const Multiply& known : machine->known_forms) {
        if (known.opcode == opcode && (known.m == 64) == warpgroup) return known;
    }
    const char* instruction = warpgroup ? "wgmma" : "mma.sync";
    Multiply form{};
    form.opcode = opcode;
    if (!parse(form, warpgroup) || !exists(form, warpgroup)) fail("the emulator has no %s.%s", instruction, opcode);
    const Launch& launch = machine->launch;
    const bool fp8 = form.a == Format::E4M3 || form.a == Format::E5M2, wide_f64 = form.a == Format::F64 && form.m > 8;
    if ((fp8 && !launch.has_fp8) || (wide_f64 && !launch.has_wide_f64) || (warpgroup && !launch.has_wgmma)) {
        fail("this architecture has no %s.%s", instruction, opcode);
    }
    machine->known_forms.push_back(form);
    return form;
}

}  // namespace tile::detail::engine

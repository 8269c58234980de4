// Tells the functions of a stripped file apart, by the index of its unwinding tables.
#pragma once

#include <libelf.h>

#include <cstdint>

namespace mpitap::trace {

// Where the function that holds the address begins; 0 if the file has no such index.
std::uint64_t entryOfFunction(Elf* file, std::uint64_t address);

}  // namespace mpitap::trace

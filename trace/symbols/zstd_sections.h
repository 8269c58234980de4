// Compilers can compress debug information with zstd, which libdw reads only in newer versions and builds.
#pragma once

#include <libelf.h>

namespace mpitap::trace {

// The descriptor of a copy of the file in memory, with those sections unpacked. -1 if it has none.
int copyWithZstdUnpacked(Elf* file);

}  // namespace mpitap::trace

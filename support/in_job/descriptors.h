// File descriptors of a child process.
#pragma once

#include <cstddef>

namespace mpitap::support {

// Closes every descriptor from `first` up. It takes no lock and no memory, so it may follow fork or clone.
void closeDescriptorsFrom(int first);

// The same without close_range, which Linux has had only since 5.9.
void closeListedDescriptorsFrom(int first);

// Lets this process open as many as the system allows, and returns that number. Not for the job's process.
std::size_t raiseDescriptorLimit();

}  // namespace mpitap::support

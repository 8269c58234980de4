// What a thread in a system call is doing.
#pragma once

#include <string>

#include "collectors/sampling/thread_status.h"

namespace mpitap::collectors {

// What a call works on.
enum class Subject : std::uint8_t { Descriptor, FirstPath, SecondPath, SomeFile, Memory, Other };
Subject subjectOf(long call);

struct Activity {
  journal::ThreadState state;
  std::string file;               // of FileIo, if known
  std::uintptr_t address = 0;     // of PageFault, if known
  bool descriptorIsLost = false;  // so it may have been a file's
};

// A call's descriptor may have been closed since, so ask soon. Paths in memory are read only if the thread
// is still `blocked` in the call.
Activity activityOf(const SystemCall& call, const ThreadStatus& thread, bool blocked);

// Whether a path may be that of the program's data, and is not the system's, MPI's or mpitap's.
bool isProgramsFile(const std::string& path, const std::string& journalFolder);

// Looks up the C library's functions that make the calls on files and memory. It asks the dynamic loader,
// so call it in one of the program's threads.
void findSystemCallWrappers();
// The number of the call that the function at this address makes, if it is one of those.
std::optional<long> systemCallOfWrapper(std::uintptr_t function);

}  // namespace mpitap::collectors

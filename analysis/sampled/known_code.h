// What is known of libraries and runtimes, as one table. It names no application.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "trace/job.h"

namespace mpitap::analysis {

enum class Meaning : std::uint8_t {
  // These are routines like the program's own.
  ThreadedLibrary,  // it has a pool of threads
  ReferenceBlas,
  // The time in these belongs to the routine that called them.
  Helper,   // unless there is none
  Runtime,  // the language's, which also starts the program and its threads
  // These also tell what that routine is doing.
  Output,        // or input
  Packing,       // it is output in a routine that uses files, and otherwise work
  Pickling,      // if its caller's line makes the calls of a lower-case method
  PicklingHook,  // the same, if its caller's line calls mpi4py, whose frames between a script's are lost
  Pool,          // waiting for the pool's other threads, or for work
  Yield,         // the same, if a pool is among its callers
  Lock,
  ScriptLock,  // a lock, if a script's frame is its caller
  Children,
  Device,
};

struct KnownCode {
  Meaning meaning;
  // Patterns of the shell, with spaces between them.
  const char* paths;
  const char* functions = "*";
  // Of a pool of threads.
  const char* name = "";
  const char* threadsVariable = "";
};

std::span<const KnownCode> knownCode();

class KnownCodeFinder {
 public:
  // The first row that fits; null for the program's own code, and for libraries that are not known.
  const KnownCode* find(const trace::Frame& frame);

 private:
  absl::flat_hash_map<std::string, std::vector<const KnownCode*>> byModule_;
};

}  // namespace mpitap::analysis

// From a snapshot to its frames, through libunwind's interface for other processes. Every read is guarded.
#pragma once

#include <memory>
#include <vector>

#include "collectors/sampling/code_map.h"

namespace mpitap::collectors {

struct NativeFrame {
  std::shared_ptr<const MappedCode> code;
  std::uintptr_t address;  // one past a byte of the instruction, as a return address is
};

struct NativeStack {
  std::vector<NativeFrame> frames;  // innermost first
  bool whole = false;
  bool exceedsCopy = false;  // its outer frames lay beyond the snapshot
};

class StackWalker {
 public:
  // Opens libunwind, so call it in one of the program's threads. Gives the file's name if that fails.
  static const char* missingLibrary();

  explicit StackWalker(CodeMap& code);
  StackWalker(const StackWalker&) = delete;
  StackWalker& operator=(const StackWalker&) = delete;
  ~StackWalker();

  // Frames beyond the snapshot are read from the thread's stack, if they are still there.
  NativeStack walk(const Snapshot& snapshot);
  // For a thread that stands still, and whose stack can be read where it lies.
  NativeStack walkInPlace(const Registers& registers);
  // For a thread whose registers are not known: searches its stack, around an earlier stack pointer, for the
  // frames of a call on files or memory. That call may have ended by now, but then none of its callers has
  // made another since.
  std::optional<NativeStack> findSystemCall(std::uintptr_t stackPointer);

  // The number of the call that the C library makes in the innermost frames, if it is on files or memory.
  std::optional<long> systemCallIn(const NativeStack& stack);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace mpitap::collectors

// Turns a thread's snapshot into the stack that the journal keeps: the program's frames, with a script's in
// place of its interpreter's, and one for all of MPI's.
#pragma once

#include <map>
#include "collectors/python/stacks.h"
#include "collectors/sampling/stack_walker.h"
#include "recorder/sampling/sample_log.h"

namespace mpitap::recorder {

struct TakenStack {
  std::uint32_t id = 0;
  bool inMpi = false;
  bool exceedsCopy = false;  // so it is best taken at once
  // The system call that the thread is in, or has this moment left.
  std::optional<collectors::SystemCall> call;
};

class StackTaker {
 public:
  // `python` may be null.
  StackTaker(SampleLog& log, collectors::PythonStacks* python) : log_(log), python_(python), walker_(code_) {}

  void beginRound(Nanoseconds now) { code_.beginRound(now); }
  // A script's frames are not in a snapshot, so they must be read at once.
  bool readsScripts() const { return python_ != nullptr; }

  // If the thread has blocked since, its script is surely elsewhere by now.
  TakenStack ofSnapshot(int tid, const collectors::Snapshot& snapshot, bool hasBlocked);
  // Of a call on files or memory that a running thread is in, or has lately made.
  std::optional<TakenStack> ofLatestCall(int tid, std::uintptr_t stackPointer);
  // For a thread of which only that much is known.
  std::uint32_t ofUnknownMpiCall();
  std::uint32_t ofBlockedThread(int tid, const collectors::Registers& registers);
  std::uint32_t ofFault(int tid, const collectors::Registers& registers);

 private:
  // Which frames of a script go with a native stack: those of now, which may be kept for that library; or the
  // kept ones.
  enum class Script : std::uint8_t { Present, PresentAndKeep, Kept };

  bool cutAtMpi(collectors::NativeStack& stack);
  // Takes the interpreter's frames out of the stack, and returns the script's that stand for them.
  std::vector<collectors::PythonFrame> swapInScript(int tid, collectors::NativeStack& stack, bool inMpi,
                                                    Script which);
  std::uint32_t store(int tid, collectors::NativeStack stack, bool inMpi, Script which = Script::Present);

  SampleLog& log_;
  collectors::PythonStacks* python_;
  collectors::CodeMap code_;
  collectors::StackWalker walker_;
  std::map<std::string, std::vector<collectors::PythonFrame>> kept_;
};

}  // namespace mpitap::recorder

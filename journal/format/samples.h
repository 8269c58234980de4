// What the sampler writes to a rank's samples file. The file has the frames of a definitions file, and ids of
// its own. What an id means comes before its first use.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "journal/format/definitions.h"

namespace mpitap::journal {

enum class ThreadState : std::uint8_t {
  Running,
  NoCore,      // ready to run
  PageFault,   // or mapping or unmapping memory
  SystemCall,  // running in the kernel, for something other than a file or memory
  FileIo,      // running or blocked; also a page fault in a mapped file
  Asleep,
  Blocked,
  Unseen,  // running outside MPI, and nothing tells where or in what state
};
constexpr std::size_t kThreadStates = 8;

// First in the file.
struct SamplesStart {
  std::uint64_t token;  // of the rank's Token
  std::uint64_t periodNs;
  static auto fields(auto& d) { return std::tie(d.token, d.periodNs); }
};

// Threads that end within a moment of their start share this index, which has no SampledThread.
constexpr std::uint32_t kShortLivedThreads = 0;

struct SampledThread {
  std::uint32_t index;  // from 1
  std::int32_t tid;
  std::string name;
  bool startedMpi;
  static auto fields(auto& d) { return std::tie(d.index, d.tid, d.name, d.startedMpi); }
};

struct ScriptLine {
  std::uint32_t id;  // from 1
  std::string function;
  std::string file;
  std::int32_t line;
  static auto fields(auto& d) { return std::tie(d.id, d.function, d.file, d.line); }
};

struct UsedFile {
  std::uint32_t id;  // from 1
  std::string path;
  static auto fields(auto& d) { return std::tie(d.id, d.path); }
};

// A stack is its innermost frame and the stack of that frame's caller. Stack 0 is empty.
struct StackNode {
  // In place of a module. Real ones begin at kFirstModule.
  enum Special : std::uint32_t {
    kNoModule,     // code that was made at run time
    kScript,       // the address is a ScriptLine's id
    kLostCallers,  // outermost: the stack went on, and could not be followed
    kInMpi,        // innermost: stands for all frames from the MPI function on
    kFirstModule,
  };

  std::uint32_t caller;
  std::uint32_t module;
  std::uint64_t address;  // as in Frame: one past a byte of the instruction
  static auto fields(auto& d) { return std::tie(d.caller, d.module, d.address); }
};

// A thread spent `count` periods so, up to the sample's time.
struct Sample {
  static constexpr int kStateBits = 4;
  static constexpr std::int64_t kAgeUnitNs = 32'000;

  std::uint64_t threadAndState;
  std::uint32_t age;  // at the batch's time
  std::uint32_t stack;
  std::uint32_t count;
  std::uint32_t file;  // or 0
  static auto fields(auto& d) { return std::tie(d.threadAndState, d.age, d.stack, d.count, d.file); }
};

// What each of the file's Counters counted in a thread since its previous sample that has counts. It is empty
// for a sample off the core, and for a thread without counters.
using SampleCounts = std::vector<std::int64_t>;
constexpr std::int64_t kNotCounted = -1;

struct SampleBatch {
  Ticks ticks;
  std::uint32_t firstStack;  // the id of the first of `stacks`
  std::vector<StackNode> stacks;
  std::vector<Sample> samples;
  AddedList<SampleCounts> counts = {};  // by sample, or none
  static auto fields(auto& d) { return std::tie(d.ticks, d.firstStack, d.stacks, d.samples, d.counts); }
};

// The process, about once a second. Faults and CPU time count from its start.
struct Usage {
  Ticks ticks;
  std::uint32_t threads;
  std::uint32_t cores;  // that its threads may run on
  std::uint64_t memoryKib;
  std::uint64_t peakMemoryKib;
  std::uint64_t pageFaults;
  std::uint64_t cpuUs;
  static auto fields(auto& d) {
    return std::tie(d.ticks, d.threads, d.cores, d.memoryKib, d.peakMemoryKib, d.pageFaults, d.cpuUs);
  }
};

// A signal that usually ends a process. The program may have gone on.
struct Fault {
  Ticks ticks;
  std::uint32_t thread;
  std::int32_t signal;  // 0: the program has mended the fault before this one
  std::uint32_t stack;
  static auto fields(auto& d) { return std::tie(d.ticks, d.thread, d.signal, d.stack); }
};

// The next Fault of this thread is at the end of its stack.
struct OutOfStack {
  std::uint32_t thread;
  static auto fields(auto& d) { return std::tie(d.thread); }
};

// Last in a whole file.
struct SamplesEnd {
  Ticks ticks;
  static auto fields(auto& d) { return std::tie(d.ticks); }
};

// The order is part of the format: add at the end.
using SampleRecord = std::variant<SamplesStart, SampledThread, Module, ScriptLine, UsedFile, SampleBatch,
                                  Usage, Fault, Note, SamplesEnd, OutOfStack, Counters, NotACount>;

std::string encodeSampleRecord(const SampleRecord& record);

}  // namespace mpitap::journal

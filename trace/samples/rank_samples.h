// One rank's samples, in the job's time.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "journal/format/samples.h"
#include "trace/samples/sampled_code.h"

namespace mpitap::trace {

using journal::ThreadState;

// "running", "no_core" and so on.
const char* nameOf(ThreadState state);

// A thread spent about `length` so, up to `time`. A thread's samples come in the order of their times, but
// their spans may overlap a little, and those of journal::kShortLivedThreads a lot.
struct Sample {
  Time time;
  Time length;           // a whole number of periods
  std::uint32_t thread;  // a key of RankSamples::threads
  StackId stack;         // kNoStack if unknown
  ThreadState state;
  std::string_view file;  // of FileIo, if known. It lasts as long as the RankSamples
  // As SampledCode::counters, or none; see journal::SampleCounts. They last until the next sample.
  std::span<const std::int64_t> counts = {};
};

struct Usage {
  Time time;
  std::uint32_t threads;
  std::uint32_t cores;  // that they may run on
  std::uint64_t memoryBytes;
  std::uint64_t peakMemoryBytes;
  std::uint64_t pageFaults;  // this and `cpu` count from the process's start
  Time cpu;
};

struct Fault {
  Time time;
  std::uint32_t thread;
  int signal;     // see journal::Fault
  StackId stack;  // with the frames inside MPI too
  bool outOfStack;
};

struct SampledThread {
  std::string name;
  int tid = 0;
  bool startedMpi = false;
};

class RankSamples {
 public:
  // Any of these may be empty.
  struct Visitor {
    std::function<void(const Sample&)> sample;
    std::function<void(const Usage&)> usage;
    std::function<void(const Fault&)> fault;
  };

  // For a rank that this process reads. Threads may read different ranks at once.
  RankSamples(const Job& job, const SampledCode& code, Rank rank) : job_(job), code_(code), rank_(rank) {}

  void read(const Visitor& visitor);

  // These fill as read() goes. A thread is there before its first sample.
  std::map<std::uint32_t, SampledThread> threads;
  // By the ids in the rank's file, which are the same however the job was opened.
  std::vector<StackId> stackIds;
  bool mayEndEarly = false;  // the sampler has stopped, or has remarked on some trouble

 private:
  const Job& job_;
  const SampledCode& code_;
  Rank rank_;
  std::map<std::uint32_t, std::string> files_;
};

}  // namespace mpitap::trace

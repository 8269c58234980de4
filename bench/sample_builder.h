// Writes the samples of a rank that never ran, as a sampler with a steady clock would have taken them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "journal/format/samples.h"

namespace mpitap::bench {

// Outermost first. "solve" is a routine of the program, "write@libc.so.6" one of a library, and "MPI" stands
// for all that is inside MPI.
using Stack = std::vector<std::string>;

struct Doing {
  Stack stack;
  journal::ThreadState state = journal::ThreadState::Running;
  std::string file = {};
  std::uint32_t thread = 1;        // the first started MPI
  std::vector<double> rates = {};  // of the counters, for each nanosecond
};

class SampleBuilder {
 public:
  // Ranks take their samples at different instants, as `offset` says.
  SampleBuilder(journal::Ticks period, journal::Ticks offset);

  // Each thread's spans come in order.
  void add(journal::Ticks begin, journal::Ticks end, const Doing& doing);
  void add(const journal::SampleRecord& record) { bytes_ += journal::encodeSampleRecord(record); }
  std::string finish(bool whole);

  static int tidOf(std::uint32_t thread) { return 5000 + static_cast<int>(thread); }

 private:
  std::uint32_t stackOf(const Stack& stack, journal::SampleBatch& batch);
  journal::StackNode nodeOf(std::uint32_t caller, const std::string& frame);

  journal::Ticks period_;
  journal::Ticks offset_;
  journal::Ticks last_ = 0;
  std::string bytes_;
  std::uint32_t threads_ = 0;
  std::map<std::uint32_t, std::vector<double>> counted_;  // by thread, and in no sample yet
  std::map<std::string, std::uint32_t> lines_;
  std::map<std::string, std::uint32_t> files_;
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> stacks_;
};

}  // namespace mpitap::bench

// The stacks that the job's samples have, as one tree with functions, files and lines.
#pragma once

#include <cstdint>
#include <memory>
#include <tuple>
#include <vector>

#include "trace/job.h"

namespace mpitap::trace {

class RawStacks;

using StackId = std::uint32_t;
constexpr StackId kNoStack = 0;

// A frame, and the stack of its caller, whose id is lower. Inlined functions have frames too.
struct Stack {
  enum Kind : std::uint8_t {
    Code,
    LostCallers,  // outermost: the stack could not be followed further
    InMpi,        // innermost: stands for the MPI function and all that it called
  };

  StackId caller = kNoStack;
  std::uint32_t frame = 0;  // into SampledCode::frames; every kind has a symbol to show
  Kind kind = Code;
};

class SampledCode {
 public:
  // Goes through the samples of the ranks that this process reads, so all of the job's processes call it,
  // and get the same. With `symbols` it looks frames up, and stores what it found in the folder.
  explicit SampledCode(const Job& job, bool symbols = true);
  SampledCode(const SampledCode&) = delete;
  SampledCode& operator=(const SampledCode&) = delete;
  ~SampledCode();

  std::vector<Frame> frames;
  std::vector<Stack> stacks;          // by id; that of kNoStack means nothing
  std::vector<Time> periods;          // by rank; 0 for one without samples
  std::vector<std::uint8_t> thinned;  // by rank
  std::vector<Problem> problems;      // none makes the trace incomplete, as samples are no events
  std::vector<StackId> inFileIo;      // those that were sampled in a call on a file
  std::vector<std::string> counters;  // that were read with the samples

  bool hasSamples() const;

 private:
  friend class RankSamples;
  void resolve(const Job& job, bool symbols);

  std::unique_ptr<RawStacks> raw_;
  std::vector<StackId> resolved_;  // by raw stack
};

}  // namespace mpitap::trace

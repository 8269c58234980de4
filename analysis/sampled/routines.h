// Which routine a sample is charged to, and what its thread was doing.
#pragma once

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "analysis/frame_filter.h"
#include "analysis/sampled/activity.h"
#include "analysis/sampled/known_code.h"
#include "analysis/sampled/pickling_lines.h"
#include "trace/samples/rank_samples.h"

namespace mpitap::analysis {

using RoutineId = std::uint32_t;
using trace::StackId;

// The same for all frames of one routine. Ranks may each load their own copy of a library.
using RoutineName = std::tuple<std::string, std::string, std::uint64_t>;
RoutineName routineNameOf(const trace::Frame& frame);

using SourceLine = std::pair<std::string_view, int>;

// A routine is a function, inlined or not, that a user can know. The time in other code belongs to the
// nearest routine that called it: known helpers, system headers, what --skip names, and a library's unnamed
// functions.
class Routines {
 public:
  Routines(const trace::Job& job, const trace::SampledCode& code, const FrameFilter& filter);

  Activity activityOf(const trace::Sample& sample) const;
  // The stack up to its innermost routine; or, if it has none, its innermost code. kNoStack if it is empty.
  StackId chargedIn(StackId stack) const { return stacks_[stack].charged; }
  // The same up to its innermost routine that has a line; or kNoStack.
  StackId lineIn(StackId stack) const;
  // That routine's file and line; or no file.
  SourceLine sourceLineIn(StackId stack) const;

  const trace::Frame& frameOf(StackId stack) const { return code_.frames[code_.stacks[stack].frame]; }
  StackId callerOf(StackId stack) const { return code_.stacks[stack].caller; }
  RoutineId routineOf(StackId stack) const { return frames_[code_.stacks[stack].frame].routine; }
  bool endsInMpi(StackId stack) const {
    return stack != trace::kNoStack && code_.stacks[stack].kind == trace::Stack::InMpi;
  }
  bool isWhole(StackId stack) const { return stacks_[stack].whole; }
  // Whether its innermost frame is a routine's.
  bool isRoutine(StackId stack) const { return stacks_[stack].routine == stack; }
  // Helpers too, but not the frames that start a program or a thread, nor the marks of MPI and lost callers.
  bool isWorthNaming(StackId stack) const { return stacks_[stack].worthNaming; }
  // Innermost first, and only those worth naming.
  std::vector<trace::Frame> framesOf(StackId stack) const;
  std::vector<trace::Frame> routinesIn(StackId stack) const;

  bool isDoing(StackId stack, Meaning meaning) const {
    return stacks_[stack].doing != nullptr && stacks_[stack].doing->meaning == meaning;
  }
  // The innermost pool of threads that the stack passes through; or null.
  const KnownCode* poolOf(StackId stack) const { return stacks_[stack].pool; }

 private:
  struct FrameFacts {
    RoutineId routine;
    const KnownCode* known;
    bool passedOver;
    bool isUnnamed;  // in a library, or generated
  };
  struct StackFacts {
    StackId routine = trace::kNoStack;
    StackId charged = trace::kNoStack;
    const KnownCode* doing = nullptr;
    const KnownCode* pool = nullptr;
    bool worthNaming = false;
    bool whole = true;
    bool worksInPool = false;  // a region ended in a jump to this code, which left no frame of the region
  };

  void noteDoing(StackId stack, StackFacts& facts) const;
  bool startsRoutine(StackId stack, const StackFacts& callers) const;
  bool mayPickle(StackId stack) const;
  void keepPackingOfOutput(const trace::Job& job);

  const trace::SampledCode& code_;
  PicklingLines picklingLines_;
  std::vector<FrameFacts> frames_;
  std::vector<StackFacts> stacks_;
  std::vector<bool> pickles_;  // by stack: its line calls mpi4py, and may pickle
};

}  // namespace mpitap::analysis

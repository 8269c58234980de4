#include "analysis/sampled/routines.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/match.h>

#include "model/functions.h"

namespace mpitap::analysis {
namespace {

static_assert(static_cast<int>(Activity::Unseen) == static_cast<int>(trace::ThreadState::Unseen));

bool isInSystemHeader(const trace::Frame& frame) {
  return frame.file.starts_with("/usr/include/") || absl::StrContains(frame.file, "/include/c++/") ||
         absl::StrContains(frame.file, "/lib/gcc/") || absl::StrContains(frame.file, "/lib/clang/");
}

// A stripped program's functions are routines all the same, as their only named caller would be main.
bool isUnnamedHelper(const trace::Frame& frame) {
  return frame.module.empty() || (frame.symbol.empty() && absl::StrContains(fileName(frame.module), ".so"));
}

absl::flat_hash_set<RoutineName> callersOf(const trace::Job& job,
                                           bool (*isWanted)(const model::FunctionInfo&)) {
  absl::flat_hash_set<RoutineName> callers;
  for (const trace::Site& site : job.sites) {
    if (!site.frames.empty() && isWanted(model::functionInfo(job.functions[site.function])))
      callers.insert(routineNameOf(job.frames[site.frames.front()]));
  }
  return callers;
}

}  // namespace

RoutineName routineNameOf(const trace::Frame& frame) {
  return {frame.symbol, frame.isInScript() ? frame.module : fileName(frame.module), frame.entry};
}

Routines::Routines(const trace::Job& job, const trace::SampledCode& code, const FrameFilter& filter)
    : code_(code), picklingLines_(job) {
  absl::flat_hash_map<RoutineName, std::pair<RoutineId, const KnownCode*>> routines;
  KnownCodeFinder finder;
  for (const trace::Frame& frame : code.frames) {
    const auto [routine, isNew] = routines.try_emplace(routineNameOf(frame), routines.size(), nullptr);
    auto& [id, known] = routine->second;
    if (isNew) known = finder.find(frame);
    frames_.push_back(
        {id, known, filter.isSkipped(frame) || isInSystemHeader(frame), isUnnamedHelper(frame)});
  }
  stacks_.resize(code.stacks.size());
  pickles_.resize(code.stacks.size());
  for (const trace::Stack& stack :
       std::span(code.stacks).subspan(std::min<std::size_t>(code.stacks.size(), 1))) {
    const KnownCode* const known = frames_[stack.frame].known;
    if (known != nullptr && known->meaning == Meaning::Pickling)
      pickles_[stack.caller] = mayPickle(stack.caller);
  }
  for (StackId id = 1; id < code.stacks.size(); ++id) {
    const trace::Stack& stack = code.stacks[id];
    StackFacts facts = stacks_[stack.caller];
    facts.whole &= stack.kind != trace::Stack::LostCallers;
    facts.worthNaming = false;
    if (stack.kind == trace::Stack::Code) {
      if (startsRoutine(id, facts)) facts.routine = id;
      facts.charged = facts.routine != trace::kNoStack ? facts.routine : id;
      noteDoing(id, facts);
      const KnownCode* const known = frames_[stack.frame].known;
      facts.worthNaming =
          facts.routine != trace::kNoStack && (known == nullptr || known->meaning != Meaning::Pool);
    }
    stacks_[id] = facts;
  }
  keepPackingOfOutput(job);
}

bool Routines::mayPickle(StackId stack) const {
  while (stack != trace::kNoStack && !frameOf(stack).isInScript()) stack = callerOf(stack);
  return picklingLines_.has(stack != trace::kNoStack ? frameOf(stack) : trace::Frame());
}

// Formatting and compressing are output if their routine, or its caller, is also seen to use a file. A caller
// that is the whole program, as main is, tells nothing.
void Routines::keepPackingOfOutput(const trace::Job& job) {
  constexpr int kMostCallsToFile = 3;
  auto usingFiles =
      callersOf(job, [](const model::FunctionInfo& call) { return call.family == model::Family::FileData; });
  const auto wholePrograms =
      callersOf(job, [](const model::FunctionInfo& call) { return call.role == model::Role::Start; });
  const auto routineAbove = [&](StackId routine) { return stacks_[callerOf(routine)].routine; };
  const auto isWholeProgram = [&](StackId routine) {
    return routineAbove(routine) == trace::kNoStack ||
           wholePrograms.contains(routineNameOf(frameOf(routine)));
  };
  const auto noteUse = [&](StackId stack) {
    StackId routine = stacks_[stack].routine;
    for (int calls = 0; calls < kMostCallsToFile && routine != trace::kNoStack; ++calls) {
      if (calls == 0 || !isWholeProgram(routine)) usingFiles.insert(routineNameOf(frameOf(routine)));
      routine = routineAbove(routine);
    }
  };
  std::ranges::for_each(code_.inFileIo, noteUse);
  for (StackId stack = 1; stack < stacks_.size(); ++stack) {
    if (isDoing(stack, Meaning::Output)) noteUse(stack);
  }
  const auto usesFile = [&](StackId routine) { return usingFiles.contains(routineNameOf(frameOf(routine))); };
  for (StackId stack = 1; stack < stacks_.size(); ++stack) {
    const StackId routine = stacks_[stack].routine;
    if (!isDoing(stack, Meaning::Packing) || (routine != trace::kNoStack && usesFile(routine))) continue;
    const StackId caller = routine != trace::kNoStack ? routineAbove(routine) : routine;
    if (caller == trace::kNoStack || isWholeProgram(caller) || !usesFile(caller))
      stacks_[stack].doing = nullptr;
  }
}

bool Routines::startsRoutine(StackId stack, const StackFacts& callers) const {
  const FrameFacts& frame = frames_[code_.stacks[stack].frame];
  if (isDoing(callerOf(stack), Meaning::Device)) return false;
  if (frame.known != nullptr && frame.known->meaning > Meaning::Helper) return false;
  if (callers.routine == trace::kNoStack) return true;
  if (frame.passedOver || (frame.known != nullptr && frame.known->meaning == Meaning::Helper)) return false;
  return !frame.isUnnamed || frameOf(callers.routine).symbol.empty();
}

// The outermost known code says what is being done, until it calls the program back. A device's driver never
// does, and a pool does with all but the language's runtime.
void Routines::noteDoing(StackId stack, StackFacts& facts) const {
  const StackId caller = callerOf(stack);
  if (isDoing(caller, Meaning::Device)) return;
  const KnownCode* const known = frames_[code_.stacks[stack].frame].known;
  if (known == nullptr || known->meaning < Meaning::Helper ||
      (isDoing(caller, Meaning::Pool) && known->meaning == Meaning::Helper))
    facts.doing = nullptr;
  if (known == nullptr) return;
  // A pool waits through functions that the C library exports, and memcpy's kin are none of those.
  if (known->meaning == Meaning::Runtime && caller != trace::kNoStack && isDoing(caller, Meaning::Pool) &&
      frames_[code_.stacks[caller].frame].known == facts.doing)
    facts.worksInPool = frameOf(stack).symbol.empty() || absl::StrContains(frameOf(stack).symbol, "mem");
  if (known->meaning == Meaning::Pool || known->meaning == Meaning::ThreadedLibrary) facts.pool = known;
  if (facts.doing != nullptr && known->meaning != Meaning::Device) return;
  switch (known->meaning) {
    case Meaning::Pickling:
    case Meaning::PicklingHook: facts.doing = pickles_[caller] ? known : nullptr; break;
    case Meaning::Yield: facts.doing = facts.pool != nullptr ? known : nullptr; break;
    case Meaning::ScriptLock:
      facts.doing = caller != trace::kNoStack && frameOf(caller).isInScript() ? known : nullptr;
      break;
    default: facts.doing = known->meaning > Meaning::Runtime ? known : nullptr;
  }
}

Activity Routines::activityOf(const trace::Sample& sample) const {
  using enum Activity;
  const auto state = static_cast<Activity>(sample.state);
  const bool blocked = state == Asleep || state == Blocked;
  if (state == NoCore) return NoCore;
  if (endsInMpi(sample.stack)) return blocked ? MpiBlocked : MpiRunning;
  const KnownCode* const doing = stacks_[sample.stack].doing;
  switch (doing == nullptr ? Meaning::Helper : doing->meaning) {
    case Meaning::Output:
    case Meaning::Packing: return blocked || state == FileIo ? FileIo : Formatting;
    case Meaning::Pickling:
    case Meaning::PicklingHook: return blocked || state == FileIo ? state : Pickling;
    case Meaning::Pool:
    case Meaning::Yield:
      if (blocked) return PoolAsleep;
      return stacks_[sample.stack].worksInPool ? state : PoolSpinning;
    case Meaning::Lock:
    case Meaning::ScriptLock: return blocked ? LockBlocked : LockSpinning;
    case Meaning::Children: return blocked ? Children : state;
    case Meaning::Device: return blocked ? DeviceBlocked : DeviceSpinning;
    default: return state;
  }
}

SourceLine Routines::sourceLineIn(StackId stack) const {
  const StackId routine = lineIn(stack);
  return routine == trace::kNoStack ? SourceLine() : SourceLine(frameOf(routine).file, frameOf(routine).line);
}

StackId Routines::lineIn(StackId stack) const {
  while (stack != trace::kNoStack && !(isRoutine(stack) && frameOf(stack).line > 0)) stack = callerOf(stack);
  return stack;
}

std::vector<trace::Frame> Routines::framesOf(StackId stack) const {
  std::vector<trace::Frame> frames;
  for (; stack != trace::kNoStack; stack = callerOf(stack)) {
    if (isWorthNaming(stack)) frames.push_back(frameOf(stack));
  }
  return frames;
}

std::vector<trace::Frame> Routines::routinesIn(StackId stack) const {
  std::vector<trace::Frame> frames;
  for (; (stack = stacks_[stack].routine) != trace::kNoStack; stack = callerOf(stack))
    frames.push_back(frameOf(stack));
  return frames;
}

}  // namespace mpitap::analysis

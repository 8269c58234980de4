#include "recorder/sampling/stack_taker.h"

#include <algorithm>

#include "recorder/sites/modules.h"
#include "support/in_job/libraries.h"

namespace mpitap::recorder {
namespace {

using collectors::NativeFrame;
using collectors::NativeStack;
using journal::StackNode;

constexpr std::size_t kMostScriptFrames = 128;

}  // namespace

// MPI's components also stand behind functions such as munmap, so they alone tell only of MPI's own threads,
// and of stacks that have lost their callers.
bool StackTaker::cutAtMpi(NativeStack& stack) {
  bool programSeen = false;
  for (auto frame = stack.frames.end(); frame != stack.frames.begin();) {
    const std::string& path = (--frame)->code->path;
    if (isMpiEntrance(path) || (!programSeen && (isMpiComponent(path) || support::isMpiTransport(path)))) {
      stack.frames.erase(stack.frames.begin(), frame + 1);
      return true;
    }
    programSeen |= stack.whole && !support::isCLibrary(path);
  }
  return false;
}

std::vector<collectors::PythonFrame> StackTaker::swapInScript(int tid, NativeStack& stack, bool inMpi,
                                                              Script which) {
  if (python_ == nullptr) return {};
  const auto ofPython = code_.find(python_->interpreterAddress());
  const auto interpreter = std::ranges::find(stack.frames, ofPython, &NativeFrame::code);
  if (interpreter == stack.frames.end() && stack.whole) return {};
  auto& kept = kept_[interpreter == stack.frames.begin() || inMpi ? "" : (interpreter - 1)->code->path];
  auto script = which == Script::Kept && !inMpi ? kept : python_->of(tid, kMostScriptFrames);
  if (which == Script::PresentAndKeep && !inMpi) kept = script;
  if (script.empty()) return script;
  // An extension that the script called keeps its frames, also while it is using the interpreter.
  auto outer = std::find_if(interpreter, stack.frames.end(),
                            [&](const NativeFrame& frame) { return python_->isInEvaluator(frame.address); });
  if (outer == stack.frames.end()) outer = interpreter;
  stack.frames.erase(inMpi ? stack.frames.begin() : outer, stack.frames.end());
  std::erase_if(stack.frames, [&](const NativeFrame& frame) { return frame.code == ofPython; });
  stack.whole = script.size() < kMostScriptFrames;
  return script;
}

std::uint32_t StackTaker::store(int tid, NativeStack stack, bool inMpi, Script which) {
  std::erase_if(stack.frames, [](const NativeFrame& frame) { return frame.code->path == "[vdso]"; });
  const std::vector<collectors::PythonFrame> script = swapInScript(tid, stack, inMpi, which);
  if (stack.frames.empty() && script.empty() && !inMpi) return 0;
  std::uint32_t id = stack.whole ? 0 : log_.stackWith(0, StackNode::kLostCallers);
  std::for_each(script.rbegin(), script.rend(), [&](const auto& frame) { id = log_.stackWith(id, frame); });
  std::for_each(stack.frames.rbegin(), stack.frames.rend(),
                [&](const NativeFrame& frame) { id = log_.stackWith(id, *frame.code, frame.address); });
  return inMpi ? log_.stackWith(id, StackNode::kInMpi) : id;
}

TakenStack StackTaker::ofSnapshot(int tid, const collectors::Snapshot& snapshot, bool hasBlocked) {
  NativeStack stack = walker_.walk(snapshot);
  TakenStack taken{.exceedsCopy = stack.exceedsCopy,
                   .call = snapshot.registers.systemCall(!snapshot.surelyInKernel)};
  if (taken.call && taken.call->number < 0) taken.call->number = walker_.systemCallIn(stack).value_or(-1);
  taken.inMpi = cutAtMpi(stack);
  taken.id = store(tid, std::move(stack), taken.inMpi, hasBlocked ? Script::Kept : Script::PresentAndKeep);
  return taken;
}

std::optional<TakenStack> StackTaker::ofLatestCall(int tid, std::uintptr_t stackPointer) {
  std::optional<NativeStack> stack = walker_.findSystemCall(stackPointer);
  if (!stack) return std::nullopt;
  TakenStack taken{.call = collectors::SystemCall{walker_.systemCallIn(*stack).value_or(-1)}};
  taken.inMpi = cutAtMpi(*stack);
  taken.id = store(tid, std::move(*stack), taken.inMpi);
  return taken;
}

std::uint32_t StackTaker::ofUnknownMpiCall() {
  return log_.stackWith(log_.stackWith(0, StackNode::kLostCallers), StackNode::kInMpi);
}

std::uint32_t StackTaker::ofBlockedThread(int tid, const collectors::Registers& registers) {
  NativeStack stack = walker_.walkInPlace(registers);
  const bool inMpi = cutAtMpi(stack);
  return store(tid, std::move(stack), inMpi);
}

std::uint32_t StackTaker::ofFault(int tid, const collectors::Registers& registers) {
  return store(tid, walker_.walkInPlace(registers), false);
}

}  // namespace mpitap::recorder

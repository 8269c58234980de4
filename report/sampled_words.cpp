#include <fmt/format.h>

#include <csignal>
#include <functional>

#include "report/sampled_views.h"
#include "report/words.h"
#include "trace/problems.h"

namespace mpitap::report {
namespace {

constexpr double kNotableLoss = 0.1;  // of a rank's threads' time

// The innermost frames may be the C library's, which tell the user little.
std::size_t firstOwnFrame(const std::vector<trace::Frame>& stack) {
  const auto withLine = std::ranges::find_if(stack, [](const trace::Frame& frame) { return frame.line > 0; });
  if (withLine != stack.end()) return withLine - stack.begin();
  KnownCodeFinder finder;
  const auto own = std::ranges::find_if(stack, [&](const trace::Frame& frame) {
    const KnownCode* const known = finder.find(frame);
    return known == nullptr || known->meaning <= Meaning::Helper;
  });
  return own == stack.end() ? 0 : own - stack.begin();
}

std::string stackWords(const std::vector<trace::Frame>& stack) {
  constexpr std::size_t kMostFrames = 6;
  if (stack.empty()) return "";
  const std::size_t first = firstOwnFrame(stack);
  std::vector<std::string> frames;
  if (first > 1) frames.push_back(routineWords(stack.front()));
  if (first > 2) frames.emplace_back("...");
  const std::size_t end = std::min(stack.size(), first + kMostFrames);
  for (std::size_t depth = std::max<std::size_t>(first, 1) - 1; depth < end; ++depth)
    frames.push_back(routineWords(stack[depth]));
  if (end < stack.size()) frames.emplace_back("...");
  return fmt::format("{}", fmt::join(frames, " < "));
}

std::string doingWords(const SeenThread& seen) {
  switch (seen.activity) {
    case Activity::FileIo: return seen.file.empty() ? "in file I/O" : "in I/O on " + seen.file;
    case Activity::Asleep: return "asleep";
    case Activity::Blocked: return "blocked";
    case Activity::PoolAsleep:
    case Activity::PoolSpinning: return "waiting for its threads";
    case Activity::LockSpinning:
    case Activity::LockBlocked: return "waiting for a lock";
    case Activity::DeviceSpinning:
    case Activity::DeviceBlocked: return "waiting for its device";
    case Activity::Children: return "waiting for a child process";
    default: return "running";
  }
}

// It may go round a loop that calls several routines, so the innermost that lasts is named too.
std::string stayWords(const SeenThread& seen, Time sinceLastCall) {
  const auto stay = [&](std::size_t depth) { return seen.time - std::max(seen.since[depth], sinceLastCall); };
  if (seen.stack.empty()) return doingWords(seen);
  std::size_t depth = firstOwnFrame(seen.stack);
  while (depth + 1 < seen.stack.size() && 2 * stay(depth) < stay(seen.stack.size() - 1)) ++depth;
  return fmt::format("{}, for the last {} within {}, at {}", doingWords(seen), timeWords(stay(depth)),
                     routineWords({seen.stack[depth].module, seen.stack[depth].symbol}),
                     stackWords(seen.stack));
}

}  // namespace

std::string routineWords(const trace::Frame& frame) {
  if (frame.entry != 0) return fmt::format("code in {} at {:#x}", fileName(frame.module), frame.entry);
  if (frame.symbol.empty()) return frame.module.empty() ? "" : "code in " + fileName(frame.module);
  if (frame.module.empty() && frame.symbol.starts_with('(')) return frame.symbol;  // "(generated code)"
  const std::string name = bareName(frame.symbol);
  return frame.line > 0 ? fmt::format("{} ({})", name, placeWords(frame)) : name;
}

std::vector<std::string> sampledCaveats(const Results& report) {
  const SampledProfile& sampled = report.sampled;
  if (sampled.ranks.empty()) return {};
  ActivityTimes all;
  for (const SystemProfile& rank : sampled.ranks) all.add(rank.all);
  std::vector<std::string> lines{
      fmt::format("routines and threads are estimates, from a sample of each thread every {}",
                  timeWords(sampled.period))};
  const auto notable = [&](Time time) {
    return time > 2 * sampled.period && share(time, all.onCore()) >= 0.01;
  };
  if (notable(all[Activity::Unseen])) {
    lines.push_back(
        fmt::format("{} on a core is in no routine: those threads ended too soon, or neither "
                    "perf_event_open nor a timer's signal could sample them",
                    timeWords(all[Activity::Unseen])));
  }
  if (notable(sampled.withoutCallers)) {
    lines.push_back(
        fmt::format("{} of the routines' time lacks its outer callers: a sample holds 31 KiB of the "
                    "stack, and needs the code's unwinding tables",
                    timeWords(sampled.withoutCallers)));
  }
  if (sampled.ranks.size() < report.ranks.size())
    lines.push_back(fmt::format("only {} have samples", countWords(sampled.ranks.size(), "rank")));
  return lines;
}

const HybridEfficiency* notableHybridEfficiency(const Results& report) {
  const auto& hybrid = report.sampled.efficiency;
  const bool threaded =
      std::ranges::any_of(report.sampled.ranks, [](const SystemProfile& rank) { return rank.threads > 1; });
  return hybrid && (threaded || hybrid->threadsParallel < 1 - kNotableLoss) ? &*hybrid : nullptr;
}

std::string lastSeenWords(const Unfinished& thread) {
  if (thread.seen.since.empty() || thread.inMpi()) return "";
  std::string words = "; " + stayWords(thread.seen, thread.since);
  if (thread.worker.time != 0)
    words += "; another of its threads is " + stayWords(thread.worker, thread.since);
  return words;
}

std::string lastSeenRoutine(const Unfinished& thread) {
  if (thread.seen.since.empty() || thread.inMpi()) return "";
  return doingWords(thread.seen) + thread.seen.stack[firstOwnFrame(thread.seen.stack)].symbol;
}

std::string crashWords(const Unfinished& thread) {
  const auto name = [&]() -> std::string {
    switch (thread.signal) {
      case SIGSEGV: return thread.seen.outOfStack ? " (SIGSEGV, out of stack)" : " (SIGSEGV, a bad address)";
      case SIGBUS: return " (SIGBUS)";
      case SIGFPE: return " (SIGFPE, an arithmetic fault)";
      case SIGILL: return " (SIGILL, an illegal instruction)";
      case SIGABRT: return " (SIGABRT, an abort)";
      default: return "";
    }
  };
  return fmt::format("crashed with signal {}{}{}{}{}", thread.signal, name(),
                     thread.seen.name.empty() ? "" : " in a second thread",
                     thread.seen.stack.empty() ? "" : " at ", stackWords(thread.seen.stack));
}

}  // namespace mpitap::report

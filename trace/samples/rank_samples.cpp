#include "trace/samples/rank_samples.h"

#include <algorithm>
#include <array>

#include "trace/open/sources.h"
#include "trace/samples/raw_stacks.h"

namespace mpitap::trace {
namespace {

template <class Record>
void tell(const std::function<void(const Record&)>& visit, const Record& record) {
  if (visit) visit(record);
}

const char* nameOfUndefinedThread(std::uint32_t id) {
  return id == journal::kShortLivedThreads ? "short-lived threads" : "";
}

// Samples that were thinned go on.
bool mayBeLast(const journal::SampleRecord& record) {
  const auto* const note = std::get_if<journal::Note>(&record);
  return note != nullptr ? note->kind != journal::NoteKind::Full
                         : std::holds_alternative<journal::SamplesEnd>(record);
}

}  // namespace

const char* nameOf(ThreadState state) {
  constexpr std::array<const char*, journal::kThreadStates> kNames{
      "running", "no_core", "page_faults", "system_calls", "io", "asleep", "blocked", "unseen"};
  return kNames[static_cast<std::size_t>(state)];
}

void RankSamples::read(const Visitor& visitor) {
  if (code_.periods[rank_] == 0) return;
  SamplesFile file(job_, rank_, *code_.raw_, false);
  const TickConverter clock(job_.sources().clocks[job_.sources().ranks[rank_]->clock].map);
  const auto stackOf = [&](std::uint32_t id) { return code_.resolved_[file.rawStackOf(id)]; };
  const auto threadOf = [&](std::uint64_t index) {
    const auto id = static_cast<std::uint32_t>(index);
    if (!threads.contains(id)) threads[id] = {nameOfUndefinedThread(id)};
    return id;
  };
  std::map<std::uint32_t, Time> latest;  // by thread
  const auto readBatch = [&](const journal::SampleBatch& batch) {
    while (stackIds.size() < file.stackCount()) stackIds.push_back(stackOf(stackIds.size()));
    for (const journal::Sample& sample : batch.samples) {
      const auto state = sample.threadAndState & ((1U << journal::Sample::kStateBits) - 1);
      if (state >= journal::kThreadStates) continue;
      const std::uint32_t thread = threadOf(sample.threadAndState >> journal::Sample::kStateBits);
      Time& time = latest[thread];
      time = std::max(time, clock.at(batch.ticks) - sample.age * journal::Sample::kAgeUnitNs);
      const auto path = files_.find(sample.file);
      tell(visitor.sample,
           {time, std::min(sample.count * file.period(), kLatestTime), thread, stackOf(sample.stack),
            static_cast<ThreadState>(state), path == files_.end() ? std::string_view() : path->second});
    }
  };
  std::optional<std::uint32_t> outOfStack;  // a thread
  while (const auto record = file.next()) {
    if (const auto* const batch = std::get_if<journal::SampleBatch>(&*record)) {
      readBatch(*batch);
    } else if (const auto* const thread = std::get_if<journal::SampledThread>(&*record)) {
      threads[thread->index] = {thread->name, thread->tid, thread->startedMpi};
    } else if (const auto* const used = std::get_if<journal::UsedFile>(&*record)) {
      files_.try_emplace(used->id, used->path);
    } else if (const auto* const usage = std::get_if<journal::Usage>(&*record)) {
      tell(visitor.usage,
           {clock.at(usage->ticks), usage->threads, usage->cores, usage->memoryKib << 10,
            usage->peakMemoryKib << 10, usage->pageFaults, toTime(1e3 * static_cast<double>(usage->cpuUs))});
    } else if (const auto* const fault = std::get_if<journal::Fault>(&*record)) {
      tell(visitor.fault,
           {clock.at(fault->ticks), fault->signal != 0 ? threadOf(fault->thread) : 0, fault->signal,
            stackOf(fault->stack), std::exchange(outOfStack, {}) == fault->thread});
    } else if (const auto* const overflow = std::get_if<journal::OutOfStack>(&*record)) {
      outOfStack = overflow->thread;
    } else if (mayBeLast(*record)) {
      mayEndEarly = true;
    }
  }
}

}  // namespace mpitap::trace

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

// Puts a rank's counts in the order of the job's counters.
class CountReader {
 public:
  explicit CountReader(const std::vector<std::string>& ofJob)
      : ofJob_(ofJob), places_(ofJob.size(), SIZE_MAX), counts_(ofJob.size()) {}

  void name(const std::vector<std::string>& ofRank) {
    for (std::size_t counter = 0; counter < ofJob_.size(); ++counter)
      places_[counter] = std::ranges::find(ofRank, ofJob_[counter]) - ofRank.begin();
  }

  std::span<const std::int64_t> of(const journal::SampleBatch& batch, std::size_t sample) {
    if (sample >= batch.counts.size() || batch.counts[sample].empty()) return {};
    const journal::SampleCounts& own = batch.counts[sample];
    std::ranges::transform(places_, counts_.begin(), [&](std::size_t place) {
      return place < own.size() ? std::max(own[place], journal::kNotCounted) : journal::kNotCounted;
    });
    return counts_;
  }

 private:
  const std::vector<std::string>& ofJob_;
  std::vector<std::size_t> places_;
  std::vector<std::int64_t> counts_;
};

std::string_view pathIn(const std::map<std::uint32_t, std::string>& files, std::uint32_t id) {
  const auto found = files.find(id);
  return found == files.end() ? std::string_view() : found->second;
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
  CountReader counts(code_.counters);
  const auto readBatch = [&](const journal::SampleBatch& batch) {
    while (stackIds.size() < file.stackCount()) stackIds.push_back(stackOf(stackIds.size()));
    for (std::size_t index = 0; index < batch.samples.size(); ++index) {
      const journal::Sample& sample = batch.samples[index];
      const auto state = sample.threadAndState & ((1U << journal::Sample::kStateBits) - 1);
      if (state >= journal::kThreadStates) continue;
      const std::uint32_t thread = threadOf(sample.threadAndState >> journal::Sample::kStateBits);
      Time& time = latest[thread];
      time = std::max(time, clock.at(batch.ticks) - sample.age * journal::Sample::kAgeUnitNs);
      tell(visitor.sample,
           {time, std::min(sample.count * file.period(), kLatestTime), thread, stackOf(sample.stack),
            static_cast<ThreadState>(state), pathIn(files_, sample.file), counts.of(batch, index)});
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
    } else if (const auto* const counters = std::get_if<journal::Counters>(&*record)) {
      counts.name(counters->names);
    } else if (mayBeLast(*record)) {
      mayEndEarly = true;
    }
  }
}

}  // namespace mpitap::trace

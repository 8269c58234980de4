#include "recorder/sampling/thread_counts.h"

#include <algorithm>
#include <cmath>

#include "collectors/sampling/thread_status.h"
#include "recorder/counter_choice.h"

namespace mpitap::recorder {
namespace {

// A thread that hardly runs has many readings and no sample.
constexpr std::size_t kMostReadings = 1024;

bool isOffCore(ThreadState state) {
  return state == ThreadState::NoCore || state == ThreadState::Asleep || state == ThreadState::Blocked;
}

}  // namespace

ThreadCounts::ThreadCounts(Watch& watch, int tid, bool withProgram)
    : log_(watch.log), unread_(watch.counters.ofThread.size(), journal::kNotCounted) {
  const auto& [ofThread, ofProgram] = watch.counters;
  unread_.resize(ofThread.size() + ofProgram.size(), withProgram ? journal::kNotCounted : 0);
  open(ofThread, 0, tid);
  if (withProgram) open(ofProgram, ofThread.size(), collectors::kCallingThread);
  read();
}

// The report tells of counts that are missing. A thread may also have ended by now, which is no fault.
void ThreadCounts::open(const std::vector<std::string>& names, std::size_t firstPlace, int tid) {
  if (names.empty()) return;
  std::vector<std::string> complaints;
  Source source{std::make_unique<collectors::CounterSet>(names, complaints, tid)};
  for (const std::string& name : source.set->names())
    source.places.push_back(firstPlace + (std::ranges::find(names, name) - names.begin()));
  sources_.push_back(std::move(source));
}

void ThreadCounts::read(Source& source, journal::SampleCounts& values) {
  const collectors::CounterSet::Troubles known = source.set->troubles();
  const std::span<const std::int64_t> own = source.set->read();
  const collectors::CounterSet::Troubles now = source.set->troubles();
  for (std::size_t index = 0; index < own.size(); ++index) {
    if (((now.stopped | now.fallen) >> index & 1U) == 0) values[source.places[index]] = own[index];
  }
  if (now.stopped != known.stopped) log_.remark(wordsForStopped(source.set->namesOf(now.stopped)));
  for (const std::string& name : source.set->namesOf(now.fallen & ~known.fallen)) {
    log_.addAfterBatch(journal::NotACount{name});
    log_.remark(wordsForFallen(name));
  }
}

void ThreadCounts::read() {
  Reading reading{0, unread_};
  for (Source& source : sources_) read(source, reading.values);
  reading.time = collectors::monotonicTime();
  if (readings_.size() == kMostReadings) readings_.erase(readings_.begin() + 1);
  readings_.push_back(std::move(reading));
}

// The readings come a moment after the snapshots, so the values at a sample lie between two of them.
journal::SampleCounts ThreadCounts::takeFor(const Sighting& seen) {
  if (isOffCore(seen.state) || seen.time < readings_.front().time) return {};
  journal::SampleCounts counts = readings_.front().values;
  while (readings_.size() > 1 && readings_[1].time <= seen.time) readings_.pop_front();
  Reading& reached = readings_.front();
  const Reading& next = readings_[readings_.size() > 1 ? 1 : 0];
  const double part = next.time > reached.time ? static_cast<double>(seen.time - reached.time) /
                                                     static_cast<double>(next.time - reached.time)
                                               : 0;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    std::int64_t& value = reached.values[index];
    if (std::min({counts[index], value, next.values[index]}) < 0) {
      counts[index] = journal::kNotCounted;
      continue;
    }
    value += std::llround(part * static_cast<double>(next.values[index] - value));
    value = std::max(value, counts[index]);
    counts[index] = value - counts[index];
  }
  if (part > 0) reached.time = seen.time;
  return counts;
}

}  // namespace mpitap::recorder

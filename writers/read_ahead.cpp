#include "writers/read_ahead.h"

#include <utility>

#include "journal/format.h"

namespace mpitap::writers {
namespace {

constexpr std::size_t kBatchSize = 1 << 15;  // makes the start of a thread for each a small cost

}  // namespace

ReadAhead::ReadAhead(trace::JobStream& stream) : stream_(stream) { startReading(); }

std::span<const trace::Event> ReadAhead::next() {
  reading_.get();
  std::swap(current_, coming_);
  if (!current_.events.empty()) startReading();
  return current_.events;
}

void ReadAhead::startReading() {
  reading_ = std::async(std::launch::async, [this] { read(coming_); });
}

void ReadAhead::read(Batch& batch) {
  // On this thread's stack, so that the other core does not share their cache line.
  auto [events, counters] = std::move(batch);
  events.clear();
  counters.clear();
  counters.reserve(kBatchSize * journal::kMaxCounters);  // events point into it
  while (events.size() < kBatchSize) {
    const trace::Event* const event = stream_.next();
    if (event == nullptr) break;
    trace::Event& copy = events.emplace_back(*event);
    if (event->counters.empty()) continue;
    counters.insert(counters.end(), event->counters.begin(), event->counters.end());
    copy.counters = std::span(counters).last(event->counters.size());
  }
  batch = {std::move(events), std::move(counters)};
}

}  // namespace mpitap::writers

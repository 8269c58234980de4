#include "trace/sources.h"

#include "trace/thread_cursor.h"

namespace mpitap::trace {
namespace {

// Reads as little of the journal's end as holds a record with a time.
journal::Ticks lastTicksOf(const journal::ThreadSnapshot& thread) {
  const std::uint64_t size = thread.eventsSize.value_or(0);
  for (std::uint64_t length = 2 * journal::kBlockSize;; length *= 8) {
    const std::uint64_t offset = size > length ? size - length : 0;
    ThreadCursor cursor(thread, 0, kUndefined, offset);
    const auto ignore = [](const ThreadCursor&, const auto&) {};
    while (cursor.step(ignore)) {
    }
    if (cursor.now() != 0 || offset == 0) return cursor.now();
  }
}

}  // namespace

const Recount& Job::Sources::recountOf(const Job& job) const {
  std::call_once(recounted_, [&] { recount_ = recount(job); });
  return recount_;
}

Time Job::Sources::end() const {
  std::call_once(endFound_, [this] {
    for (const Clock& clock : clocks) lastTicks_.push_back(clock.anchors.first.ticks);
    for (const auto& rank : ranks) {
      if (!rank) continue;
      journal::Ticks& last = lastTicks_[rank->clock];
      for (const auto& thread : rank->threads) last = std::max(last, lastTicksOf(thread));
    }
  });
  Time end = 0;
  for (std::size_t i = 0; i < clocks.size(); ++i)
    end = std::max(end, TickConverter(clocks[i].map).at(lastTicks_[i]));
  return end;
}

}  // namespace mpitap::trace

#include "trace/open/sources.h"

#include <algorithm>

#include "journal/read/event_reader.h"
#include "support/outside_job/mail.h"

namespace mpitap::trace {
namespace {

// Reads as little of the journal's end as holds a record with a time.
journal::Ticks lastTicksOf(const journal::ThreadSnapshot& thread) {
  std::size_t file = thread.lastFile();
  for (std::uint64_t length = 2 * journal::kBlockSize;; length *= 8) {
    const std::uint64_t offset = thread.sizeOf(file) - std::min(thread.sizeOf(file), length);
    journal::EventReader reader(thread, kUndefined, {.offset = offset, .file = file});
    journal::Ticks entered = 0;
    journal::Ticks last = 0;
    const auto see = [&]<class Record>(const Record& record) {
      if constexpr (requires { record.time; }) last = std::max(last, entered = record.time);
      if constexpr (std::is_same_v<Record, journal::CountedFold>)
        last = std::max(last, std::min(last + record.inMpi, entered + record.span));
    };
    while (reader.next(see)) continue;
    if (last != 0 || (offset == 0 && file == 0)) return last;
    if (offset == 0) --file;
  }
}

}  // namespace

void findLastTicks(Job::Sources& sources, support::WorkerGroup& processes) {
  std::vector<journal::Ticks> own;
  own.reserve(sources.clocks.size());
  for (const Clock& clock : sources.clocks) own.push_back(clock.anchors.first.ticks);
  for (const auto& rank : sources.ranks) {
    for (std::size_t thread = 0; rank && thread < rank->threads.size(); ++thread)
      own[rank->clock] = std::max(
          {own[rank->clock], lastTicksOf(rank->threads[thread]), rank->live[thread].position.latest});
  }
  sources.lastTicks = own;
  for (const std::vector<journal::Ticks>& part : support::allGather(processes, own))
    std::ranges::transform(part, sources.lastTicks, sources.lastTicks.begin(), std::ranges::max);
}

const Recount& Job::Sources::recountOf(const Job& job) const {
  std::call_once(recounted_, [&] { recount_ = recount(job); });
  return recount_;
}

Time Job::Sources::lastCounted(Rank rank) const {
  Time last = 0;
  for (const journal::LiveSnapshot& live : ranks[rank]->live) {
    if (live.position.latest != 0)
      last = std::max(last, TickConverter(clocks[ranks[rank]->clock].map).at(live.position.latest));
  }
  return last;
}

Time Job::Sources::end() const {
  Time end = 0;
  for (std::size_t i = 0; i < lastTicks.size(); ++i)
    end = std::max(end, TickConverter(clocks[i].map).at(lastTicks[i]));
  return end;
}

}  // namespace mpitap::trace

#include "trace/read/pause_lookahead.h"

#include "trace/events.h"

namespace mpitap::trace {

PauseAhead lookPastPause(journal::EventReader reader) {
  constexpr std::size_t kMostCounts = 1 << 16;
  PauseAhead ahead;
  bool resumed = false;  // in version 1, the counts follow the mark that resumes
  bool over = false;
  bool hasUnended = false;  // it needs the counts as they are where it stands
  const auto stop = [&] { over = true; };
  const Visitor look{[&](const journal::Skipped& skipped) {
                       if (!hasUnended) ahead.skipped.push_back(skipped);
                     },
                     [&](const journal::Unended&) { hasUnended = true; },
                     [&](const journal::RecordingState& mark) { resumed |= mark.recording == Recording::On; },
                     [&](const journal::Enter&) { over = resumed; },
                     [&](const journal::Post& post) { over = !post.unrecorded; },
                     [&](const journal::Send&) { stop(); },
                     [&](const journal::Collective&) { stop(); },
                     [&](const journal::WindowSync&) { stop(); },
                     [&](const journal::FileAccess&) { stop(); },
                     [&](const journal::Gap&) { stop(); },
                     [](const auto&) {}};
  while (!over && ahead.skipped.size() < kMostCounts) {
    if (reader.next(look)) continue;
    ahead.endless = !resumed;
    break;
  }
  return ahead;
}

}  // namespace mpitap::trace

// Sums the bytes that one worker's ranks move: by call site, peer, size and file.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <bit>
#include <vector>

#include "analysis/profile/profile.h"
#include "analysis/scope.h"
#include "trace/match/outcomes.h"
#include "trace/tables.h"

namespace mpitap::analysis {

class TrafficProfiler {
 public:
  static constexpr std::uint32_t kNoFile = ~0U;

  TrafficProfiler(const Scope& scope, std::size_t ranks);

  void beginRank(std::size_t index, Rank rank);
  // Sets the part of the rank's time that counts.
  void narrowTo(Span span);
  void endRank();

  // Sets `file` if the entry makes its call one about a file.
  [[gnu::always_inline]] void add(const trace::RankTables& tables, const trace::Call& call,
                                  trace::Entry entry, std::uint32_t& file) {
    if (entry.kind() == trace::Entry::kSendStarts) {
      addSend(tables.sends[entry.row()]);
    } else if (entry.kind() == trace::Entry::kReceiveEnds) {
      const trace::MessageEnd& receive = tables.receives[entry.row()];
      // A matched probe only reserves the message: the bytes belong to the call that takes it.
      const bool posted = receive.request && scope_.sites.ofPath(receive.site).role == model::Role::Other;
      if (!window_.holds(call.leave)) return;
      bytes_[posted ? receive.site : call.site] += receive.bytes;
      messages_[call.site].add({1, receive.bytes});
    } else if (entry.kind() == trace::Entry::kSendEnds) {
      if (window_.holds(call.leave)) messages_[call.site].add({1, tables.sends[entry.row()].bytes});
    } else if (entry.kind() != trace::Entry::kReceiveStarts) {
      addOther(tables, call, entry, file);
    }
  }

  // For a receive that add() has counted with the size of its buffer.
  void correct(const trace::ShortReceive& receive) {
    if (scope_.includes(receive.rank) && scope_.window.holds(receive.received))
      bytes_[receive.site] -= std::min(bytes_[receive.site], receive.recordedBytes - receive.bytes);
  }

  void addFileTime(std::uint32_t file, Span span) { files_[file].time += window_.overlap(span); }

  // Unsorted: sites are by their id, and files by the job's.
  void addTo(Profile& profile) const;

 private:
  [[gnu::always_inline]] void addSend(const trace::MessageEnd& send) {
    if (!counted_.holds(send.started) || send.state == trace::State::Cancelled) return;
    if (send.peer >= 0) {
      if (sent_[send.peer].count == 0) peers_.push_back(send.peer);
      sent_[send.peer].add({1, send.bytes});
    }
    if (window_.length() == 0) return;
    bytes_[send.site] += send.bytes;
    sizes_[std::bit_width(send.bytes)].add({1, send.bytes});
  }

  void addOther(const trace::RankTables& tables, const trace::Call& call, trace::Entry entry,
                std::uint32_t& file);

  const Scope& scope_;
  std::vector<std::uint64_t> bytes_;  // by the trace's site
  std::vector<Traffic> messages_;     // likewise; see SiteProfile
  std::vector<std::uint64_t> fileAccesses_;
  decltype(Profile::sizes) sizes_;
  std::vector<FileProfile> files_;
  std::vector<std::pair<Rank, absl::flat_hash_map<Rank, Traffic>>> pairs_;  // by the rank's index
  // Of the rank being added, in this slice.
  std::size_t index_ = 0;
  Span counted_;
  Span window_;                // the same, but empty if the rank was not asked about
  std::vector<Traffic> sent_;  // by peer
  std::vector<Rank> peers_;
};

}  // namespace mpitap::analysis

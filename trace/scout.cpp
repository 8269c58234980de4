#include "trace/scout.h"

#include <algorithm>
#include <limits>
#include <vector>

namespace mpitap::trace {
namespace {

constexpr std::uint64_t kEndless = std::numeric_limits<std::uint64_t>::max();

}  // namespace

class Scout::Walk {
 public:
  Walk(Scout& scout, OperationId wanted, const Tell& tell)
      : scout_(scout),
        tell_(tell),
        wanted_(wanted),
        shortest_(scout.window_ / 2),
        room_(scout.fates_.size()) {}

  bool wantsMore() { return ++position_ < stop_; }

  void operator()(const ThreadCursor&, const journal::Post& post) { begin(post.id); }
  void operator()(const ThreadCursor&, const journal::Send& send) {
    if (send.request) begin(send.id);
  }
  void operator()(const ThreadCursor&, const journal::Received& ending) { end(ending.id, Fate::of(ending)); }
  void operator()(const ThreadCursor&, const journal::Finished& ending) { end(ending.id, Fate::of(ending)); }
  void operator()(const ThreadCursor&, const auto&) {}

  void rememberEndless() {
    open_.forEach([this](OperationId id, std::uint64_t) { keep(id, {Fate{}, kEndless}); });
  }

 private:
  void begin(OperationId id) {
    open_.add(id) = position_;
    scout_.peakOpen_ = std::max(scout_.peakOpen_, open_.size());
  }

  void end(OperationId id, const Fate& fate) {
    if (const std::uint64_t* const start = open_.find(id)) {
      const std::uint64_t life = position_ - *start;
      open_.erase(id);
      if (life > shortest_) remember(id, {fate, life});
      return;
    }
    tell_(id, fate);
    // Going as far again serves the requests that began just after this one.
    if (id == wanted_ && stop_ == kEndless) stop_ = 2 * position_;
  }

  // An earlier walk may have been here.
  void keep(OperationId id, const Remembered& remembered) {
    if (scout_.fates_.find(id) == nullptr) scout_.fates_.add(id) = remembered;
  }

  void remember(OperationId id, const Remembered& remembered) {
    keep(id, remembered);
    if (scout_.fates_.size() >
        std::max(room_ + scout_.window_, 4 * std::max(scout_.peakOpen_, scout_.window_)))
      forgetShorterHalf();
  }

  void forgetShorterHalf() {
    auto& fates = scout_.fates_;
    std::vector<std::pair<std::uint64_t, OperationId>> lives;
    lives.reserve(fates.size());
    fates.forEach([&](OperationId id, const Remembered& known) { lives.emplace_back(known.life, id); });
    const auto median = lives.begin() + static_cast<std::ptrdiff_t>(lives.size() / 2);
    std::nth_element(lives.begin(), median, lives.end());
    shortest_ = std::min(median->first, kEndless - 1);
    for (const auto& [life, id] : lives) {
      if (life <= shortest_) fates.erase(id);
    }
    room_ = fates.size() + fates.size() / 2;
  }

  Scout& scout_;
  const Tell& tell_;
  OperationId wanted_;
  OperationTable<std::uint64_t> open_;  // where each began
  std::uint64_t position_ = 0;
  std::uint64_t stop_ = kEndless;
  std::uint64_t shortest_;  // of the lives worth remembering
  std::size_t room_;        // for fates that cannot be forgotten
};

bool Scout::search(RankCursor cursor, OperationId wanted, const Tell& tell) {
  Walk walk(*this, wanted, tell);
  if (cursor.run(walk)) return true;
  walk.rememberEndless();
  return false;
}

std::optional<Fate> Scout::recall(OperationId id) {
  const Remembered* const found = fates_.find(id);
  if (found == nullptr) return std::nullopt;
  const Fate fate = found->fate;
  fates_.erase(id);
  return fate;
}

}  // namespace mpitap::trace

#include "trace/read/lookahead.h"

#include <algorithm>
#include <limits>
#include <set>
#include <vector>

namespace mpitap::trace {
namespace {

constexpr std::uint64_t kShortLife = 256;  // records: a request that ends sooner is cheap to look for again
constexpr std::uint64_t kEndless = std::numeric_limits<std::uint64_t>::max();

}  // namespace

class RequestLookahead::Walk {
 public:
  Walk(RequestLookahead& lookahead, OperationId wanted, const Tell& tell)
      : lookahead_(lookahead),
        tell_(tell),
        wanted_(wanted),
        shortest_(kShortLife),
        room_(lookahead.known_.size()) {}

  // Threads take turns by the times of their calls, so that a request begins before it ends.
  // Returns whether it stopped before the journal's end.
  bool run(std::vector<Position>& threads) {
    const auto later = [](const Position& one, const Position& other) { return one.time > other.time; };
    std::ranges::make_heap(threads, later);
    while (!threads.empty()) {
      std::ranges::pop_heap(threads, later);
      const journal::Ticks limit = threads.size() > 1 ? threads.front().time : kEndless;
      bool more = true;
      nesting_ = threads.back().nesting;
      for (time_ = threads.back().time; more && time_ <= limit; more = threads.back().reader.next(*this)) {
        if (++position_ >= stop_) return true;
      }
      threads.back().time = time_;
      threads.back().nesting = nesting_;
      more ? void(std::ranges::push_heap(threads, later)) : threads.pop_back();
    }
    return false;
  }

  void operator()(const journal::Post& post) { begin(post.id); }
  void operator()(const journal::Unended& unended) {
    if (unended.kind != journal::Unended::Receive || unended.id >= journal::kSynchronisation ||
        open_.find(unended.id) != nullptr)
      return;
    unended_.insert(unended.id);
    begin(unended.id);
  }
  void operator()(const journal::Send& send) {
    if (send.request) begin(send.id);
  }
  void operator()(const journal::Received& ending) { end(ending.id, Completion::of(ending)); }
  void operator()(const journal::Finished& ending) { end(ending.id, Completion::of(ending)); }
  void operator()(const journal::Enter& enter) {
    time_ = enter.time;
    nesting_.follow(enter);
  }
  void operator()(const auto& record) { nesting_.follow(record); }

  void rememberEndless() {
    open_.forEach([this](OperationId id, std::uint64_t) { keep(id, {Completion{}, kEndless}); });
  }

 private:
  void begin(OperationId id) {
    open_.add(id) = position_;
    lookahead_.peakOpen_ = std::max(lookahead_.peakOpen_, open_.size());
  }

  void end(OperationId id, const Completion& completion) {
    if (const std::uint64_t* const start = open_.find(id)) {
      if (unended_.erase(id) == 0 && !nesting_.inCall()) return;
      const std::uint64_t life = position_ - *start;
      open_.erase(id);
      if (life > shortest_) remember(id, {completion, life});
      return;
    }
    if (!tell_(id, completion, nesting_.inCall())) return;
    // Going as far again serves the requests that began just after this one.
    if (id == wanted_ && stop_ == kEndless) stop_ = 2 * position_;
  }

  // An earlier walk may have been here.
  void keep(OperationId id, const Remembered& remembered) {
    if (lookahead_.known_.find(id) == nullptr) lookahead_.known_.add(id) = remembered;
  }

  void remember(OperationId id, const Remembered& remembered) {
    keep(id, remembered);
    if (lookahead_.known_.size() >
        std::max(room_ + kShortLife, 4 * std::max(lookahead_.peakOpen_, kShortLife)))
      forgetShorterHalf();
  }

  void forgetShorterHalf() {
    auto& known = lookahead_.known_;
    std::vector<std::pair<std::uint64_t, OperationId>> lives;
    lives.reserve(known.size());
    known.forEach([&](OperationId id, const Remembered& one) { lives.emplace_back(one.life, id); });
    const auto median = lives.begin() + static_cast<std::ptrdiff_t>(lives.size() / 2);
    std::nth_element(lives.begin(), median, lives.end());
    shortest_ = std::min(median->first, kEndless - 1);
    for (const auto& [life, id] : lives) {
      if (life <= shortest_) known.erase(id);
    }
    room_ = known.size() + known.size() / 2;
  }

  RequestLookahead& lookahead_;
  const Tell& tell_;
  OperationId wanted_;
  OperationTable<std::uint64_t> open_;  // where each began
  std::set<OperationId> unended_;       // of those
  journal::Ticks time_ = 0;             // of the current thread's latest call
  Nesting nesting_;
  std::uint64_t position_ = 0;
  std::uint64_t stop_ = kEndless;
  std::uint64_t shortest_;  // of the lives worth remembering
  std::size_t room_;        // for known that cannot be forgotten
};

bool RequestLookahead::search(std::vector<Position> threads, OperationId wanted, const Tell& tell) {
  Walk walk(*this, wanted, tell);
  if (walk.run(threads)) return true;
  walk.rememberEndless();
  return false;
}

std::optional<Completion> RequestLookahead::recall(OperationId id) {
  const Remembered* const found = known_.find(id);
  if (found == nullptr) return std::nullopt;
  const Completion completion = found->completion;
  known_.erase(id);
  return completion;
}

}  // namespace mpitap::trace

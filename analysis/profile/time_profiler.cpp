#include "analysis/profile/time_profiler.h"

#include <algorithm>
#include <utility>

#include "analysis/timeline/rank_rows.h"
#include "trace/open/sources.h"

namespace mpitap::analysis {

using trace::Call;

TimeProfiler::TimeProfiler(const Scope& scope, PathStore& path, PageCollector* detail, Profile& sums,
                           PassTally& passes)
    : scope_(scope),
      path_(path),
      detail_(detail),
      sums_(sums),
      passes_(passes),
      tallies_(scope.job.sites.size()) {
  sums_.sites.resize(scope.sites.size());
  sums_.paths.resize(scope.sites.callPaths().size());
  sums_.functions.resize(scope.job.functions.size());
  addNewRegions();
}

RankProfile TimeProfiler::add(Rank rank, Time end) {
  const trace::Process& process = scope_.job.processes[rank];
  rank_ = rank;
  included_ = scope_.includes(rank);
  end_ = end;
  gate_.emplace(scope_, rank);
  visits_ = {};
  own_ = {};
  pathLength_ = pathInVisits_ = 0;
  for (const std::uint32_t counter : process.counters) own_.counters.push_back({counter});
  threads_.clear();
  for (const LocationId location : process.locations) {
    threads_.push_back(
        {location, location == scope_.mainThread(rank), path_.take(location), scope_.walkerOf(location)});
  }
  narrow();
  passes_.beginRank(rank);
  if (scope_.includes(rank) ||
      std::ranges::any_of(threads_, [](const Thread& thread) { return thread.onPath.begin != kForever; }))
    readRank();
  passes_.endRank(pathInVisits_ + (gate_->isOpen() ? pathLength_ : 0), visits_);
  return std::move(own_);
}

void TimeProfiler::narrow() {
  run_ = gate_->narrow(scope_.window.clip({scope_.starts[rank_].time, end_}));
  window_ = scope_.includes(rank_) ? gate_->narrow(scope_.window) : Span{};
  for (Thread& thread : threads_) thread.walker.counted = run_;
  if (gate_->isOpen()) visits_.spans.push_back(gate_->narrow({0, kForever}));
}

void TimeProfiler::readRank() {
  RankRows rows(scope_, rank_, true);
  const Time until = scope_.toRead.end == kForever ? kForever : scope_.window.end;
  // Past the window, it reads on to the call that ends the last region.
  while (threads_.front().walker.since() < until || threads_.front().walker.isInPass()) {
    const trace::RankTables* const tables = rows.next();
    if (tables == nullptr) break;
    addCalls(*tables);
  }
  endRank();
  addCounted(included_ ? rows.remainder().totals : std::vector<trace::Total>());
  addTallies();
  addRegions();
}

void TimeProfiler::spend(const Thread& thread, const Piece& piece, std::uint64_t calls) {
  tallies_[piece.path].time += window_.overlap(piece.span);
  if (detail_ != nullptr) detail_->addPiece(thread.location, piece, calls);
}

[[gnu::always_inline]] inline Time TimeProfiler::takePath(Thread& thread, Span span) {
  Time time = 0;
  while (thread.onPath.begin < span.end) {
    time += thread.onPath.overlap(span);
    if (thread.onPath.end > span.end) break;
    advancePath(thread);
  }
  return time;
}

void TimeProfiler::advancePath(Thread& thread) {
  if (detail_ != nullptr) detail_->addCriticalPath(thread.location, thread.onPath);
  pathLength_ += thread.onPath.length();
  thread.onPath = path_.take(thread.location);
}

[[gnu::noinline]] void TimeProfiler::addNewRegions() {
  for (const auto& [from, to] : std::span(regions_.keys()).subspan(sums_.regions.size()))
    sums_.regions.push_back(
        {.from = from, .to = to, .counters = std::vector<std::int64_t>(scope_.job.counters.size())});
  regionTallies_.resize(sums_.regions.size());
}

// Returns its region.
[[gnu::always_inline]] inline std::uint32_t TimeProfiler::addPass(Thread& thread, const Pass& pass,
                                                                  bool endsInWindow) {
  const std::uint32_t index = regions_.of(
      pass.from, pass.to, [this]() __attribute__((always_inline)) { addNewRegions(); });
  RegionTally& region = regionTallies_[index];
  region.passes += endsInWindow || (scope_.options.phase && pass.computing > 0) ? 1 : 0;
  region.time += pass.computing;
  if (thread.main) {
    passes_.add(index, pass);
    own_.between += pass.computing;
  }
  if (detail_ != nullptr) [[unlikely]]
    detail_->addPass(thread.location, pass, thread.passOnPath);
  if (thread.passOnPath != 0) region.onPath += std::exchange(thread.passOnPath, 0);
  return index;
}

struct TimeProfiler::Intervals {
  [[gnu::always_inline]] void computing(Span span) const {
    if (thread.onPath.begin < span.end)
      thread.passOnPath += profiler.takePath(thread, profiler.run_.clip(span));
  }
  void inCall(const Piece& piece) const {
    profiler.spend(thread, piece, 0);
    if (profiler.scope_.sites.role(piece.site) == model::Role::Poll)
      profiler.sums_.reductions.spinning += profiler.window_.overlap(piece.span);
  }
  void notRecorded(Span span) const {
    if (!thread.main) return;
    profiler.own_.between += profiler.run_.overlap(span);
    profiler.passes_.gaps.addOwnGap(span, profiler.run_.overlap(span));
  }
  void betweenPolls(const Piece& piece) const {
    profiler.sums_.reductions.betweenPolls += profiler.window_.overlap(piece.span);
  }
  void pass(const Pass& pass) const {
    const std::uint32_t region = profiler.addPass(thread, pass, profiler.window_.holds(pass.span.end));
    std::vector<std::int64_t>& counters = profiler.sums_.regions[region].counters;
    std::transform(thread.passCounters.begin(), thread.passCounters.end(), counters.begin(), counters.begin(),
                   std::plus());
    thread.passCounters.clear();
  }

  TimeProfiler& profiler;
  Thread& thread;
};

// For usual calls, which have no counters.
struct TimeProfiler::UsualIntervals : Intervals {
  [[gnu::always_inline]] void pass(const Pass& pass) const { profiler.addPass(thread, pass, window.inside); }
  [[gnu::always_inline]] void usualCall(const Call& call, CallSites::OfPath site, Time /*counted*/) const {
    if (window.inside) [[likely]] {
      ++tallies[call.site].calls;
      tallies[call.site].time += call.leave - call.enter;
    }
    if (detail != nullptr) [[unlikely]]
      detail->addPiece(thread.location, {{call.enter, call.leave}, site.id, call.site}, 1);
  }

  Stay window;
  Tally* tallies;
  PageCollector* detail;
};

void TimeProfiler::leave(Thread& thread, const trace::RankTables& tables, const Call& call) {
  const trace::Fold fold = tables.foldOf(call);
  const Time entered = thread.walker.entered();
  const Piece piece = thread.walker.leave(call, fold);
  spend(thread, piece, fold.calls);
  if (window_.holds(entered)) {
    tallies_[call.site].calls += fold.calls;
    if (call.has(Call::kFold)) sums_.reductions.foldedPolls += fold.calls;
  }
  if (call.has(Call::kCountersAtLeave))
    readCounters(thread, call.leave, tables.counters(call, Call::kCountersAtLeave), false);
  if (call.has(Call::kUnfinished) && detail_ != nullptr)
    detail_->addPiece(thread.location, {{piece.span.end, call.leave}, piece.site}, 1);
}

void TimeProfiler::mark(Thread& thread, const Call& call) {
  Intervals intervals{*this, thread};
  thread.walker.mark(call, intervals);
  if (call.has(Call::kRecording)) setRecording(thread, call.enter, !thread.walker.isPaused());
  if (!call.has(Call::kPhaseBegins | Call::kPhaseEnds)) return;
  if (!gate_->take(call)) return;
  takePath(thread, {call.enter, call.enter});
  const Time soFar = pathLength_ + thread.onPath.overlap({0, call.enter});
  pathInVisits_ += gate_->isOpen() ? -soFar : soFar;
  if (!gate_->isOpen()) visits_.spans.back().end = call.enter;
  narrow();
}

// Whatever the phase: a rank past its size limit no longer marks those.
void TimeProfiler::setRecording(Thread& thread, Time time, bool records) {
  const Span run = scope_.window.clip({scope_.starts[rank_].time, end_});
  if (const Span pause = run.clip({thread.pausedSince, time}); records && thread.main && pause.length() > 0) {
    own_.paused += pause.length();
    own_.lastPause = pause;
  }
  thread.pausedSince = records ? kForever : std::min(thread.pausedSince, time);
}

[[gnu::noinline]] void TimeProfiler::addRow(Thread& thread, const trace::RankTables& tables,
                                            const Call& call) {
  if (call.has(Call::kCountersAtEnter))
    readCounters(thread, call.enter, tables.counters(call, Call::kCountersAtEnter), call.depth == 0);
  Intervals intervals{*this, thread};
  call.has(Call::kBegins) ? thread.walker.enter(call, intervals) : mark(thread, call);
  if (call.has(Call::kEnds)) leave(thread, tables, call);
}

void TimeProfiler::addCalls(const trace::RankTables& tables) {
  const LocationId first = threads_.front().location;
  for (std::span<const Call> rows = tables.calls(); !rows.empty(); rows = rows.subspan(1)) {
    if (Thread& thread = threads_[rows.front().location - first]; thread.passCounters.empty()) {
      const UsualIntervals intervals{
          {*this, thread}, {window_, thread.walker.since()}, tallies_.data(), detail_};
      rows = thread.walker.takeUsual(rows, thread.location, intervals.window.until, intervals);
      if (rows.empty()) return;
    }
    addRow(threads_[rows.front().location - first], tables, rows.front());
  }
}

// Since its last reading, the thread has either computed or been in MPI.
void TimeProfiler::readCounters(Thread& thread, Time time, std::span<const std::int64_t> values,
                                bool computed) {
  const std::size_t known = std::min({thread.counters.size(), values.size(), own_.counters.size()});
  for (std::size_t index = 0; index < known && window_.holds(time); ++index) {
    const std::int64_t change = values[index] - thread.counters[index];
    CounterSum& sum = own_.counters[index];
    (computed ? sum.computing : sum.inMpi) += change;
    if (!computed) continue;
    thread.passCounters.resize(scope_.job.counters.size());
    thread.passCounters[sum.counter] += change;
  }
  thread.counters.assign(values.begin(), values.end());
}

void TimeProfiler::addTotal(const trace::Total& total) {
  tallies_[total.site].calls += total.calls;
  tallies_[total.site].time += total.time;
  sums_.sites[scope_.sites.of(total.site)].bytes += total.bytes;
  sums_.paths[scope_.sites.callPathOf(total.site)].bytes += total.bytes;
  sums_.reductions.unrecorded.at(static_cast<std::size_t>(total.reason)) += total.calls;
}

void TimeProfiler::addCounted(const std::vector<trace::Total>& totals) {
  const Time start = scope_.starts[rank_].time;
  const GapTally::Split split = passes_.gaps.endRank(rank_, {start, std::max(start, totalsEnd_)}, totals);
  Time all = 0;
  for (const trace::Total& total : totals) {
    if (scope_.filtersTime()) {
      if (split.byTotals && passes_.gaps.liesInOwnGaps(rank_, total)) addTotal(total);
      continue;
    }
    addTotal(total);
    if (total.location == scope_.mainThread(rank_) && total.reason != journal::Unrecorded::Early &&
        !scope_.sites[scope_.sites.of(total.site)].outsideRun())
      all += total.time;
  }
  if (!included_) return;
  own_.unknown = split.unknown;
  own_.counted = std::min(std::max(all, split.inMpi), own_.between - own_.unknown);
  own_.hidden = own_.counted - split.inMpi;
}

void TimeProfiler::endRank() {
  for (Thread& thread : threads_) {
    Intervals intervals{*this, thread};
    if (thread.main) {
      totalsEnd_ = end_;
      if (scope_.job.processes[rank_].ending == trace::Ending::Unfinished)
        totalsEnd_ = std::min(end_, std::max(thread.walker.since(), scope_.job.sources().lastCounted(rank_)));
      // The totals are of the whole gap, whatever the time filter.
      if (thread.walker.isPaused()) thread.walker.end(totalsEnd_, intervals);
    }
    thread.walker.end(std::max(thread.walker.loopEnd(), thread.main ? scope_.window.clamp(end_) : 0),
                      intervals);
    setRecording(thread, end_, true);
    while (thread.onPath.begin != kForever) advancePath(thread);
  }
}

void TimeProfiler::addRegions() {
  for (std::uint32_t index = 0; index < sums_.regions.size(); ++index) {
    ComputeRegion& region = sums_.regions[index];
    RegionTally tally = std::exchange(regionTallies_[index], {});
    if (!included_) tally = {.onPath = tally.onPath};
    const double onPath = std::min(share(tally.onPath, tally.time), 1.0);
    region.mainPasses.addRank(rank_,
                              static_cast<Time>(passes_.endRegion(index, {region.from, region.to}, onPath)));
    own_.onPath += tally.onPath;
    region.passes += tally.passes;
    region.time.addRank(rank_, tally.time);
    region.onPath.addRank(rank_, tally.onPath);
  }
}

// Moves the rank's tallies into the sums by call path, site and function.
void TimeProfiler::addTallies() {
  for (trace::SiteId id = 0; id < tallies_.size(); ++id) {
    if (tallies_[id].calls == 0 && tallies_[id].time == 0) continue;
    const Tally tally = std::exchange(tallies_[id], {});
    own_.calls += tally.calls;
    PathProfile& path = sums_.paths[scope_.sites.callPathOf(id)];
    path.calls += tally.calls;
    path.time += tally.time;
    SiteProfile& site = sums_.sites[scope_.sites.of(id)];
    site.calls += tally.calls;
    site.time.add(tally.time);
    sums_.functions[scope_.job.sites[id].function].add(tally.time);
  }
  for (CallSiteId site = 0; site < sums_.sites.size(); ++site) {
    RankSum& time = sums_.sites[site].time;
    if (time.added() > 0) passes_.addSite(site, time.added());
    time.endRank(rank_);
  }
  for (RankSum& function : sums_.functions) function.endRank(rank_);
}

}  // namespace mpitap::analysis

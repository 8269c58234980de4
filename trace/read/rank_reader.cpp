#include "trace/read/rank_reader.h"

#include <algorithm>
#include <functional>

#include "journal/read/time_index.h"
#include "support/outside_job/words.h"
#include "trace/read/pause_lookahead.h"

namespace mpitap::trace {
namespace {

constexpr std::size_t kDeepestPhase = 4096;
constexpr journal::Ticks kNoTicks = ~journal::Ticks{0};

template <class Record, class... Kinds>
constexpr bool kIsAny = (std::is_same_v<Record, Kinds> || ...);

RankTables tablesOf(Rank rank) {
  RankTables tables;
  tables.rank = rank;
  return tables;
}

std::optional<journal::ResumePoint> resumePoint(const Job& job, Rank rank, Time from) {
  const RankSource& source = *job.sources().ranks[rank];
  const TickMap& clock = job.sources().clocks[source.clock].map;
  const double ticks = (static_cast<double>(from) - clock.offset) / clock.scale;
  if (from <= 0 || ticks < 1 || source.threads.size() != 1) return std::nullopt;
  if (source.resumeFrom != from) {
    const journal::TimeIndex index(job.journalFolderOf(rank), rank, source.threads.front());
    source.resumePoint =
        index.resumeFor(clock.base + static_cast<journal::Ticks>(std::min(ticks, 0x1p62)) - 1);
    source.resumeFrom = from;
  }
  return source.resumePoint;
}

}  // namespace

// Hands each record to whoever places it.
template <bool WithOperations>
struct RankReader::Sink {
  RankReader& reader;
  ThreadState& thread;

  template <class Record>
  [[gnu::always_inline]] void operator()(const Record& record) const {
    using namespace journal;  // NOLINT(*-using-namespace): all of them are named here
    if constexpr (kIsAny<Record, journal::Enter, journal::Leave, journal::PhaseMark,
                         journal::RecordingState>) {
      if (reader.isItsTurn(thread, record.time, record)) [[likely]]
        reader.take(thread, record);
    } else if constexpr (kIsAny<Record, CountedFold>) {
      for (std::size_t i = 0; i < std::min(record.sums.size(), thread.counters.size()); ++i)
        __builtin_add_overflow(thread.counters[i], record.sums[i], &thread.counters[i]);
      const journal::Fold& fold = record;
      const Ticks end =
          std::min(thread.now + fold.inMpi, std::max(thread.loopEnd, thread.entered + fold.span));
      if (reader.isItsTurn(thread, end, fold)) reader.take(thread, fold);
    } else if constexpr (kIsAny<Record, Gap, CounterValues>) {
      reader.take(thread, record);
    } else if constexpr (kIsAny<Record, UnknownRecord>) {
      ++reader.unknownRecords_;
    } else if constexpr (kIsAny<Record, NextOperation>) {
      return;
    } else if constexpr (WithOperations) {
      takeOperation(record);
    } else if constexpr (kIsAny<Record, journal::Received, journal::Finished>) {
      thread.call.flags |= Call::kCompletes;
    }
  }

  void takeOperation(const journal::Skipped& skipped) const {
    if (reader.countsTakenEarly_ == 0) return reader.operations_.take(skipped);
    --reader.countsTakenEarly_;
  }

  void takeOperation(const journal::Unended& unended) const {
    reader.operations_.take(unended, thread.location);
  }
  void takeOperation(const journal::LateObject& object) const { reader.operations_.take(object); }

  template <class Record>
  [[gnu::always_inline]] void takeOperation(const Record& record) const {
    bool wanted = thread.inCall();
    if constexpr (kIsAny<Record, journal::Post>) wanted |= record.unrecorded;
    if constexpr (kIsAny<Record, journal::Received, journal::Finished>)
      wanted = wanted || reader.operations_.counted().isOpen(record.id);
    if (wanted) [[likely]]
      reader.operations_.take(thread.call, record);
  }
};

// The same for a thread that has its rank to itself, has no counters and is in no call. What changes with
// each call is kept here, where the compiler can hold it in registers.
template <bool WithOperations>
struct RankReader::UsualSink {
  RankReader& reader;
  OpenCall& call;
  Call* next;
  const Call* const last;
  Time now;
  journal::Ticks ticks;
  const TickConverter clock = reader.clock_;
  const Time until = reader.until_;
  bool inCall = false;

  [[gnu::always_inline]] bool wantsMore() const { return next != last && now < until; }

  [[gnu::always_inline]] void operator()(const journal::Enter& enter) {
    call.entered = now = std::max(now, clock.at(ticks = enter.time));
    call.site = reader.siteOf(enter.site);
    call.flags = Call::kBegins;
    inCall = true;
  }

  [[gnu::always_inline]] void operator()(const journal::Leave& leave) {
    if constexpr (WithOperations) reader.addEndings(call);
    now = std::max(now, clock.at(ticks = leave.time));
    *next++ = {call.entered,
               now,
               call.site,
               call.location,
               static_cast<std::uint32_t>(reader.tables_.entries_.size()),
               0,
               static_cast<std::uint16_t>(call.flags | Call::kEnds)};
    inCall = false;
  }

  template <class Record>
  [[gnu::always_inline]] void operator()(const Record& record) {
    if constexpr (WithOperations) {
      reader.operations_.take(call, record);
    } else if constexpr (kIsAny<Record, journal::Received, journal::Finished>) {
      call.flags |= Call::kCompletes;
    }
  }
};

RankReader::RankReader(const Job& job, Rank rank, const ReadOptions& options)
    : job_(job),
      source_(*job.sources().ranks[rank]),
      sites_(source_.sites),
      options_(options),
      tables_(tablesOf(rank)),
      operations_(job, tables_, options.operations ? options.lookahead : Lookahead::Off),
      clock_(job.sources().clocks[source_.clock].map) {
  tables_.counterCount_ = job.processes[rank].counters.size();
  const auto sites =
      source_.unknownSite == kUndefined ? static_cast<SiteId>(source_.sites.size()) : kUndefined;
  constexpr std::size_t kMemoryForReading = 16 << 20;
  const std::size_t readSize = options.readSize != 0 ? options.readSize
                                                     : std::clamp(kMemoryForReading / job.locations.size(),
                                                                  journal::kBlockSize, journal::kLargestRead);
  const std::optional<journal::ResumePoint> resume = resumePoint(job, rank, options.from);
  for (const journal::ThreadSnapshot& snapshot : source_.threads) {
    waiting_.emplace_back(0, threads_.size());
    threads_.push_back({{snapshot, sites, resume ? resume->block : journal::BlockPosition{}, readSize},
                        job.processes[rank].locations[threads_.size()]});
  }
  operations_.beginSlice(++slice_);
  if (resume) resumeAt(*resume);
}

// The counts come at once, so that no other rank's earlier operations wait for them.
void RankReader::resumeAt(const journal::ResumePoint& point) {
  resumed_ = true;
  ThreadState& thread = threads_.front();
  for (const journal::Skipped& skipped : point.before) {
    if (options_.operations) operations_.take(skipped);
  }
  for (const journal::Unended& receive : point.receives) {
    if (options_.operations) operations_.take(receive, thread.location);
  }
  addMark(thread, static_cast<std::uint32_t>(Recording::On), Call::kRecording);
  for (const std::uint32_t phase : point.phases) take(thread, journal::PhaseMark{0, phase});
}

// If another thread's record is earlier, this one waits.
[[gnu::always_inline]] inline bool RankReader::isItsTurn(ThreadState& thread, journal::Ticks time,
                                                         const auto& record) {
  if (time <= turnEnds_) [[likely]]
    return true;
  thread.due = record;
  turnEnds_ = time;
  stop_ = true;
  return false;
}

[[gnu::always_inline]] inline void RankReader::advance(ThreadState& thread, journal::Ticks time) {
  thread.now = std::max(thread.now, time);
  now_ = std::max(now_, clock_.at(time));
}

[[gnu::always_inline]] inline Call& RankReader::addRow(ThreadState& thread, Time enter, SiteId site,
                                                       unsigned flags) {
  if (std::exchange(thread.hasEnded, false)) flags |= Call::kNewThread;
  Call& row = tables_.calls_.append();
  row = {enter,
         now_,
         site,
         thread.location,
         static_cast<std::uint32_t>(tables_.entries_.size()),
         static_cast<std::uint16_t>(thread.depth - 1),
         static_cast<std::uint16_t>(flags)};
  if (tables_.counterCount_ != 0) [[unlikely]]
    addCounters(thread, row);
  return row;
}

void RankReader::addCounters(const ThreadState& thread, Call& row) {
  const auto add = [&](const std::vector<std::int64_t>& values, Call::Flag edge, Call::Flag flag) {
    for (const std::size_t place : source_.keptCounters)
      tables_.counters_.push_back(values.empty() ? 0 : values[place]);
    if (!values.empty() && row.has(edge)) row.flags |= flag;
  };
  add(thread.countersAtEnter, Call::kBegins, Call::kCountersAtEnter);
  add(thread.counters, Call::kEnds, Call::kCountersAtLeave);
}

// Gives what the thread's open call has begun a row of its own, so that another row can follow.
void RankReader::interrupt(ThreadState& thread) {
  if (thread.depth == 0) return;
  OpenCall& call = thread.call;
  support::Column<Entry>& entries = tables_.entries_;
  const std::size_t begin = tables_.calls_.empty() ? 0 : tables_.calls_.back().entriesEnd;
  Entry* const endings =
      std::stable_partition(entries.begin() + begin, entries.end(), std::not_fn(&Entry::ends));
  call.endings.insert(call.endings.end(), endings, entries.end());
  entries.endAt(endings);
  const bool begins = (call.flags & Call::kBegins) != 0;
  if (!begins && entries.size() == begin) return;
  const Time time = begins ? call.entered : now_;
  addRow(thread, time, call.site, call.flags & Call::kBegins).leave = time;
  call.flags &= ~Call::kBegins;
}

[[gnu::always_inline]] inline void RankReader::addEndings(OpenCall& call) {
  if (call.endings.empty()) [[likely]]
    return;
  for (const Entry ending : call.endings) tables_.entries_.append() = ending;
  call.endings.clear();
}

void RankReader::stopIfFull() {
  if (now_ >= until_ || tables_.calls_.size() >= mostCalls_) stop_ = now_ > sliceEnd_;
}

[[gnu::always_inline]] inline void RankReader::endCall(ThreadState& thread, unsigned flags,
                                                       const Fold* fold) {
  OpenCall& call = thread.call;
  addEndings(call);
  if (fold != nullptr) operations_.add(call, *fold);
  addRow(thread, (call.flags & Call::kBegins) != 0 ? call.entered : now_, call.site,
         call.flags | flags | Call::kEnds);
  if (--thread.depth != 0) [[unlikely]] {
    call = std::move(thread.outer.back());
    thread.outer.pop_back();
  }
  stopIfFull();
}

[[gnu::always_inline]] inline void RankReader::take(ThreadState& thread, const journal::Enter& enter) {
  if (thread.depth + thread.hidden != 0) [[unlikely]] {
    if (thread.nesting().hidesNext()) {
      ++thread.hidden;
      return;
    }
    interrupt(thread);
    thread.outer.push_back(std::move(thread.call));
    thread.call = {};
  }
  advance(thread, thread.entered = enter.time);
  ++thread.depth;
  thread.call.entered = now_;
  thread.call.site = siteOf(enter.site);
  thread.call.location = thread.location;
  thread.call.flags = Call::kBegins;
  if (tables_.counterCount_ != 0) [[unlikely]]
    thread.countersAtEnter = thread.counters;
}

[[gnu::always_inline]] inline void RankReader::take(ThreadState& thread, const journal::Leave& leave) {
  if (!thread.inCall()) [[unlikely]] {
    thread.hidden -= thread.hidden != 0 ? 1 : 0;
    return;
  }
  advance(thread, leave.time);
  thread.afterFold = false;
  endCall(thread, 0);
}

void RankReader::take(ThreadState& thread, const journal::Fold& fold) {
  if (!thread.inCall()) return take(thread, journal::Leave{});
  thread.loopEnd = std::max(thread.loopEnd, thread.entered + fold.span);
  advance(thread, std::min(thread.now + fold.inMpi, thread.loopEnd));
  thread.afterFold = true;
  const Fold polls{fold.calls, std::max(now_, clock_.at(thread.loopEnd))};
  endCall(thread, Call::kFold, &polls);
}

// The folds of a loop overlap, so a later one's values may lie below the sums of those before it.
void RankReader::take(ThreadState& thread, const journal::CounterValues& counters) const {
  if (tables_.counterCount_ == 0 || counters.values.size() != source_.recordedCounters) return;
  thread.afterFold &= !thread.counters.empty();
  thread.counters.resize(counters.values.size());
  for (std::size_t i = 0; i < counters.values.size(); ++i)
    thread.counters[i] =
        thread.afterFold ? std::max(thread.counters[i], counters.values[i]) : counters.values[i];
}

void RankReader::addMark(ThreadState& thread, std::uint32_t what, Call::Flag flag) {
  interrupt(thread);
  addRow(thread, now_, what, flag).depth = 0;
  stopIfFull();
}

void RankReader::addStatus(RankStatus status) {
  if (options_.operations) tables_.entries_.append() = {Entry::kStatus, static_cast<std::uint32_t>(status)};
}

void RankReader::take(ThreadState& thread, const journal::PhaseMark& mark) {
  interrupt(thread);
  advance(thread, mark.time);
  std::uint32_t phase = kUndefined;
  if (mark.phase != 0) {
    if (thread.phases.size() < kDeepestPhase) {
      phase = mark.phase < source_.phases.size() ? source_.phases[mark.phase] : kUndefined;
      thread.phases.push_back(phase);
    } else {
      ++thread.phasesTooDeep;
    }
    if (phase == kUndefined) ++operations_.undefined;
  } else if (thread.phasesTooDeep != 0) {
    --thread.phasesTooDeep;
  } else if (!thread.phases.empty()) {
    phase = thread.phases.back();
    thread.phases.pop_back();
  } else {
    // In a journal from before SystemThread, this is only a call of mpitap_phase_end too many.
    thread.hasEnded = !job_.processes[tables_.rank].systemThreads.empty();
  }
  if (phase != kUndefined) addMark(thread, phase, mark.phase != 0 ? Call::kPhaseBegins : Call::kPhaseEnds);
}

void RankReader::take(ThreadState& thread, const journal::RecordingState& change) {
  constexpr std::array kStatuses{RankStatus::Recording, RankStatus::Paused, RankStatus::OrderUnknown,
                                 RankStatus::Paused};
  interrupt(thread);
  advance(thread, change.time);
  const Recording before = std::exchange(thread.recording, change.recording);
  if (before == change.recording) return;
  droppingThreads_ +=
      (change.recording == Recording::Dropped ? 1 : 0) - (before == Recording::Dropped ? 1 : 0);
  addMark(thread, static_cast<std::uint32_t>(change.recording), Call::kRecording);
  addStatus(kStatuses[static_cast<std::size_t>(change.recording)]);
  if (change.recording == Recording::Paused) takeCountsEarly(thread);
  tables_.calls_.back().entriesEnd = static_cast<std::uint32_t>(tables_.entries_.size());
}

// Among several threads, another's recorded operation may come before the counts.
void RankReader::takeCountsEarly(const ThreadState& thread) {
  if (!options_.operations || threads_.size() != 1 || countsTakenEarly_ != 0) return;
  const PauseAhead ahead = lookPastPause(thread.reader);
  for (const journal::Skipped& skipped : ahead.skipped) operations_.take(skipped);
  countsTakenEarly_ = ahead.skipped.size();
  if (ahead.endless) addStatus(RankStatus::OrderUnknown);
}

void RankReader::take(ThreadState& thread, const journal::Gap& gap) {
  while (thread.depth != 0) endCall(thread, Call::kUnfinished | Call::kCutShort);
  thread.hidden = gap.openCalls;
  endLost_ |= gap.last;
  gaps_ += gap.last ? 0 : 1;
  if (!gap.last && options_.operations && options_.recount &&
      job_.sources().recountOf(job_).rank == tables_.rank) {
    for (const journal::Skipped& lost : job_.sources().recountOf(job_).lost) operations_.take(lost);
    return;
  }
  orderLost_ |= !gap.last;
  addStatus(RankStatus::OrderUnknown);
}

// Unless a mark has followed it, it has just been read.
void RankReader::markLastCall(const ThreadState& thread) {
  if (tables_.calls_.empty()) return;
  if (Call& last = tables_.calls_.back(); last.location == thread.location && last.has(Call::kEnds))
    last.flags |= Call::kThreadsLast;
}

// Calls and phases that are still open end with the job's last event.
void RankReader::endJournal() {
  for (ThreadState& thread : threads_) {
    if (thread.depth != 0) now_ = std::max(now_, job_.sources().end());
    while (thread.depth != 0)
      endCall(thread, Call::kUnfinished | (thread.depth == 1 ? Call::kThreadsLast : 0));
    for (; !thread.phases.empty(); thread.phases.pop_back()) {
      if (thread.phases.back() != kUndefined) addMark(thread, thread.phases.back(), Call::kPhaseEnds);
    }
  }
  // What the others did with it may lie in the last second, which the journal lacks.
  if (job_.processes[tables_.rank].lag != Lag::None) addStatus(RankStatus::OrderUnknown);
  addStatus(RankStatus::Ended);
  tables_.calls_.append() = {now_,
                             now_,
                             0,
                             job_.processes[tables_.rank].locations.front(),
                             static_cast<std::uint32_t>(tables_.entries_.size()),
                             0,
                             Call::kJournalEnds};
  tables_.counters_.resize(2 * tables_.calls_.size() * tables_.counterCount_);
  ended_ = true;
}

template <bool WithOperations>
[[gnu::noinline]] void RankReader::takeUsualCalls(ThreadState& thread) {
  support::Column<Call>& calls = tables_.calls_;
  if (calls.size() >= mostCalls_) return;
  const std::size_t room = std::min(mostCalls_ - calls.size(), calls.size() / 2 + 16);
  Call* const first = calls.room(room);
  thread.call.location = thread.location;
  UsualSink<WithOperations> sink{*this, thread.call, first, first + room, now_, thread.now};
  thread.reader.usualCalls(sink);
  calls.endAt(sink.next);
  now_ = sink.now;
  thread.now = std::max(thread.now, sink.ticks);
  thread.entered = sink.ticks;
  thread.depth = sink.inCall ? 1 : 0;
  if (!sink.inCall && sink.next != first) stopIfFull();
}

// Reads until the thread must stop. Returns false at its end.
template <bool WithOperations>
bool RankReader::run(ThreadState& thread) {
  const bool plain = turnEnds_ == kNoTicks && tables_.counterCount_ == 0;
  while (!stop_) {
    if (plain && thread.depth + thread.hidden == 0) takeUsualCalls<WithOperations>(thread);
    if (!stop_ && !thread.reader.next(Sink<WithOperations>{*this, thread})) return false;
  }
  return true;
}

template <bool WithOperations>
void RankReader::runThreads() {
  while (!waiting_.empty()) {
    if ((now_ >= until_ || tables_.calls_.size() >= mostCalls_) && now_ > sliceEnd_) return;
    std::ranges::pop_heap(waiting_, std::greater{});
    ThreadState& thread = threads_[waiting_.back().second];
    turnEnds_ = waiting_.size() > 1 ? waiting_.front().first : kNoTicks;
    stop_ = false;
    operations_.unordered = droppingThreads_ > (thread.recording == Recording::Dropped ? 1 : 0);
    std::visit(Visitor{[](std::monostate) {}, [&](const auto& record) { take(thread, record); }},
               std::exchange(thread.due, {}));
    const bool more = run<WithOperations>(thread);
    interrupt(thread);
    if (more) {
      waiting_.back().first = thread.due.index() == 0 ? thread.now : turnEnds_;
      std::ranges::push_heap(waiting_, std::greater{});
    } else {
      waiting_.pop_back();
      if (thread.depth == 0) markLastCall(thread);
    }
  }
  endJournal();
}

void RankReader::dropSlice() {
  const std::size_t calls = std::exchange(tables_.callCount_, 0);
  const std::uint32_t entries = calls == 0 ? 0 : tables_.calls_[calls - 1].entriesEnd;
  tables_.calls_.dropFront(calls);
  tables_.entries_.dropFront(entries);
  tables_.counters_.erase(
      tables_.counters_.begin(),
      tables_.counters_.begin() + static_cast<std::ptrdiff_t>(2 * calls * tables_.counterCount_));
  for (Call& call : tables_.calls_) call.entriesEnd -= entries;
}

void RankReader::read(Time until, std::size_t mostCalls) {
  if (std::exchange(cut_, false)) {
    dropSlice();
    operations_.beginSlice(++slice_);
  }
  if (ended_) return;
  until_ = until;
  mostCalls_ = mostCalls;
  options_.operations ? runThreads<true>() : runThreads<false>();
  if (!options_.countsAsProgress || (threads_.size() > mostCalls && !ended_))
    return;  // or too many to add up
  std::uint64_t bytes = 0;
  for (const ThreadState& thread : threads_) bytes += thread.reader.bytesRead();
  if (bytes != bytesCounted_) job_.sources().bytesRead += bytes - std::exchange(bytesCounted_, bytes);
}

// The first row keeps the enter and what the call starts.
void RankReader::splitRow(std::size_t index) {
  constexpr unsigned kOfEnter = Call::kBegins | Call::kCountersAtEnter;
  support::Column<Call>& calls = tables_.calls_;
  Entry* const entries = tables_.entries_.begin();
  Call first = calls[index];
  const Entry* const endings = std::stable_partition(entries + (index == 0 ? 0 : calls[index - 1].entriesEnd),
                                                     entries + first.entriesEnd, std::not_fn(&Entry::ends));
  first.leave = first.enter;
  first.flags &= kOfEnter;
  first.entriesEnd = static_cast<std::uint32_t>(endings - entries);
  calls[index].enter = calls[index].leave;
  calls[index].flags &= ~kOfEnter;
  calls.insert(index, first);
  if (tables_.counterCount_ == 0) return;
  const auto width = static_cast<std::ptrdiff_t>(2 * tables_.counterCount_);
  const auto own = tables_.counters_.begin() + width * static_cast<std::ptrdiff_t>(index);
  const std::vector<std::int64_t> values(own, own + width);
  tables_.counters_.insert(own, values.begin(), values.end());
}

void RankReader::cut(Time end) {
  if (operations_.needsLookahead(end)) {
    std::vector<RequestLookahead::Position> positions;
    positions.reserve(waiting_.size());
    for (const auto& [due, index] : waiting_) {
      const ThreadState& thread = threads_[index];
      positions.push_back({due, thread.reader, thread.nesting()});
      std::visit([&](const auto& record) { positions.back().nesting.follow(record); }, thread.due);
    }
    operations_.lookAhead(positions);
  }
  const support::Column<Call>& calls = tables_.calls_;
  std::size_t count = calls.size();
  while (count > 0 && calls[count - 1].leave >= end) --count;
  if (count < calls.size() && calls[count].enter < end) splitRow(count++);
  tables_.callCount_ = count;
  if (end != kForever) sliceEnd_ = end;
  cut_ = true;
  operations_.keep(tables_.entries_.from(count == 0 ? 0 : calls[count - 1].entriesEnd));
  for (const ThreadState& thread : threads_) {
    operations_.keep(thread.call.endings);
    for (const OpenCall& call : thread.outer) operations_.keep(call.endings);
  }
}

Remainder RankReader::remainder() const {
  Remainder remainder;
  std::uint64_t undefined = operations_.undefined;
  for (const ThreadState& thread : threads_) {
    for (const journal::Total& total : thread.reader.totals()) {
      const SiteId site = siteOf(total.site);
      if (site == kUndefined || static_cast<std::size_t>(total.reason) >= journal::kUnrecordedReasons) {
        ++undefined;
      } else if (total.calls != 0 || total.bytes != 0) {
        const Time time = job_.sources().clocks[source_.clock].map.duration(total.time);
        remainder.totals.push_back({thread.location, site, total.reason, total.calls, time, total.bytes});
      }
    }
  }
  const auto tell = [&](std::uint64_t count, const char* before, const char* noun, const char* after,
                        bool incomplete) {
    if (count != 0)
      remainder.problems.push_back({before + support::counted(count, noun) + after, incomplete});
  };
  const auto tellIf = [&](bool applies, const char* text, bool incomplete) {
    if (applies) remainder.problems.push_back({text, incomplete});
  };
  tell(gaps_, "the events are damaged in ", "place", ", and the calls there are lost", true);
  tellIf(endLost_, "the end of the events is cut off or damaged, and the calls there are lost", true);
  tell(undefined, "left out ", "record", " with lost or damaged definitions", true);
  tell(operations_.freedReceives, "the program freed ", "active receive", ", so nothing tells what arrived",
       false);
  tell(operations_.lateFailures, "", "message end",
       " failed long after the start; later ones on those channels may be matched wrongly", false);
  tell(unknownRecords_, "passed over ", "record", " that only a newer mpitap knows", false);
  tellIf(gaps_ != 0 && !orderLost_,
         "messages after the damage are matched by counting back from the job's end", false);
  tellIf(operations_.cancelledCounted,
         "a request from the calls that --max-size dropped was cancelled: later messages and collectives "
         "cannot be matched, and the newest before that may be matched wrongly",
         true);
  tellIf(orderLost_, "messages and collectives after the damage cannot be matched", true);
  return remainder;
}

}  // namespace mpitap::trace

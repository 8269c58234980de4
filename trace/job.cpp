#include "trace/job.h"

#include <fmt/core.h>

#include <fstream>
#include <map>
#include <tuple>

#include "model/functions.h"
#include "support/outside_job/mail.h"
#include "support/outside_job/words.h"
#include "trace/clocks/alignment.h"
#include "trace/open/catalogue.h"
#include "trace/open/rank_journal.h"
#include "trace/open/sources.h"
#include "trace/problems.h"
#include "trace/symbols/frames.h"

namespace mpitap::trace {
namespace {

Launch launchOf(const RankJournal& journal) {
  constexpr std::uint32_t kMostCores = 1 << 13;
  Launch launch;
  for (const journal::Launch& start : journal.all<journal::Launch>()) {
    launch.age = std::clamp<Time>(start.ageNs, 0, kLatestTime);
    launch.announcedSize = static_cast<int>(std::min<std::uint32_t>(start.announcedSize, kMostRanks));
  }
  if (journal.all<journal::Surroundings>().empty()) return launch;
  const journal::Surroundings& end = journal.all<journal::Surroundings>().back();
  for (const auto& [first, count, stride] : end.cores) {
    for (std::int64_t step = 0; step < count && launch.cores.size() < kMostCores; ++step)
      launch.cores.push_back(
          static_cast<int>(std::clamp<std::int64_t>(first + step * stride, 0, kMostCores)));
  }
  std::ranges::sort(launch.cores);
  launch.hostCores = static_cast<int>(std::min(end.hostCores, kMostCores));
  launch.localTcpBytes = end.localTcpBytes;
  launch.bytesWithGaps = end.bytesWithGaps;
  launch.libraries = end.libraries;
  launch.settings = end.settings;
  launch.isFromStart = end.time == 0;
  return launch;
}

Ending endingOf(const RankJournal& journal) {
  Ending ending = Ending::Unfinished;
  for (const journal::Progress& progress : journal.all<journal::Progress>()) {
    if (progress.stage == journal::Stage::Finalized) return Ending::Finalized;
    if (progress.stage == journal::Stage::Exited) ending = Ending::Exited;
  }
  return ending;
}

Lag lagOf(const RankJournal& journal) {
  if (endingOf(journal) != Ending::Unfinished) return Lag::None;
  bool isCopied = !journal.all<journal::Process>().front().spool.empty();
  bool isMoving = journal.threads.empty();
  for (const RankJournal::ThreadSummary& thread : journal.threads) {
    if (thread.spoolSeen || (thread.tailIsCopy && thread.copyState == journal::CopyState::Last))
      return Lag::None;
    isCopied |= thread.tailIsCopy;
    isMoving |= !thread.tailIsCopy || thread.copyState != journal::CopyState::StoodStill;
  }
  if (!isCopied) return Lag::None;
  return isMoving ? Lag::Moving : Lag::StoodStill;
}

constexpr Time kDearestCall = 1'000'000;

// Fills a Job, one rank after another.
class Opener {
 public:
  Opener(Job& job, Job::Sources& sources)
      : job_(job), sources_(sources), catalogue_(job, sources), threads_(job.ranks()) {}

  // Ids are given in the order of ranks, whoever reads which.
  void addRanks(std::span<const Rank> ranks) {
    support::WorkerGroup& processes = job_.processGroup();
    std::vector<std::pair<Rank, RankJournal>> own;
    for (const Rank rank : ranks) {
      if (job_.isLocal(rank)) own.emplace_back(rank, RankJournal());
    }
    support::onAllCores(own.size(), [&](std::size_t index) {
      own[index].second = {job_.journalFolderOf(own[index].first), own[index].first};
      if (job_.isOutline) own[index].second.reduceToOutline();
    });
    auto parts = support::allGather(processes, std::move(own));
    std::vector<std::size_t> taken(parts.size());
    for (const Rank rank : ranks)
      addRank(rank, std::move(parts[sources_.readers[rank]][taken[sources_.readers[rank]]++].second));
  }

  void addRank(Rank rank, RankJournal journal) {
    const journal::Process& process = journal.all<journal::Process>().front();
    job_.processes[rank] = {endingOf(journal), process.host, process.pid, process.command,
                            process.mpiVersion};
    job_.processes[rank].lag = lagOf(journal);
    for (const journal::CallCost& cost : journal.all<journal::CallCost>())
      job_.processes[rank].callCost = std::clamp<Time>(cost.ns, 0, kDearestCall);
    job_.processes[rank].launch = launchOf(journal);
    for (const auto& [index, tid] : journal.all<journal::SystemThread>())
      job_.processes[rank].systemThreads.emplace_back(index, tid);
    auto source = std::make_unique<RankSource>();
    for (const journal::Anchor& anchor : journal.all<journal::Anchor>()) source->anchors.add(anchor);
    if (!joinClock(process, *source)) {
      job_.processes[rank].ending = Ending::Missing;
      return lack(rank, "the journal is cut off before its clock readings, so its calls are left out");
    }
    catalogue_.add(rank, journal, *source);
    judgeEnding(rank, journal);
    judgeSpool(rank, journal);
    judgeNotes(rank, journal);
    source->reachedLimit = judgeLimit(rank, journal);
    source->sampleBytes = journal.sampleBytes;
    source->threads = std::move(journal.snapshots);
    for (const journal::Token& token : journal.all<journal::Token>()) source->token = token.value;
    threads_[rank] = std::move(journal.threads);
    sources_.ranks[rank] = std::move(source);
  }

  void judgeAbsent(const Roster& roster) {
    for (const Rank rank : roster.unreadable) {
      if (!std::ranges::binary_search(roster.present, rank))
        lack(rank, "the definitions file is missing or its start is damaged, so the calls are left out");
    }
    for (const Rank rank : roster.strangers)
      problems_.add(rank, {"the folder holds a journal of another job, which is ignored", false});
    for (Rank rank = 0; rank < roster.size; ++rank) {
      if (!std::ranges::binary_search(roster.present, rank) &&
          !std::ranges::binary_search(roster.unreadable, rank))
        lack(rank,
             "no journal: mpitap was not loaded there, or the journal is on another host, or in another "
             "folder, "
             "which you can name too");
    }
  }

  void finish(bool symbols) {
    catalogue_.addCounters();
    for (Rank rank = 0; rank < job_.ranks(); ++rank) addLocations(rank);
    problems_.appendTo(job_.problems);
    // A call whose site's definition is lost may be any.
    sources_.mayCancel = std::ranges::any_of(job_.functions, [](const std::string& name) {
      return name == kUnknownFunction || model::functionInfo(name).cancels;
    });
    support::WorkerGroup& processes = job_.processGroup();
    if (processes.leads()) resolveFrames(job_, catalogue_.paths(), symbols);
    support::broadcast(processes, job_.frames);
    support::broadcast(processes, job_.sites);
    support::broadcast(processes, job_.problems);
  }

 private:
  void lack(Rank rank, std::string text, bool marked = false) {
    problems_.add(rank, {std::move(text), true});
    sources_.hasGaps = true;
    sources_.hasUnmarkedGaps |= !marked;
  }

  bool joinClock(const journal::Process& process, RankSource& source) {
    const auto key = std::tuple(process.host, process.bootId, process.cycleCounter);
    if (source.anchors.empty() && !clocks_.contains(key)) return false;
    const auto [entry, added] = clocks_.try_emplace(key, sources_.clocks.size());
    if (added) sources_.clocks.push_back({process.host});
    source.clock = entry->second;
    if (source.anchors.empty()) return true;
    sources_.clocks[source.clock].anchors.add(source.anchors.first);
    sources_.clocks[source.clock].anchors.add(source.anchors.last);
    return true;
  }

  void judgeEnding(Rank rank, const RankJournal& journal) {
    const Ending ending = job_.processes[rank].ending;
    if (journal.damaged) lack(rank, "the definitions file is damaged or cut short");
    if (ending == Ending::Exited) problems_.add(rank, {"exited without MPI_Finalize", true});
    if (ending != Ending::Unfinished) return;
    const bool finalizing = !journal.all<journal::Progress>().empty();
    problems_.add(rank,
                  {finalizing ? "died in MPI_Finalize, or still in it" : "died, or still running", true});
  }

  void judgeSpool(Rank rank, const RankJournal& journal) {
    const bool failed = std::ranges::any_of(journal.threads, &RankJournal::ThreadSummary::hasTail) &&
                        std::ranges::count(journal.all<journal::Note>(), journal::NoteKind::WriteFailed,
                                           &journal::Note::kind) != 0;
    const bool lags = job_.processes[rank].lag != Lag::None;
    const journal::Process& process = journal.all<journal::Process>().front();
    if (process.spool.empty()) {
      if (lags) lack(rank, "the last second of calls was only in memory");
    } else if (lags ||
               (failed && std::ranges::none_of(journal.threads, &RankJournal::ThreadSummary::spoolSeen))) {
      lack(rank, fmt::format("{} may be only in the spool; copy {}/* from {} to {}",
                             failed ? "calls that could not be written" : "the last second of calls",
                             process.spool, process.host, job_.journalFolderOf(rank)));
    }
  }

  void judgeNotes(Rank rank, const RankJournal& journal) {
    for (const RankJournal::ThreadSummary& thread : journal.threads) {
      if (thread.foreignSeen)
        lack(rank, "an events file or tail is another rank's, thread's or job's, and is left out");
      if (!thread.hasEvents && !thread.foreignSeen) lack(rank, "an events file is missing");
      if (thread.cutOff) lack(rank, "writing the journal failed, and the job went on");
    }
    if (journal.unknown != 0)
      problems_.add(rank, {"passed over " + support::counted(journal.unknown, "definition") +
                               " that only a newer mpitap knows",
                           false});
    for (const journal::Note& note : journal.all<journal::Note>()) {
      const auto worded = [&](const char* otherwise) { return note.text.empty() ? otherwise : note.text; };
      switch (note.kind) {
        case journal::NoteKind::Paused:
          problems_.add(rank, {worded("the program paused recording"), false});
          sources_.hasGaps = true;
          break;
        case journal::NoteKind::Full: lack(rank, worded("--max-size was reached"), true); break;
        case journal::NoteKind::Remark: problems_.add(rank, {note.text, false}); break;
        default: lack(rank, note.text);
      }
    }
  }

  // Returns whether the rank reached --max-size.
  bool judgeLimit(Rank rank, const RankJournal& journal) {
    const bool noted =
        std::ranges::count(journal.all<journal::Note>(), journal::NoteKind::Full, &journal::Note::kind) != 0;
    if (std::ranges::none_of(journal.threads, &RankJournal::ThreadSummary::dropped)) {
      if (journal.threads.size() > 1 &&
          std::ranges::any_of(journal.threads, &RankJournal::ThreadSummary::orderLost))
        lack(rank,
             "messages and collectives after a pause cannot be matched: a thread that made no later call had "
             "too many tags or requests in it");
      return noted;
    }
    if (!noted) lack(rank, "near --max-size, a file of newer events is missing: its calls are only counted");
    for (const RankJournal::ThreadSummary& thread : journal.threads) {
      if (thread.orderLost)
        lack(rank,
             "the newest messages and collectives cannot be matched: those before had too many tags or "
             "requests");
    }
    return true;
  }

  void addLocations(Rank rank) {
    const auto add = [&](std::uint32_t thread, std::uint64_t bytes) {
      job_.processes[rank].locations.push_back(static_cast<LocationId>(job_.locations.size()));
      job_.locations.push_back({rank, thread, bytes});
    };
    for (const RankJournal::ThreadSummary& thread : threads_[rank]) add(thread.index, thread.bytes);
    if (job_.processes[rank].locations.empty()) add(0, 0);
  }

  Job& job_;
  Job::Sources& sources_;
  Catalogue catalogue_;
  std::vector<std::vector<RankJournal::ThreadSummary>> threads_;  // by rank
  RankProblems problems_;
  std::map<std::tuple<std::string, std::string, bool>, std::uint32_t> clocks_;
};

// Ranks that could not agree on a folder may not have agreed on a key either, so the parts' keys prove
// nothing. But no rank of a job ends before the last has begun.
void requireOneRun(const Job& job) {
  constexpr std::int64_t kHostsMayDifferBy = 60'000'000'000;
  const Job::Sources& sources = job.sources();
  std::pair<std::int64_t, Rank> lastStart{INT64_MIN, 0};
  std::pair<std::int64_t, Rank> firstEnd{INT64_MAX, 0};
  for (Rank rank = 0; rank < job.ranks(); ++rank) {
    if (!sources.ranks[rank] || sources.ranks[rank]->anchors.empty()) continue;
    const AnchorSpan& anchors = sources.ranks[rank]->anchors;
    lastStart = std::max(lastStart, {anchors.first.wallNs, rank});
    if (job.processes[rank].ending == Ending::Finalized)
      firstEnd = std::min(firstEnd, {anchors.last.wallNs, rank});
  }
  const std::uint32_t early = sources.parts[firstEnd.second];
  const std::uint32_t late = sources.parts[lastStart.second];
  const double gap = static_cast<double>(lastStart.first) - static_cast<double>(firstEnd.first);
  if (early != late && gap > static_cast<double>(sources.clocks.size() > 1 ? kHostsMayDifferBy : 0)) {
    throw Unreadable(
        fmt::format("{} and {} are not parts of one job: the first had ended before the second began",
                    job.parts[early], job.parts[late]));
  }
}

support::WorkerGroup& thisProcessAlone() {
  static support::WorkerGroup alone;
  return alone;
}

}  // namespace

Job::Job(const std::filesystem::path& traceFolder, const OpenOptions& options)
    : Job(traceFolder, options, thisProcessAlone()) {}

Job::Job(const std::filesystem::path& traceFolder, const OpenOptions& options, support::WorkerGroup& group)
    : folder(traceFolder),
      threads(options.threads != 0 ? options.threads : support::usableCores()),
      isOutline(options.outline),
      sources_(std::make_unique<Sources>()),
      processGroup_(group) {
  parts = options.otherParts;
  parts.insert(parts.begin(), folder);
  const Roster roster = findJournals(parts, options.onlyRank, group);
  processes.resize(roster.size);
  sources_->ranks.resize(roster.size);
  sources_->readers = roster.readers;
  sources_->parts = roster.parts;
  sources_->hasGaps = isOutline;

  Opener opener(*this, *sources_);
  // Few ranks' definitions are in memory at once, and fewer where each may have many.
  const std::size_t batch = std::clamp<std::size_t>(roster.present.size() / 16, 1, 1024);
  for (std::size_t first = 0; first < roster.present.size(); first += batch)
    opener.addRanks(std::span(roster.present).subspan(first, std::min(batch, roster.present.size() - first)));
  if (sources_->clocks.empty())
    throw Unreadable(journal::journalFolder(folder) + " holds only the first bytes of journals");
  if (parts.size() > 1) requireOneRun(*this);
  if (!options.onlyRank) opener.judgeAbsent(roster);
  for (const auto& source : sources_->ranks) journals_.push_back(source ? 1 : 0);
  opener.finish(options.symbols);
  if (std::ranges::any_of(processes, &Process::endedEarly)) findLastTicks(*sources_, group);
  placeByWallClocks(*this);
  if (options.alignClocks) alignClocks(*this, [this] { return boundsOfAllMessages(*this); });
}

Job::~Job() = default;

std::string Job::nameOf(CommunicatorId id) const {
  const auto found = communicatorNames.find(id);
  return found == communicatorNames.end() ? "" : found->second;
}

std::uint64_t Job::journalBytes() const {
  std::uint64_t bytes = 0;
  for (const Location& location : locations) bytes += location.journalBytes;
  return bytes;
}

std::uint64_t Job::journalBytesOf(Rank rank) const {
  std::uint64_t bytes = 0;
  for (const LocationId location : processes[rank].locations) bytes += locations[location].journalBytes;
  return bytes;
}

bool Job::isLocal(Rank rank) const { return sources_->readers[rank] == processGroup_.index(); }

std::string Job::journalFolderOf(Rank rank) const {
  return journal::journalFolder(parts[sources_->parts[rank]]);
}

CommunicatorId Job::communicatorOf(ObjectKind kind, std::uint32_t id) const {
  if (kind == ObjectKind::Communicator) return id;
  return kind == ObjectKind::Window ? windows[id].communicator : files[id].communicator;
}

const Neighbours* Job::neighbours(CommunicatorId communicator, Rank rank) const {
  const auto found = sources_->neighbours.find({communicator, rank});
  return found == sources_->neighbours.end() ? nullptr : &found->second;
}

std::int64_t Job::origin() const { return sources_->origin; }

Time Job::lifetime() const {
  Time last = sources_->end();
  for (const Clock& clock : sources_->clocks)
    last = std::max(last, TickConverter(clock.map).at(clock.anchors.last.ticks));
  return last;
}

const std::vector<ClockCorrection>& Job::clocks() const { return sources_->corrections; }

Time Job::lengthOfEnd() const {
  Time length = 0;
  std::ifstream(journal::finishedPath(journal::journalFolder(folder))) >> length;
  return std::clamp<Time>(length, 0, kLatestTime);
}

bool Job::hasGaps() const { return sources_->hasGaps; }

bool Job::hasUnmarkedGaps() const { return sources_->hasUnmarkedGaps; }

std::uint64_t Job::bytesRead() const { return sources_->bytesRead.load(std::memory_order_relaxed); }

}  // namespace mpitap::trace

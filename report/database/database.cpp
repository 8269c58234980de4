#include "report/database/database.h"

#include <absl/strings/str_replace.h>
#include <fmt/format.h>

#include "analysis/detail/calls.h"
#include "analysis/waits/wait_groups.h"
#include "model/collectives.h"
#include "report/cause_words.h"
#include "report/database/routine_counters.h"
#include "report/database/sqlite.h"
#include "report/findings.h"
#include "support/outside_job/staging.h"
#include "trace/excerpt.h"
#include "trace/names.h"

namespace mpitap::report {

extern const std::string_view kDatabaseSchema;

namespace {

// The application's id, and how it stands in the file's header.
constexpr std::int32_t kApplicationId = 0x6d746170;
constexpr std::string_view kDatabaseSignature{"\0\0\0\0mtap\0\0\0\0", 12};

std::optional<std::int64_t> onlyIf(bool known, std::int64_t number) {
  return known ? std::optional(number) : std::nullopt;
}

class DatabaseWriter {
 public:
  DatabaseWriter(const Results& report, SqliteFile& file)
      : report_(report), scope_(report.scope), job_(scope_.job), detail_(*report.detail), file_(file) {
    for (std::size_t kind = 0; kind < kWaitKinds; ++kind)
      waitKinds_.push_back(absl::StrReplaceAll(kindWords(static_cast<WaitKind>(kind)), {{" ", "_"}}));
  }

  void addDefinitions() const {
    auto& notes = file_.inserterOf("notes");
    for (const trace::Problem& problem : report_.problems) notes(problem.text, problem.incomplete);
    std::uint64_t counted = 0;
    for (const std::uint64_t calls : report_.profile.reductions.unrecorded) counted += calls;
    if (counted > 0) notes(countWords(counted, "call") + " were only counted, and have no rows", true);
    const analysis::Options& asked = scope_.options;
    if (const auto words = trace::selectionWords(job_, {asked.ranks, asked.from, asked.until}))
      notes(*words, false);
    auto& ranks = file_.inserterOf("ranks");
    for (const auto& [rank, parts] : report_.ranks)
      ranks(rank, job_.processes[rank].host, parts.computing, parts.waiting, parts.transfer, parts.unknown);
    auto& sites = file_.inserterOf("sites");
    for (CallSiteId id = kNoSite + 1; id < scope_.sites.size(); ++id) {
      const trace::Frame& frame = report_[id].frame;
      sites(id, report_[id].function, frame.symbol, frame.file, onlyIf(frame.line > 0, frame.line),
            frame.module);
    }
    auto& communicators = file_.inserterOf("communicators");
    for (trace::CommunicatorId id = 0; id < job_.communicators.size(); ++id)
      communicators(id, trace::communicatorName(job_, id),
                    std::ssize(job_.groups[job_.communicators[id].group]));
    auto& causes = file_.inserterOf("causes");
    for (const RootCause& cause : report_.diagnosis.causes) {
      const trace::Frame frame = cause.code.value_or(trace::Frame{});
      causes(kindOf(cause), fmt::format("[{}]", fmt::join(cause.ranks, ",")), cause.gain, frame.symbol,
             frame.file, onlyIf(frame.line > 0, frame.line), causeText(report_, cause));
    }
  }

  void addThread(LocationId location) {
    const trace::Location& place = job_.locations[location];
    forEachCall(job_, detail_, location,
                [&](const CallRecord& record, std::span<const CallOperation> operations) {
                  ++call_;  // SQLite gives the row this id, and is quicker if it is not told
                  calls_(std::nullopt, place.rank, place.thread, scope_.sites.of(record.path),
                         since(record.enter), since(record.leave), std::max<std::int64_t>(record.folded, 1),
                         record.depth, record.unfinished);
                  for (const CallOperation& operation : operations)
                    addOperation(place.rank, record, operation);
                });
    const ThreadLanes& lanes = detail_.threads[location];
    lanes.waits.forEach(detail_.store, [&](const SingleWait& wait) {
      waits_(place.rank, place.thread, waitKinds_[static_cast<std::size_t>(wait.kind)].c_str(), wait.time(),
             since(wait.begin), since(wait.end), wait.site, job_.locations[wait.cause].rank,
             scope_.sites.of(wait.causePath), since(wait.causeTime));
    });
    lanes[Layer::Phases].forEach(detail_.store, [&](const Block& block) {
      phases_(place.rank, place.thread, job_.phases[block.what], since(block.begin), since(block.end));
    });
  }

  // They have no times.
  void addEstimatedWaits() {
    const auto none = std::nullopt;
    for (const Wait& wait : report_.waits) {
      if (wait.kind != WaitKind::NoCore) continue;
      waits_(wait.rank, job_.locations[scope_.mainThread(wait.rank)].thread,
             waitKinds_[static_cast<std::size_t>(wait.kind)].c_str(), wait.time, none, none, wait.site, none,
             none, none);
    }
  }

  void addSamples() const {
    const trace::SampledCode& code = report_.code;
    auto& stacks = file_.inserterOf("stacks");
    for (StackId id = trace::kNoStack + 1; id < code.stacks.size(); ++id) {
      const trace::Frame& frame = report_.routines.frameOf(id);
      stacks(id, stackOrNull(code.stacks[id].caller), frame.symbol, frame.file,
             onlyIf(frame.line > 0, frame.line), frame.module);
    }
    auto& rows = file_.inserterOf("sample_rows");
    for (const RankBreakdown& of : report_.ranks) {
      trace::RankSamples samples(job_, code, of.rank);
      samples.read({.sample = [&](const trace::Sample& sample) {
        const Span span = report_.run.clip({sample.time - sample.length, sample.time});
        if (span.length() <= 0) return;
        const trace::SampledThread& thread = samples.threads[sample.thread];
        const bool isMain = report_.scope.isMain(of.rank, thread);
        const Activity activity = report_.routines.activityOf(sample);
        const bool charged = countsForRoutine(activity, isMain);
        rows(of.rank, onlyIf(thread.tid != 0, thread.tid), isMain, since(span.end), span.length(),
             trace::nameOf(sample.state), report_.routines.endsInMpi(sample.stack), stackOrNull(sample.stack),
             stackOrNull(charged ? report_.routines.chargedIn(sample.stack) : trace::kNoStack),
             std::string(sample.file));
      }});
    }
  }

 private:
  static std::optional<std::int64_t> stackOrNull(StackId id) { return onlyIf(id != trace::kNoStack, id); }
  Time since(Time time) const { return time - scope_.start; }

  // A message is its sender's to add, unless that rank was not asked about.
  void addMessage(Rank rank, const CallOperation& operation) {
    const OperationRecord& end = operation.record;
    const MessageRecord message = operation.message.value_or(MessageRecord{.sent = end.started()});
    const bool sends = end.kind == OperationRecord::Kind::Send;
    const bool adds =
        sends ? end.part != OperationRecord::Part::Ends && end.state != trace::State::Cancelled
              : end.state == trace::State::Completed && operation.message && !scope_.includes(end.peer);
    if (!adds || !scope_.window.holds(message.sent)) return;
    const bool arrived = operation.message.has_value();
    messages_(sends ? rank : end.peer, sends ? onlyIf(end.peer >= 0, end.peer) : rank, end.tag, end.bytes,
              end.object, since(message.sent), onlyIf(arrived, since(message.posted)),
              onlyIf(arrived, since(message.received)), onlyIf(sends, call_));
  }

  // A request has its row at the call that ends it.
  void addOperation(Rank rank, const CallRecord& call, const CallOperation& operation) {
    using enum OperationRecord::Kind;
    const OperationRecord& of = operation.record;
    if (of.kind == Send || of.kind == Receive) return addMessage(rank, operation);
    if (of.part == OperationRecord::Part::Starts) return;
    if (of.kind == Collective) {
      collectives_(call_, rank, model::kCollectives[of.variety].name, of.object, of.tag, of.place,
                   onlyIf(of.peer >= 0, of.peer), of.bytes, of.bytesReceived, since(of.started()),
                   onlyIf(!call.unfinished, since(call.leave)));
    } else if (of.kind == Transfer) {
      transfers_(call_, rank, trace::kRmaNames[of.variety], onlyIf(of.peer >= 0, of.peer),
                 trace::windowName(job_, of.object), of.bytes, of.bytesReceived);
    } else if (of.kind == FileAccess) {
      accesses_(call_, rank, trace::kAccessNames[of.variety], job_.files[of.object].path,
                onlyIf(of.place >= 0, of.place), of.bytes);
    } else if (of.kind == Counter) {
      counters_(call_, rank, job_.counters[of.object], of.bytes);
    }
  }

  const Results& report_;
  const Scope& scope_;
  const trace::Job& job_;
  const Detail& detail_;
  SqliteFile& file_;
  SqliteFile::Inserter& calls_ = file_.inserterOf("call_rows");
  SqliteFile::Inserter& messages_ = file_.inserterOf("messages");
  SqliteFile::Inserter& collectives_ = file_.inserterOf("collectives");
  SqliteFile::Inserter& transfers_ = file_.inserterOf("transfers");
  SqliteFile::Inserter& accesses_ = file_.inserterOf("file_accesses");
  SqliteFile::Inserter& counters_ = file_.inserterOf("counters");
  SqliteFile::Inserter& phases_ = file_.inserterOf("phases");
  SqliteFile::Inserter& waits_ = file_.inserterOf("wait_rows");
  std::vector<std::string> waitKinds_;
  std::int64_t call_ = 0;  // the id of the latest
};

}  // namespace

void requireDatabaseOrAbsent(const std::filesystem::path& path) {
  support::requireOursOrAbsent(path, kDatabaseSignature);
}

void writeDatabase(const Results& report, const std::filesystem::path& path, bool withSamples) {
  const support::Staging staging(path);
  {
    SqliteFile file(staging.draft());
    file.execute(fmt::format("PRAGMA application_id = {}; {}", kApplicationId, kDatabaseSchema));
    DatabaseWriter writer(report, file);
    writer.addDefinitions();
    for (LocationId location = 0; location < report.scope.job.locations.size(); ++location)
      writer.addThread(location);
    writer.addEstimatedWaits();
    if (withSamples) writer.addSamples();
    if (withSamples) addRoutineCounters(report, file);
    file.commit();
  }
  staging.publish();
}

}  // namespace mpitap::report

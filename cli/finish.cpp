// The hidden subcommand that the preloaded library starts in every traced rank at the end of the job.
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "cli/common/formats.h"
#include "cli/common/subcommand.h"
#include "finalize/conclusion.h"
#include "finalize/in_job/finish_signs.h"
#include "finalize/rendezvous.h"
#include "finalize/repacking.h"
#include "finalize/shared_clocks.h"
#include "finalize/shared_otf2.h"
#include "finalize/summarize.h"
#include "journal/format/format.h"
#include "recorder/output/messages.h"
#include "recorder/settings.h"
#include "support/in_job/escape.h"
#include "support/in_job/text.h"
#include "support/outside_job/workers.h"
#include "trace/samples/sampled_code.h"
#include "trace/samples/unthinned_size.h"

namespace mpitap::cli::finish_command {
namespace fs = std::filesystem;
using finalize::Kept;
using finalize::Rendezvous;
using support::shellWord;
using trace::Job;
using trace::Rank;
namespace {

// All ranks' cores idle while the leader works alone, so it takes on about half a minute's work at most, and
// far less when the job is failing. These are bytes of journals.
constexpr std::uint64_t kMostToConvert = std::uint64_t{1} << 30;
constexpr std::uint64_t kMostToRead = std::uint64_t{64} << 30;  // for the clocks and the consistency check
constexpr std::uint64_t kMostOfFailure = 64 << 20;
constexpr std::uint64_t kMostSamples = 128 << 20;  // bytes of samples files
constexpr std::uint64_t kCostOfSqlite = 16;        // times that of the other formats

struct {
  std::string folder;
  std::optional<std::int64_t> rank;
  std::string formats;
  std::string summaries;
  std::optional<std::int64_t> patience;
  std::optional<std::int64_t> maxSize;  // only if the user has named no format
  std::optional<std::int64_t> maxTotal;
  std::optional<std::int64_t> elapsed;
  bool exited = false;
  bool watched = false;
} finishing;

fs::path outputOf(const std::string& format) {
  return fs::path(finishing.folder) / formatNamed(format).output;
}

void tellRank(char sign) {
  if (finishing.watched) std::fputc(sign, stderr);
}

bool recorderSaidWhy() {
  std::error_code ignored;
  return fs::exists(fs::path(journal::journalFolder(finishing.folder)) / recorder::kFailureTopic, ignored);
}

// A command that works as typed, also for a user who only preloaded the library.
std::string command(const std::string& subcommand, const std::string& options = "") {
  std::error_code error;
  const fs::path self = fs::read_symlink("/proc/self/exe", error);
  const std::string program = recorder::commandName(self.parent_path() / "mpitap");
  return fmt::format("{} {} {}{}", program, subcommand, shellWord(finishing.folder), options);
}

std::string whyRanksAreMissing(std::size_t ranks) {
  if (recorderSaidWhy()) return {};
  const auto saysAll = [&](const char* name) { return support::variable(name) == std::to_string(ranks); };
  const bool oneHost = saysAll("OMPI_COMM_WORLD_LOCAL_SIZE") || saysAll("MPI_LOCALNRANKS");
  return fmt::format(
      "; the others ran without mpitap, or wrote to another folder, which the next command can be given too. "
      "For one folder, give all ranks the same absolute path in -o or MPITAP_OUTPUT, and if they have that, "
      "the same word in --job or MPITAP_JOB{}",
      oneHost ? "" : "; if other hosts hold journals, copy them here");
}

std::optional<finalize::OutputBudget::Defaults> defaultBounds() {
  if (!finishing.maxSize) return std::nullopt;
  const auto bytes = [](std::int64_t value) { return static_cast<std::uint64_t>(value); };
  return {{bytes(*finishing.maxSize), bytes(finishing.maxTotal.value_or(INT64_MAX)),
           bytes(finishing.elapsed.value_or(0))}};
}

// Writes the job's formats and its summary, and remembers how that went.
class Leader {
 public:
  explicit Leader(Rendezvous& rendezvous) : rendezvous_(rendezvous) {}

  Kept finish(std::vector<std::string> formats) {
    openJob(!formats.empty());
    // Ranks that still run may yet change the answer.
    const bool isOver = ranksThat(trace::Ending::Unfinished).empty();
    const Kept kept = finalize::whatToKeep(*job_, recorder::sitePolicy());
    const bool isSummaryWanted = kept != Kept::Trace || !finishing.summaries.empty();
    // First, since a format may fill the disk.
    if (isOver)
      conclusion_ = finalize::conclude(*job_, kept, finishing.summaries,
                                       finalize::timeThatJobAffords(*job_, isSummaryWanted));
    if (conclusion_.kept != Kept::Trace) formats.clear();
    for (const std::string& format : formats) {
      try {
        write(format);
        written_.push_back(format);
      } catch (const std::exception& error) {
        unwritten_.push_back(format);
        if (cause_.empty()) cause_ = error.what();
      }
      rendezvous_.dropWork();  // frees its room on the disk
    }
    if (conclusion_.kept != Kept::Nothing) say(closingLine());
    return conclusion_.kept;
  }

 private:
  // This also stores the symbols, while the programs are as they ran.
  void openJob(bool toWrite) {
    job_.emplace(finishing.folder, trace::OpenOptions{.alignClocks = false});
    bytes_ = job_->journalBytes();
    failing_ = finishing.exited && !ranksThat(trace::Ending::Unfinished).empty();
    if (toWrite && bytes_ <= atMost(kMostToRead)) alignClocks();
    noteProblems(job_->problems);
    noteProblems(code_.emplace(*job_).problems);
    if (toWrite) sampleBytes_ = bytesOfSamples();
    manySamples_ = sampleBytes_ > atMost(kMostSamples);
  }

  // If that fails, the trace still gets its summary.
  void alignClocks() {
    try {
      finalize::leadAlignment(*job_, rendezvous_);
    } catch (const std::exception&) {
      failedAlignment_ = std::current_exception();
    }
  }

  std::uint64_t bytesOfSamples() const {
    std::uint64_t bytes = 0;
    for (Rank rank = 0; rank < job_->ranks(); ++rank)
      bytes += trace::unthinnedSize(journal::samplesPath(journal::journalFolder(finishing.folder), rank));
    return bytes;
  }

  std::uint64_t atMost(std::uint64_t bytes) const { return failing_ ? kMostOfFailure : bytes; }

  void write(const std::string& format) {
    if (failedAlignment_) std::rethrow_exception(failedAlignment_);
    const trace::SampledCode* const samples = code_->hasSamples() && !manySamples_ ? &*code_ : nullptr;
    const finalize::OutputBudget budget(*job_, defaultBounds());
    if (format != "otf2") {
      if (bytes_ * (format == "sqlite" ? kCostOfSqlite : 1) > atMost(kMostToConvert))
        throw finalize::TooLarge();
      noteProblems(formatNamed(format).write(*job_, outputOf(format), {.samples = samples}).problems);
      return removeUnlessItFits(outputOf(format), budget);
    }
    // The job of one host is read on that host's cores, which is always quick beside writing it.
    if ((failing_ || job_->clocks().size() > 1) && bytes_ > atMost(kMostToRead)) throw finalize::TooLarge();
    budget.requireArchiveMayFit(samples != nullptr ? sampleBytes_ : 0);
    noteProblems(
        finalize::leadOtf2(*job_, outputOf(format), rendezvous_, atMost(kMostToConvert), samples, budget));
  }

  static void removeUnlessItFits(const fs::path& output, const finalize::OutputBudget& budget) {
    try {
      budget.requireFits(finalize::bytesAt(output));
    } catch (const finalize::TooLarge&) {
      fs::remove_all(output);
      throw;
    }
  }

  void noteProblems(const std::vector<trace::Problem>& problems) {
    incomplete_ |= std::ranges::any_of(problems, &trace::Problem::incomplete);
  }

  std::vector<Rank> ranksThat(trace::Ending ending) const {
    std::vector<Rank> ranks;
    for (Rank rank = 0; rank < job_->ranks(); ++rank) {
      if (job_->processes[rank].ending == ending) ranks.push_back(rank);
    }
    return ranks;
  }

  std::string closingLine() const {
    auto [line, next] =
        conclusion_.kept == Kept::Summary
            ? std::pair("only the job's summary is kept, in " + shellWord(finishing.folder), command("jobs"))
            : whereTraceIsAndNextCommand();
    if (!conclusion_.complaint.empty()) line += "; " + conclusion_.complaint;
    if (!conclusion_.answer.empty()) line += "; it says: \"" + conclusion_.answer + '"';
    return line + "; next: " + next;
  }

  std::pair<std::string, std::string> whereTraceIsAndNextCommand() const {
    const std::size_t ranks = job_->processes.size();
    const std::size_t missing = ranksThat(trace::Ending::Missing).size();
    std::string line = fmt::format("the trace of {}{} rank{} is in {}",
                                   missing > 0 ? fmt::format("only {} of ", ranks - missing) : "", ranks,
                                   ranks == 1 ? "" : "s", shellWord(finishing.folder));
    if (!written_.empty())
      line += fmt::format(" ({}{})", fmt::join(written_, ", "),
                          manySamples_ ? "; 'convert' adds the samples, which are many" : "");
    const std::string convert = command("convert", " --to " + (unwritten_.empty() ? "otf2" : unwritten_[0]));
    if (!unwritten_.empty()) {
      const std::string why = recorderSaidWhy() ? "" : " (" + cause_ + ")";
      return {fmt::format("{}, without {}{}", line, fmt::join(unwritten_, " and "), why), convert};
    }
    if (missing > 0) return {line + whyRanksAreMissing(ranks), convert};
    if (!ranksThat(trace::Ending::Unfinished).empty()) return {line + "; some ranks have not ended", convert};
    if (incomplete_) return {line + "; it is incomplete", command("check")};
    return {line, command("report")};
  }

  Rendezvous& rendezvous_;
  std::optional<Job> job_;
  std::optional<trace::SampledCode> code_;
  std::uint64_t bytes_ = 0;  // of all journals
  std::uint64_t sampleBytes_ = 0;
  bool failing_ = false;
  std::exception_ptr failedAlignment_;
  bool manySamples_ = false;
  std::vector<std::string> written_;
  std::vector<std::string> unwritten_;
  std::string cause_;
  bool incomplete_ = false;
  finalize::Conclusion conclusion_;
};

// The job has run at least as long as this rank.
bool isSureToBeKept() {
  const recorder::SitePolicy policy = recorder::sitePolicy();
  return !policy.keepsOnlySummary && std::chrono::seconds(finishing.elapsed.value_or(0)) >= policy.leastTime;
}

// Returns the report for the leader.
std::string follow(const Rendezvous::Order& order, const Rendezvous& rendezvous) {
  switch (order.task) {
    case finalize::Task::Timetable:
      return finalize::followTimetable(finishing.folder, order.text, rendezvous);
    case finalize::Task::Bounds: return finalize::followBounds(order.text, rendezvous);
    case finalize::Task::Otf2: break;
  }
  return finalize::followOtf2(finishing.folder, order.text, rendezvous);
}

int finish() {
  if (std::error_code error; !fs::exists(journal::journalFolder(finishing.folder), error) && !error) {
    recorder::sayOnce(
        recorder::kFailureTopic,
        finishing.folder + " was deleted or renamed as the job ended, so no output was written");
    return 0;
  }
  std::vector<std::string> formats = absl::StrSplit(finishing.formats, ',');
  std::erase(formats, "none");
  // First, since the other ranks' children wait to write it.
  std::stable_partition(formats.begin(), formats.end(),
                        [](const std::string& name) { return name == "otf2"; });
  prepareToWrite();
  support::unbindFromCores();  // the cores of the ranks that wait are free

  const std::chrono::seconds patience(finishing.patience.value_or(recorder::Settings().patience));
  Rendezvous rendezvous(finishing.folder, {.rank = static_cast<Rank>(*finishing.rank),
                                           .exited = finishing.exited,
                                           .patience = patience,
                                           .onProgress = [] { tellRank(recorder::kProgressSign); }});
  std::optional<finalize::Repacking> repacking;
  if (isSureToBeKept()) repacking.emplace(finishing.folder, static_cast<Rank>(*finishing.rank));
  if (!rendezvous.leads()) {
    while (const auto order = rendezvous.awaitOrder()) rendezvous.report(follow(*order, rendezvous));
    if (repacking) repacking->await();
    // The launcher may kill the whole job as soon as one rank ends.
    if (rendezvous.awaitEnd() && repacking) repacking->publish();
    return 0;
  }
  tellRank(recorder::kLeadingSign);
  Kept kept = Kept::Trace;
  try {
    rendezvous.awaitArrivals();
    kept = Leader(rendezvous).finish(formats);
  } catch (const std::exception& error) {
    if (!recorderSaidWhy()) say(fmt::format("no trace was written: {}", error.what()));
  }
  if (repacking) repacking->publish();
  // First, since the launcher may kill this process as soon as the others have gone.
  finalize::keepOnly(kept, finishing.folder);
  rendezvous.close();
  if (kept == Kept::Nothing) rmdir(finishing.folder.c_str());
  return 0;
}

const Registration kFinish({
    .name = "finish",
    .example = "mpitap finish /scratch/mpitap-trace --rank 0 --format otf2",
    .options = {{"DIR", &finishing.folder, "The trace's folder", "", true},
                {"--rank", &finishing.rank, "The rank whose journal was just closed", "RANK", true},
                {"--format", &finishing.formats, "What to write", "LIST", true},
                {"--patience", &finishing.patience, "How long to wait for one that makes no progress",
                 "SECONDS"},
                {"--max-size", &finishing.maxSize,
                 "The archive's bytes for each rank, if it was not asked for", "BYTES"},
                {"--max-total", &finishing.maxTotal, "With that, the bytes of the whole folder", "BYTES"},
                {"--elapsed", &finishing.elapsed, "With that, how long the job ran", "SECONDS"},
                {"--summaries", &finishing.summaries, "A folder that gets a copy of the summary", "DIR"},
                {"--watched", &finishing.watched, "Show the rank signs of progress, on stderr"},
                {"--exited", &finishing.exited, "The program never finalized MPI"}},
    .run = finish,
});

}  // namespace
}  // namespace mpitap::cli::finish_command

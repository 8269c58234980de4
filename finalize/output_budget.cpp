#include "finalize/output_budget.h"

#include <fmt/core.h>

#include <algorithm>

#include "journal/format/format.h"
#include "support/in_job/free_room.h"
#include "support/outside_job/words.h"

namespace mpitap::finalize {
namespace {

// An archive takes so many times the bytes of the journals, unpacked.
constexpr std::uint64_t kLeastGrowthOfEvents = 4;
constexpr std::uint64_t kUsualGrowthOfEvents = 10;
constexpr std::uint64_t kLeastGrowthOfSamples = 2;

// A rank writes about 100 MB of archive a second. By default that may take a second, or a twentieth of
// the run.
constexpr std::uint64_t kQuickToWrite = 100'000'000;
constexpr std::uint64_t kForEachSecondOfRun = 5'000'000;

constexpr std::uint64_t kAlwaysAllowed = 1 << 20;  // whatever --max-size says

}  // namespace

std::uint64_t bytesAt(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  const auto sizeOf = [](const fs::path& file) {
    std::error_code isNoFile;
    const std::uint64_t size = fs::file_size(file, isNoFile);
    return isNoFile ? 0 : size;
  };
  std::uint64_t bytes = sizeOf(path);
  std::error_code error;
  for (fs::recursive_directory_iterator entry(path, error); !error && entry != end(entry);
       entry.increment(error))
    bytes += sizeOf(entry->path());
  return bytes;
}

OutputBudget::OutputBudget(const trace::Job& job, const std::optional<Defaults>& defaults) : job_(job) {
  // Programs also write results after MPI_Finalize.
  if (const auto free = support::freeRoom(job.folder))
    limitTo(defaults ? *free / 4 : *free / 10 * 9,
            "the disk has only " + support::bytesWords(static_cast<double>(*free)) + " free");
  if (!defaults) return;
  const auto ranks = static_cast<std::uint64_t>(job.ranks());
  const std::uint64_t ofRanks =
      std::max(std::min(defaults->maxSize, UINT64_MAX / ranks) * ranks, kAlwaysAllowed);
  limitTo(ofRanks, "the ranks' size limit allows " + support::bytesWords(static_cast<double>(ofRanks)));
  const std::uint64_t journals = bytesAt(journal::journalFolder(job.folder));
  limitTo(defaults->maxTotal - std::min(defaults->maxTotal, journals),
          "the whole trace may have " + support::bytesWords(static_cast<double>(defaults->maxTotal)));
  mostOfRank_ = std::max(kQuickToWrite, defaults->elapsedSeconds * kForEachSecondOfRun);
}

void OutputBudget::limitTo(std::uint64_t bytes, std::string why) {
  if (bytes >= most_) return;
  most_ = bytes;
  why_ = std::move(why);
}

void OutputBudget::requireArchiveMayFit(std::uint64_t bytesOfSamples) const {
  const std::uint64_t all = job_.journalBytes();
  std::uint64_t largest = 0;
  for (trace::Rank rank = 0; rank < job_.ranks(); ++rank)
    largest = std::max(largest, job_.journalBytesOf(rank));
  requireFits(kLeastGrowthOfEvents * all + kLeastGrowthOfSamples * bytesOfSamples);
  if (kUsualGrowthOfEvents * largest > mostOfRank_) {
    throw TooLarge(fmt::format("it would take about {}, and so hold the job up",
                               support::bytesWords(static_cast<double>(kUsualGrowthOfEvents * all))));
  }
}

void OutputBudget::requireFits(std::uint64_t bytes) const {
  if (bytes > most_)
    throw TooLarge(
        fmt::format("it would take over {}, and {}", support::bytesWords(static_cast<double>(bytes)), why_));
}

}  // namespace mpitap::finalize

#include "recorder/output/output_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <ctime>
#include <thread>

#include "journal/format/format.h"
#include "recorder/output/formats.h"
#include "recorder/output/job_key.h"
#include "support/in_job/folder_names.h"
#include "support/in_job/free_room.h"
#include "support/in_job/system.h"

namespace mpitap::recorder {
namespace {

using namespace std::chrono_literals;

const std::error_code kTaken = std::make_error_code(std::errc::file_exists);
const std::error_code kNoWorkingFolder = std::make_error_code(std::errc::destination_address_required);
constexpr auto kPause = 5ms;
// Ranks that their launcher does not name join only a folder that was claimed this many seconds ago at most.
constexpr std::time_t kLongestStart = 120;

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

// A network file system would remember a name that was looked up too early as missing, and so hide it from
// this host at the job's end.
bool lists(const std::string& folder, const auto& isWanted) {
  bool found = false;
  support::forEachName(folder.c_str(), [&](std::string_view name, int) { found = found || isWanted(name); });
  return found;
}

bool isDefinitions(std::string_view name) { return name.ends_with(".defs"); }

// Output that outlived its key is still an earlier trace.
bool holdsUnclaimedTrace(const std::string& folder) {
  const std::string journal = journal::journalFolder(folder);
  const auto isOutput = [&](std::string_view name) {
    const auto isIts = [&](const Format& format) { return name == format.output; };
    if (name == kSummaryName)
      return support::readStart(folder + '/' + kSummaryName, kStartOfSummary.size()) == kStartOfSummary;
    return name == "traces" || std::ranges::any_of(kFormats, isIts);
  };
  const auto isKey = [](std::string_view name) { return name == journal::kJobKeyName; };
  return !exists(journal::jobKeyPath(journal)) &&
         (lists(journal, isDefinitions) || lists(folder, isOutput)) && !lists(journal, isKey);
}

std::time_t ageOf(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 ? std::time(nullptr) - status.st_mtime : 0;
}

// The file appears whole, unless the file system has no links.
std::error_code createKey(const std::string& path, const std::string& line, std::uint64_t token) {
  const std::string draft = path + '.' + std::to_string(token);
  if (const auto error = journal::writeNewFile(draft, std::as_bytes(std::span{line}))) return error;
  auto error = link(draft.c_str(), path.c_str()) == 0 ? std::error_code{} : support::lastError();
  unlink(draft.c_str());
  if (!error || error == kTaken) return error;
  journal::AppendFile file;
  if ((error = file.create([&] { return path; }))) return error;
  if ((error = file.append(std::as_bytes(std::span{line}))) || (error = file.close())) unlink(path.c_str());
  return error;
}

bool mayPass(std::error_code error) {
  return error.value() == EINTR || error.value() == EIO || error.value() == ESTALE;
}

// Gives kTaken if the folder is another job's.
std::error_code claimKey(const std::string& path, const std::string& key, std::uint64_t token,
                         std::chrono::seconds patience) {
  const std::string line = key + '\n';
  std::error_code error;
  for (auto waited = 0ms; waited < patience; waited += kPause) {
    const std::string owner = support::readFile(path, error);
    if (owner.ends_with('\n')) return owner == line ? std::error_code{} : kTaken;
    if (error == std::errc::no_such_file_or_directory) {
      if (const auto failure = createKey(path, line, token); failure != kTaken) return failure;
    } else if (error == std::errc::permission_denied) {
      return exists(path) ? kTaken : error;
    } else if (ageOf(path) > std::max(patience.count(), kLongestStart)) {
      return kTaken;
    } else if (error && !mayPass(error)) {
      return error;
    }
    std::this_thread::sleep_for(kPause);
  }
  return error ? error : kTaken;
}

// Frees the folder for the next claim, unless another rank is in it.
void releaseKey(const std::string& journal, const std::string& key) {
  const std::string path = journal::jobKeyPath(journal);
  if (!lists(journal, isDefinitions) && support::readFile(path) == key + '\n') unlink(path.c_str());
}

// Under the same key: a script may start several programs, and a word in MPITAP_JOB may be used again.
bool isEarlierRun(const std::string& journal) {
  return exists(journal::finishedPath(journal)) ||
         (!jobKey().isShared && ageOf(journal::jobKeyPath(journal)) > kLongestStart);
}

std::uint64_t newToken() {
  const std::string unique = support::hostName() + ' ' + std::to_string(getpid()) + ' ' +
                             std::to_string(std::chrono::system_clock::now().time_since_epoch().count());
  return journal::hashBytes(std::as_bytes(std::span{unique})) | 1;
}

std::string adviceAbout(std::error_code error) {
  if (error == std::errc::file_too_large) return "Raise 'ulimit -f'";
  if (support::isOutOfDescriptors(error)) return "Raise 'ulimit -n'";
  if (error == std::errc::not_enough_memory) return "Leave the job more memory";
  return std::string(support::isOutOfRoom(error) ? "Make room, or choose" : "Choose") +
         " another folder with -o or MPITAP_OUTPUT";
}

}  // namespace

std::error_code OutputFolder::claim(const Settings& settings, int rank, int size,
                                    journal::AppendFile& definitions) {
  rank_ = rank;
  size_ = size;
  key_ = folderKey(size);
  if (token_ == 0) token_ = newToken();
  if (!settings.output.starts_with('/')) {
    const std::lock_guard lock(mutex_);
    claimed_ = known_ = settings.output;
    return kNoWorkingFolder;
  }
  for (int serial = 0;; ++serial) {
    const std::string folder = serial == 0 ? settings.output : settings.output + '.' + std::to_string(serial);
    if (holdsUnclaimedTrace(folder)) continue;
    const std::string journal = journal::journalFolder(folder);
    auto error = support::makeFolders(journal);
    if (!error)
      error = claimKey(journal::jobKeyPath(journal), key_, token_, std::chrono::seconds(settings.patience));
    if (error == kTaken || (!error && isEarlierRun(journal))) continue;
    follow(folder);
    if (!error) error = createDefinitions(definitions);
    if (error != kTaken) return error;
  }
}

std::error_code OutputFolder::claimAgain(const Settings& settings, int rank, int size,
                                         journal::AppendFile& definitions) {
  definitions.close();
  unlink(journal::definitionsPath(journal(), rank_).c_str());
  // Ranks of a larger job would split, as some would find the folder taken and later ones free.
  if (size != size_ && size == 1) releaseKey(journal(), key_);
  if (size != size_) return claim(settings, rank, size, definitions);
  rank_ = rank;
  // The rank that has this name by mistake is leaving MPI_Init too.
  auto error = createDefinitions(definitions);
  for (auto waited = 0ms; error == kTaken && waited < std::chrono::seconds(settings.patience);
       waited += kPause) {
    std::this_thread::sleep_for(kPause);
    error = createDefinitions(definitions);
  }
  return error;
}

std::error_code OutputFolder::createDefinitions(journal::AppendFile& definitions) const {
  return definitions.create([this] { return journal::definitionsPath(journal(), rank_); });
}

void OutputFolder::follow(const std::string& folder) {
  journal_.open(journal::journalFolder(folder), O_PATH | O_DIRECTORY);
  const std::lock_guard lock(mutex_);
  claimed_ = known_ = folder;
}

std::string OutputFolder::lastKnownPath() const {
  const std::lock_guard lock(mutex_);
  return known_;
}

std::string OutputFolder::path() const {
  const auto holdsOurJournal = [this](const std::string& folder) {
    const auto status = journal::statusOf(journal::journalFolder(folder));
    return status && status->isSameFile(journal_.statusWhenOpened());
  };
  std::string folder = lastKnownPath();
  if (!journal_.status() || holdsOurJournal(folder)) return folder;
  std::string moved = support::realPath("/proc/self/fd/" + std::to_string(journal_.number()));
  moved.erase(moved.rfind('/'));
  if (!holdsOurJournal(moved)) return folder + " (deleted)";
  const std::lock_guard lock(mutex_);
  return known_ = moved;
}

std::string OutputFolder::journal() const { return journal::journalFolder(path()); }

std::optional<std::uint64_t> OutputFolder::freeRoom() const {
  return journal_.status() ? support::freeRoom(journal_.number()) : support::freeRoom(journal());
}

std::string OutputFolder::complaintAboutClaim(std::error_code error) const {
  std::string cause = error.message();
  if (error == kTaken) cause = "another process has the journal of rank " + std::to_string(rank_);
  if (error == kNoWorkingFolder) cause = "the working folder has been deleted";
  return "cannot write a trace in " + lastKnownPath() + ": " + cause + "; the job runs untraced. " +
         adviceAbout(error);
}

std::string OutputFolder::complaintAboutWriting(std::error_code error) const {
  const std::string start = "cannot write the journal in " + lastKnownPath() + ": ";
  const std::string outcome = "; the job goes on, and its trace ends here";
  if (error == std::errc::no_such_file_or_directory) return start + "it was deleted, or moved away" + outcome;
  if (error == journal::kSpoilt)
    return start + "one of its files was truncated or overwritten, or its disk failed" + outcome;
  return start + error.message() + outcome + ". " + adviceAbout(error);
}

std::string OutputFolder::complaintAboutRoom(std::error_code error) const {
  return "the disk of " + lastKnownPath() +
         (error ? " is full (" + error.message() + ")" : " is nearly full") +
         ", so the trace has given up all but its first calls to leave the job that room, and only counts "
         "later "
         "ones. " +
         adviceAbout(std::make_error_code(std::errc::no_space_on_device));
}

std::string OutputFolder::remarkAboutKey() const {
  if (jobKey().isShared || size_ == 1) return {};
  return "the launcher's name for this job is not to be seen, so its ranks take each other for one job "
         "because "
         "they start together. If another job may start in the same folder, give each a new word in --job or "
         "MPITAP_JOB";
}

std::string OutputFolder::remarkAboutRenaming() const {
  path();
  const std::lock_guard lock(mutex_);
  if (known_ == claimed_) return {};
  return "the folder " + claimed_ + " was renamed to " + known_ + " during the run; the trace goes on there";
}

}  // namespace mpitap::recorder

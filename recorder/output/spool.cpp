#include "recorder/output/spool.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <functional>
#include <utility>

#include "support/in_job/system.h"

namespace mpitap::recorder {
namespace {

using journal::BlockStore;

constexpr const char* kInMemory = "the newest calls wait in memory, so a killed job loses its last second";
constexpr const char* kSpoolAdvice = "Name a local folder with room in --spool or MPITAP_SPOOL";

}  // namespace

void Spool::open(const std::string& wanted, const OutputFolder& output, journal::SpooledFile& definitions) {
  output_ = &output;
  definitions_ = &definitions;
  rank_ = output.rank();
  namedIn_ = output.journal();
  folderIsLocal_ = support::isLocal(namedIn_);
  if (wanted.empty() && folderIsLocal_) return;
  const std::vector<std::string> parents = wanted.empty() ? localTemporaryFolders() : std::vector{wanted};
  sweepSpools(parents);
  std::error_code error;
  for (const std::string& parent : parents) {
    error = folder_.make(parent, journal::definitionsPath(namedIn_, rank_));
    if (!error) return;
  }
  if (error) return complainOfSpool(parents.back(), error);
  owner_.remark("spool", "none of " + output.path() + ", $TMPDIR, /tmp and /dev/shm is on a local disk; " +
                             kInMemory + ". " + kSpoolAdvice);
}

void Spool::complainOfSpool(const std::string& parent, std::error_code error) const {
  owner_.remark("spool", "cannot use the spool " + parent + ": " + error.message() + "; " +
                             (folderIsLocal_ ? "going on without it, and nothing is lost" : kInMemory) +
                             ". " + kSpoolAdvice);
}

void Spool::relayDefinitions() {
  if (!relays() || std::exchange(relaysDefinitions_, true)) return;
  journal::SpooledFile::Relay relay{.hurry = [this] { hurry(); }};
  if (!path().empty()) relay.spooledPath = [this] { return journal::definitionsPath(path(), rank_); };
  folder_.setDestination(journal::definitionsPath(namedIn_, rank_));  // MPI may have renumbered the rank
  definitions_->startRelay(relay);
  startCopying();
}

// Where the journal's folder is now is a question to its server.
BlockStore::Place Spool::placeOf(std::uint32_t thread, BlockStore::Home home) const {
  return {home == BlockStore::Home::Folder ? output_->journal() : "", path(), rank_, thread,
          output_->token()};
}

std::error_code Spool::attach(BlockStore& store, std::uint32_t thread) {
  const std::shared_lock names(namesMutex_);
  std::optional<journal::SpooledFile::Relay> relay;
  if (relays()) {
    relay = {.hurry = [this] { hurry(); }, .earlier = definitions_};
    startCopying();
  }
  auto error =
      store.createEvents([this, thread](BlockStore::Home home) { return placeOf(thread, home); }, relay);
  if (!error) error = mapTail(store);
  const std::lock_guard lock(storesMutex_);
  stores_.push_back(&store);
  threads_ = std::max(threads_, thread + 1);
  return error;
}

std::error_code Spool::mapTail(BlockStore& store) {
  if (!path().empty()) {
    const std::error_code error = store.mapTail(BlockStore::Home::Spool).error;
    if (error) complainOfSpool(path().substr(0, path().rfind('/')), error);
    if (!error || !folderIsLocal_) return {};
  }
  if (folderIsLocal_) {
    const auto [error, refusedMapping] = store.mapTail(BlockStore::Home::Folder);
    if (!refusedMapping) return error;
    owner_.remark("spool", "cannot map a file in " + output_->path() + ": " + error.message() + "; " +
                               kInMemory + ". " + kSpoolAdvice);
  }
  startCopying();
  return {};
}

void Spool::startCopying() {
  if (copying_.exchange(true) || keeper_.runsHere()) return;
  owner_.remark("copying", "cannot start the thread that copies the newest calls to " + output_->path() +
                               "; after a kill they are missing there");
}

void Spool::hurry() {
  hurried_ = true;
  keeper_.wake();
}

std::chrono::nanoseconds Spool::copyIfDue() {
  using Timer = std::chrono::steady_clock;
  if (!copying_) return std::chrono::nanoseconds::max();
  if (hurried_.exchange(false) || Timer::now() >= nextCopy_) {
    copyToFolder();
    nextCopy_ = Timer::now() + std::chrono::seconds(1);
  }
  return nextCopy_ - Timer::now();
}

std::error_code Spool::close(BlockStore& store) {
  {
    const std::scoped_lock lock(copyMutex_, storesMutex_);
    std::erase(stores_, &store);
  }
  const std::shared_lock names(namesMutex_);
  const auto error = store.close();
  keepsFailedStore_ |= store.spoolHasMore();
  return error;
}

std::error_code Spool::renameFiles(int rank) {
  const std::scoped_lock lock(copyMutex_, namesMutex_);
  const std::string folder = output_->journal();
  std::error_code error;
  const auto rename = [&](const std::string& from, const std::string& to) {
    if (std::rename(from.c_str(), to.c_str()) != 0 && errno != ENOENT) error = support::lastError();
  };
  for (std::uint32_t thread = 0; thread < threads_; ++thread) {
    for (const auto name : {journal::eventsPath, journal::tailPath, journal::tailCopyPath})
      rename(name(namedIn_, rank_, thread), name(folder, rank, thread));
    for (std::uint64_t generation = 0; generation < journal::kSegments; ++generation) {
      rename(journal::segmentPath(namedIn_, rank_, thread, generation),
             journal::segmentPath(folder, rank, thread, generation));
      if (path().empty()) continue;
      rename(journal::unsentPath(journal::segmentPath(path(), rank_, thread, generation)),
             journal::unsentPath(journal::segmentPath(path(), rank, thread, generation)));
    }
    if (path().empty()) continue;
    rename(journal::tailPath(path(), rank_, thread), journal::tailPath(path(), rank, thread));
    rename(journal::unsentPath(journal::eventsPath(path(), rank_, thread)),
           journal::unsentPath(journal::eventsPath(path(), rank, thread)));
  }
  rank_ = rank;
  namedIn_ = folder;
  return error;
}

// They stay valid for as long as copyMutex_ is held.
std::vector<BlockStore*> Spool::stores() {
  const std::lock_guard lock(storesMutex_);
  return stores_;
}

bool Spool::copyToFolder(bool isLast) {
  bool whole = true;
  const auto tell = [&](std::error_code error) {
    whole &= !error;
    if (error && !support::isOutOfDescriptors(error)) owner_.cannotWrite(error);
  };
  const std::lock_guard lock(copyMutex_);
  for (BlockStore* const store : stores()) tell(store->copyToFolder(isLast));
  if (definitions_ != nullptr) tell(definitions_->send());
  return whole;
}

void Spool::remove() {
  bool whole = !keepsFailedStore_;
  const auto tell = [&](std::error_code error) {
    whole &= !error;
    if (error) owner_.cannotWrite(error);
    keeper_.showProgress();
  };
  const std::lock_guard lock(copyMutex_);
  copying_ = false;
  for (BlockStore* const store : stores()) tell(store->leaveSpool());
  if (definitions_ != nullptr) tell(definitions_->endRelay());
  if (!whole && definitions_ != nullptr) definitions_->endRelay();  // room may have been given back just now
  if (whole || owner_.hasGivenRoomBack()) folder_.remove();
}

}  // namespace mpitap::recorder

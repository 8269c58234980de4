#include "recorder/output/spool_folder.h"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <functional>
#include <memory>

#include "journal/write/append_file.h"
#include "recorder/output/messages.h"
#include "recorder/quiet_thread.h"
#include "recorder/thread/slow_path.h"
#include "support/in_job/bell.h"
#include "support/in_job/folder_names.h"
#include "support/in_job/system.h"
#include "support/in_job/text.h"

namespace mpitap::recorder {
namespace {

constexpr std::string_view kSpoolPrefix = "mpitap-spool-";
constexpr std::string_view kOwnerName = "owner";  // it holds the rank's pid, a blank, and the destination
constexpr std::time_t kLongestKept = std::time_t{7} * 24 * 3600;

std::string ownerPath(const std::string& spool) { return spool + '/' + std::string(kOwnerName); }

// The owner's file goes last, so that a later sweep finishes what a kill cuts short.
void removeSpool(const std::string& spool) {
  support::forEachName(spool.c_str(), [](std::string_view name, int folder) {
    if (name != kOwnerName) unlinkat(folder, name.data(), 0);
  });
  unlink(ownerPath(spool).c_str());
  rmdir(spool.c_str());
}

// It keeps the hole at the start of an unsent file.
std::error_code copySparse(const std::string& from, const std::string& to) {
  journal::OwnDescriptor source;
  journal::OwnDescriptor target;
  auto error = source.open(from, O_RDONLY | O_NOFOLLOW);
  if (!error) error = target.open(to, O_WRONLY | O_CREAT | O_TRUNC);
  std::vector<std::byte> piece(256 << 10);
  for (off_t at = 0; !error && (at = lseek(source.number(), at, SEEK_DATA)) >= 0;) {
    const ssize_t size = pread(source.number(), piece.data(), piece.size(), at);
    if (size <= 0) return std::make_error_code(std::errc::io_error);
    error = journal::writeAt(target.number(), std::span(piece).first(size), at);
    at += size;
  }
  return error ? error : target.close();
}

std::error_code deliverFile(const std::string& from, const std::string& to) {
  const auto source = journal::statusOf(from);
  const auto sent = to.ends_with(".unsent") ? journal::statusOf(to.substr(0, to.rfind('.'))) : std::nullopt;
  if (source && sent && sent->size == source->size) return {};
  const std::string draft = std::string(to).insert(to.rfind('/') + 1, 1, '.');
  auto error = copySparse(from, draft);
  if (!error && std::rename(draft.c_str(), to.c_str()) != 0) error = support::lastError();
  if (error) unlink(draft.c_str());
  return error;
}

// Returns whether the spool is no longer needed. Its rank's definitions name it, and those of a later job in
// the same folder do not. A trace that is not there may have been renamed, and still need the spool.
bool deliver(const std::string& spool, const std::string& definitions) {
  if (support::readFile(definitions).find(spool) == std::string::npos) return false;
  std::error_code error;
  const std::string folder = definitions.substr(0, definitions.rfind('/') + 1);
  support::forEachName(spool.c_str(), [&](std::string_view name, int) {
    if (name != kOwnerName && !error)
      error = deliverFile(spool + '/' + std::string(name), folder + std::string(name));
  });
  return !error;
}

// The lock tells of a rank in another container, and the pid of one whose program has closed all descriptors.
// The lock also keeps two sweeps apart.
void sweepIfDead(const std::string& spool, bool isOld) {
  journal::OwnDescriptor owner;
  if (owner.open(ownerPath(spool), O_RDWR | O_NOFOLLOW)) return;
  const std::string text = support::readFile(ownerPath(spool));
  const std::size_t blank = text.find(' ');
  pid_t pid = 0;
  std::from_chars(text.data(), text.data() + text.size(), pid);
  if (blank == std::string::npos || pid <= 0 || (pid != getpid() && !isOld && kill(pid, 0) == 0) ||
      flock(owner.number(), LOCK_EX | LOCK_NB) != 0)
    return;
  if (deliver(spool, text.substr(blank + 1)) || isOld) removeSpool(spool);
}

// Old markers go meanwhile.
std::vector<std::pair<std::string, bool>> findSpools(const std::vector<std::string>& parents) {
  std::vector<std::pair<std::string, bool>> spools;  // and whether each is old
  for (const std::string& parent : parents) {
    support::forEachName(parent.c_str(), [&](std::string_view name, int folder) {
      struct stat status {};
      if (!name.starts_with("mpitap-") || fstatat(folder, name.data(), &status, AT_SYMLINK_NOFOLLOW) != 0 ||
          status.st_uid != geteuid())
        return;
      const bool isOld = std::time(nullptr) - status.st_mtime > kLongestKept;
      if (name.starts_with(kMarkerPrefix) && isOld) unlinkat(folder, name.data(), 0);
      if (name.starts_with(kSpoolPrefix) && S_ISDIR(status.st_mode))
        spools.emplace_back(parent + '/' + std::string(name), isOld);
    });
  }
  return spools;
}

}  // namespace

std::error_code SpoolFolder::make(const std::string& parent, const std::string& definitions) {
  std::string made = parent + '/' + std::string(kSpoolPrefix) + "XXXXXX";
  if (const auto error = support::makeFolders(parent)) return error;
  if (mkdtemp(made.data()) == nullptr) return support::lastError();
  auto error = owner_.open(ownerPath(made), O_RDWR | O_CREAT);
  if (!error) flock(owner_.number(), LOCK_EX | LOCK_NB);
  if (!error) error = setDestination(definitions);
  if (!error) return path_ = made, error;
  owner_.close();
  removeSpool(made);
  return error;
}

std::error_code SpoolFolder::setDestination(const std::string& definitions) const {
  if (!owner_.status()) return {};
  const std::string text = std::to_string(getpid()) + ' ' + definitions;
  if (const auto error = journal::writeAt(owner_.number(), std::as_bytes(std::span(text)), 0)) return error;
  return ftruncate(owner_.number(), std::ssize(text)) == 0 ? std::error_code{} : support::lastError();
}

void SpoolFolder::remove() const {
  if (!path_.empty()) removeSpool(path_);
}

// Job scripts often put $TMPDIR on the network too.
std::vector<std::string> localTemporaryFolders() {
  std::vector<std::string> folders{support::temporaryFolder(), "/tmp", "/dev/shm"};
  std::erase_if(folders, std::not_fn(support::isLocal));
  return folders;
}

void sweepSpoolsPatiently(const std::vector<std::string>& parents) {
  for (const auto& [spool, isOld] : findSpools(parents)) sweepIfDead(spool, isOld);
}

void sweepSpools(const std::vector<std::string>& parents) {
  const auto spools = findSpools(parents);
  if (spools.empty()) return;
  const auto done = std::make_shared<support::Bell>();
  const auto error = startQuietThread([spools, done] {
    slowPath([&] {
      for (const auto& [spool, isOld] : spools) sweepIfDead(spool, isOld);
    });
    done->ring();
  });
  if (!error) done->wait(0, support::kSecond);
}

}  // namespace mpitap::recorder

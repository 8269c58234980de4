#include "collectors/sampling/open_files.h"

#include <fcntl.h>

#include <utility>

#include "collectors/sampling/system_calls.h"

namespace mpitap::collectors {
namespace {

constexpr Nanoseconds kActiveFor = 2'000'000'000;

}  // namespace

OpenFiles::Guess OpenFiles::likeliest(const ThreadStatus& thread, Nanoseconds now) {
  if (now >= nextScan_) nextScan_ = now + pauseAfter([&] { scan(thread, now); });
  return {likeliest_.path, now - likeliest_.activeAt < kActiveFor};
}

void OpenFiles::scan(const ThreadStatus& thread, Nanoseconds now) {
  const Transfers total = transfersOfProcess();
  const Transfers added = total - std::exchange(transfers_, total);
  recent_.bytesRead = recent_.bytesRead / 2 + added.bytesRead;
  recent_.bytesWritten = recent_.bytesWritten / 2 + added.bytesWritten;
  const int wrongMode = recent_.bytesWritten >= recent_.bytesRead ? O_RDONLY : O_WRONLY;
  const bool isFirstScan = nextScan_ == 0;
  // A file that has been closed stays the guess for a while, since short-lived ones are seldom caught open.
  if (now - likeliest_.seenAt >= kActiveFor) likeliest_ = {};
  std::map<int, File> before = std::exchange(files_, {});
  for (const int descriptor : thread.descriptors()) {
    File file{thread.pathOfDescriptor(descriptor)};
    if (!isProgramsFile(file.path, journalFolder_)) continue;
    const auto [position, mode] = thread.positionAndModeOf(descriptor);
    const File old = before[descriptor].path == file.path ? before[descriptor] : File{};
    const std::uint64_t movement = std::max(position, old.position) - std::min(position, old.position);
    const bool hasMoved = 8 * movement > std::max(recent_.bytesWritten, recent_.bytesRead);
    file.position = position;
    file.seenAt = now;
    file.activeAt = hasMoved ? now : old.activeAt;
    file.isLog = !hasMoved && (old.isLog || (movement != 0 && !old.path.empty()));
    // A new file is second to one that has moved. Among idle ones, pread() and pwrite() leave theirs at 0.
    if (!hasMoved && old.path.empty()) file.activeAt = isFirstScan ? Nanoseconds{position == 0} : now - 1;
    const bool isBetter =
        file.activeAt >= likeliest_.activeAt && (!file.isLog || now - file.activeAt < kActiveFor);
    if (mode != wrongMode && (isBetter || file.path == likeliest_.path)) likeliest_ = file;
    files_[descriptor] = std::move(file);
  }
}

}  // namespace mpitap::collectors

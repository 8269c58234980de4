#include "support/in_job/free_room.h"

#include <fcntl.h>
#include <sys/quota.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace mpitap::support {
namespace {

constexpr std::uint64_t kUnknownRoom = UINT64_MAX;

std::uint64_t leftOfQuota(int descriptor, int kind, unsigned id) {
  constexpr long kQuotactlFd = 443;  // since Linux 5.14; older headers lack it
  constexpr std::uint64_t kBlock = 1024;
  dqblk quota{};
  if (syscall(kQuotactlFd, descriptor, QCMD(static_cast<unsigned>(Q_GETQUOTA), kind), id, &quota) != 0)
    return kUnknownRoom;
  const std::uint64_t limit =
      kBlock * (quota.dqb_bsoftlimit != 0 ? quota.dqb_bsoftlimit : quota.dqb_bhardlimit);
  return limit == 0 ? kUnknownRoom : limit - std::min<std::uint64_t>(limit, quota.dqb_curspace);
}

}  // namespace

std::optional<std::uint64_t> freeRoom(int descriptor) {
  std::uint64_t room =
      std::min(leftOfQuota(descriptor, USRQUOTA, geteuid()), leftOfQuota(descriptor, GRPQUOTA, getegid()));
  if (struct statfs disk{}; fstatfs(descriptor, &disk) == 0 && disk.f_blocks != 0)
    room = std::min<std::uint64_t>(room, disk.f_bavail * (disk.f_frsize != 0 ? disk.f_frsize : disk.f_bsize));
  return room == kUnknownRoom ? std::nullopt : std::optional(room);
}

std::optional<std::uint64_t> freeRoom(const std::string& path) {
  const int descriptor = open(path.c_str(), O_PATH | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  const auto room = freeRoom(descriptor);
  close(descriptor);
  return room;
}

bool isOutOfRoom(std::error_code error) { return error.value() == ENOSPC || error.value() == EDQUOT; }

}  // namespace mpitap::support

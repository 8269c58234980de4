#include "finalize/collection.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <random>

#include "support/in_job/descriptors.h"
#include "support/in_job/system.h"

namespace mpitap::finalize {
namespace {

constexpr int kPatienceMs = 1000;
constexpr unsigned kLongestTry = 60;  // seconds

// Returns errno. It follows a fork, so it makes only system calls.
int writeForStaff(const char* folder, const char* path, const std::string& text) {
  struct stat status {};
  if (stat(folder, &status) != 0) return errno;
  const int file = open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
  if (file < 0) return errno;
  // Only then does the file get the folder's group. The user's own group may hold all users.
  if ((status.st_mode & S_ISGID) != 0) fchmod(file, 0640);
  errno = ENOSPC;  // a short write sets none
  if (write(file, text.data(), text.size()) == std::ssize(text) && close(file) == 0) return 0;
  const int error = errno;
  unlink(path);
  return error;
}

}  // namespace

// A process cannot end while one of its threads hangs in a file system. So a child writes, which holds none
// of the descriptors that the launcher waits for, and which nobody reaps.
std::error_code addToCollection(const std::filesystem::path& folder, const std::string& summary) {
  std::random_device chance;
  const std::string path = folder / fmt::format("{:08x}{:08x}{:08x}.json", chance(), chance(), chance());
  std::array<int, 2> answer{};
  if (pipe2(answer.data(), O_CLOEXEC) != 0) return support::lastError();
  const pid_t child = fork();
  if (child == 0) {
    dup2(answer[1], STDIN_FILENO);
    support::closeDescriptorsFrom(STDIN_FILENO + 1);
    alarm(kLongestTry);
    const int error = writeForStaff(folder.c_str(), path.c_str(), summary);
    _exit(write(STDIN_FILENO, &error, sizeof error) > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
  }
  int error = child < 0 ? errno : ETIMEDOUT;
  close(answer[1]);
  pollfd readable{.fd = answer[0], .events = POLLIN};
  if (child > 0 && poll(&readable, 1, kPatienceMs) > 0 && read(answer[0], &error, sizeof error) <= 0)
    error = EIO;
  close(answer[0]);
  return {error, std::generic_category()};
}

}  // namespace mpitap::finalize

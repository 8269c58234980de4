#include "support/in_job/system.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdint>
#include <cstdlib>
#include <future>

namespace mpitap::support {

std::error_code lastError() { return {errno, std::generic_category()}; }

std::string readFile(const std::string& path) {
  std::error_code ignored;
  return readFile(path, ignored);
}

std::string readFile(const std::string& path, std::error_code& error) {
  std::string text;
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  std::array<char, 512> part{};
  ssize_t size = -1;
  while (file >= 0 && (size = read(file, part.data(), part.size())) > 0) text.append(part.data(), size);
  error = size < 0 ? lastError() : std::error_code{};
  if (file >= 0) close(file);
  return text;
}

std::string readStart(const std::string& path, std::size_t bytes) {
  const int file = open(path.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
  if (file < 0) return "";
  std::string start(bytes, '\0');
  // Unlike read, this takes nothing out of a pipe.
  start.resize(std::max<ssize_t>(pread(file, start.data(), bytes, 0), 0));
  close(file);
  return start;
}

bool isOutOfDescriptors(std::error_code error) {
  return error == std::errc::too_many_files_open || error == std::errc::too_many_files_open_in_system;
}

std::string hostName() {
  utsname names{};
  uname(&names);
  return names.nodename;
}

std::vector<std::string> commandLine(int pid) {
  const std::string text = readFile("/proc/" + std::to_string(pid) + "/cmdline");
  std::vector<std::string> words;
  for (std::size_t start = 0; start < text.size(); start += words.back().size() + 1) {
    words.emplace_back(&text[start]);
  }
  return words;
}

int parentOf(int pid) {
  const std::string status = readFile("/proc/" + std::to_string(pid) + "/status");
  constexpr std::string_view kField = "\nPPid:";
  const std::size_t found = status.find(kField);
  return found == std::string::npos
             ? 0
             : static_cast<int>(std::strtol(&status[found + kField.size()], nullptr, 10));
}

std::string realPath(const std::string& path) {
  std::vector<char> real(PATH_MAX);  // or realpath would use the program's heap
  return realpath(path.c_str(), real.data()) != nullptr ? real.data() : path;
}

std::error_code makeFolders(const std::string& path) {
  if (mkdir(path.c_str(), 0777) == 0 || errno == EEXIST) return {};
  const std::size_t slash = path.rfind('/');
  if (errno != ENOENT || slash == 0 || slash == std::string::npos) return lastError();
  if (const auto error = makeFolders(path.substr(0, slash))) return error;
  return mkdir(path.c_str(), 0777) == 0 || errno == EEXIST ? std::error_code{} : lastError();
}

bool isLocal(const std::string& folder) {
  constexpr std::array<std::uint32_t, 12> kLocalTypes{
      0x0000ef53,  // ext2, ext3 and ext4
      0x58465342,  // XFS
      0x9123683e,  // Btrfs
      0x2fc12fc1,  // ZFS
      0xf2f52010,  // F2FS
      0xca451a4e,  // bcachefs
      0x3153464a,  // JFS
      0x52654973,  // ReiserFS
      0x0000f15f,  // eCryptfs
      0x01021994,  // tmpfs
      0x858458f6,  // ramfs
      0x794c7630,  // overlay
  };
  struct statfs status {};
  return statfs(folder.c_str(), &status) == 0 &&
         std::ranges::count(kLocalTypes, static_cast<std::uint32_t>(status.f_type)) > 0;
}

int withUsualStack(const std::function<int()>& work) {
  constexpr std::size_t kUsual = 8 << 20;
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kUsual);
  pthread_setattr_default_np(&attributes);
  pthread_attr_destroy(&attributes);
  rlimit limit{};
  if (getrlimit(RLIMIT_STACK, &limit) != 0 || limit.rlim_cur >= kUsual) return work();
  return std::async(std::launch::async | std::launch::deferred, work).get();
}

BusErrorsUnblocked::BusErrorsUnblocked() {
  sigset_t bus;
  sigemptyset(&bus);
  sigaddset(&bus, SIGBUS);
  pthread_sigmask(SIG_UNBLOCK, &bus, &before_);
}

BusErrorsUnblocked::~BusErrorsUnblocked() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

void* openPrivately(const char* name, const char* folder) {
  void* const library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
  return library != nullptr ? library
                            : dlopen((std::string(folder) + '/' + name).c_str(), RTLD_NOW | RTLD_LOCAL);
}

}  // namespace mpitap::support

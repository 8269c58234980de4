// Small questions to the operating system.
#pragma once

#include <csignal>
#include <functional>
#include <string>
#include <system_error>
#include <vector>

namespace mpitap::support {

std::error_code lastError();                    // errno
std::string readFile(const std::string& path);  // empty if it cannot be read
std::string readFile(const std::string& path, std::error_code& error);
std::string readStart(const std::string& path, std::size_t bytes);  // of a file that may be large, or a pipe
bool isOutOfDescriptors(std::error_code error);
std::string hostName();
std::vector<std::string> commandLine(int pid);
int parentOf(int pid);  // 0 if unknown
std::string realPath(const std::string& path);
std::error_code makeFolders(const std::string& path);
// Whether the folder is on a kind of file system that is known to lie on this host.
bool isLocal(const std::string& folder);

// Runs `work`, and the threads that it starts, with a usual stack, whatever 'ulimit -s' says.
int withUsualStack(const std::function<int()>& work);

// While it exists, this thread can catch a fault in a mapped file. With SIGBUS blocked, that would kill.
class BusErrorsUnblocked {
 public:
  BusErrorsUnblocked();
  BusErrorsUnblocked(const BusErrorsUnblocked&) = delete;
  BusErrorsUnblocked& operator=(const BusErrorsUnblocked&) = delete;
  ~BusErrorsUnblocked();

 private:
  sigset_t before_{};
};

// Opens a library where the program cannot see its symbols. `folder` is where the build found it, and is
// tried last, so that LD_LIBRARY_PATH can choose another copy. Null if it cannot be opened.
void* openPrivately(const char* name, const char* folder);

}  // namespace mpitap::support

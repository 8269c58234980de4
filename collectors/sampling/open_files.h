// Finds the file that the program is reading or writing, where a system call's descriptor is not known.
// It asks only /proc, so no file server is bothered.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "collectors/sampling/thread_status.h"

namespace mpitap::collectors {

class OpenFiles {
 public:
  struct Guess {
    std::string path;       // empty if no file is open in the direction of the latest transfers
    bool isActive = false;  // it was lately opened, or its position has moved with the transfers
  };

  explicit OpenFiles(std::string journalFolder) : journalFolder_(std::move(journalFolder)) {}

  Guess likeliest(const ThreadStatus& thread, Nanoseconds now);

 private:
  struct File {
    std::string path;
    std::uint64_t position = 0;
    Nanoseconds seenAt = 0;
    Nanoseconds activeAt = 0;
    bool isLog = false;  // its position moves, but by a small part of all bytes
  };

  void scan(const ThreadStatus& thread, Nanoseconds now);

  std::string journalFolder_;
  std::map<int, File> files_;  // by descriptor
  Transfers transfers_;        // the process's, at the last scan
  Transfers recent_;           // in which each earlier scan counts half
  File likeliest_;
  Nanoseconds nextScan_ = 0;
};

}  // namespace mpitap::collectors

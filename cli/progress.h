// A progress bar on stderr, if that is a terminal.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <string>
#include <thread>

#include "trace/job.h"

namespace mpitap::cli {

// Shows how much of the job's journals has been read since this was made, and erases itself at its end.
// Work that reads them again fills the bar again. Short work shows nothing.
class Progress {
 public:
  Progress(const trace::Job& job, std::string activity);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

 private:
  void show(const trace::Job& job, const std::string& activity, std::uint64_t readBefore);

  std::mutex mutex_;
  std::condition_variable wake_;
  bool over_ = false;
  std::thread painter_;
};

}  // namespace mpitap::cli

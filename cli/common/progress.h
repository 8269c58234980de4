// A progress bar on stderr, if that is a terminal.
#pragma once

#include <memory>
#include <string>

#include "support/outside_job/ticker.h"
#include "trace/job.h"

namespace mpitap::cli {

// Shows how much of the job's journals has been read since this was made, and erases itself at its end.
// Work that reads them again fills the bar again. Short work shows nothing.
class Progress {
 public:
  Progress(const trace::Job& job, std::string activity);
  // For work of unknown length, it shows the time so far. A log gets a line each time that has doubled.
  explicit Progress(std::string activity);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

 private:
  bool painted_ = false;
  std::unique_ptr<support::Ticker> painter_;
};

}  // namespace mpitap::cli

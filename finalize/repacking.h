// Shrinks a rank's own events files at the job's end, beside the other work. It is no error if that fails.
#pragma once

#include <list>
#include <string>
#include <thread>

#include "support/outside_job/staging.h"

namespace mpitap::finalize {

class Repacking {
 public:
  Repacking() = default;
  Repacking(const Repacking&) = delete;
  Repacking& operator=(const Repacking&) = delete;
  ~Repacking() { await(); }

  // Begins to write the copies.
  void start(const std::string& traceFolder, int rank);
  void await();
  // Only once nothing reads the journal any more.
  void publish();

 private:
  void writeCopies(const std::string& folder, int rank) noexcept;

  std::list<support::Staging> copies_;
  std::thread thread_;
};

}  // namespace mpitap::finalize

// The recorders of a process. A thread that ends leaves its recorder, with its files and its open requests,
// to the next that begins, so there are only as many as the most threads that used MPI at once.
#pragma once

#include <cstdint>
#include <mutex>
#include <vector>

#include "journal/write/shared_endings.h"
#include "recorder/thread/requests.h"

namespace mpitap::recorder {

class Recorder;

// Recorders are never destroyed. All methods belong inside slowPath().
class Threads {
 public:
  // For the calling thread.
  Recorder* acquire();
  void release(Recorder* recorder);

  // Gives the recorders from before MPI_Init their files.
  void attachAll();
  // Closes the journals of the threads that have ended, and that of `own` unless it is null. Other live
  // threads keep their tails, which readers accept.
  void closeFinished(Recorder* own);
  // In the child of a fork, which has only the calling thread. False if any was inside mpitap.
  bool forgetOthers();

  // Looks for a request in the other recorders' tables.
  Pending takeFromOthers(const Recorder* self, std::uint64_t handle, const void* variable);

 private:
  std::vector<Recorder*> all();

  std::mutex mutex_;
  std::vector<Recorder*> all_;
  std::vector<Recorder*> idle_;
  journal::SharedEndings endings_;
};

// Never destroyed, like the state.
inline Threads& threads() {
  static Threads& instance = *new Threads;
  return instance;
}

}  // namespace mpitap::recorder

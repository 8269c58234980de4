#include "recorder/thread/slow_path.h"

#include <pthread.h>

#include <cerrno>
#include <new>

#include "recorder/output/messages.h"
#include "recorder/output/output.h"
#include "recorder/state.h"

namespace mpitap::recorder {

SlowPath::SlowPath() : errno_(errno) {
  ++depth;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelState_);
}

SlowPath::~SlowPath() {
  pthread_setcancelstate(cancelState_, nullptr);
  --depth;
  errno = errno_;
}

void SlowPath::failed(const std::exception& error) noexcept {
  state().stop();
  try {
    const bool noMemory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    const std::string text = std::string("recording stopped: ") +
                             (noMemory ? "out of memory" : error.what()) + "; the job goes on" +
                             (noMemory ? ". Leave it more memory, or raise 'ulimit -v'" : "");
    // No journal will be claimed now, so the message cannot wait for one.
    output().attached() ? output().lose(text) : sayOnce(kFailureTopic, text);
  } catch (const std::exception&) {
    return;  // not even the message fits in memory
  }
}

}  // namespace mpitap::recorder

#include "collectors/housekeeping.h"

#include <pthread.h>

#include <cerrno>

#include "collectors/process.h"

namespace mpitap::collectors {

Housekeeping::Housekeeping() : errno_(errno) {
  ++depth;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelState_);
}

Housekeeping::~Housekeeping() {
  pthread_setcancelstate(cancelState_, nullptr);
  --depth;
  errno = errno_;
}

void Housekeeping::failed(const std::exception& error) noexcept {
  process().stop();
  try {
    process().lose(std::string("recording stopped: ") + error.what());
  } catch (const std::exception&) {
    return;  // not even the message fits in memory
  }
}

}  // namespace mpitap::collectors

#include "recorder/thread/call.h"

#include "recorder/state.h"
#include "recorder/thread/slow_path.h"
#include "recorder/thread/threads.h"

namespace mpitap::recorder {

void Call::fail(Recorder& recorder, journal::OperationId last, unsigned count) {
  recorder.setBusy(true);
  recorder.writer().publish();  // takes back the awaited requests
  while (count-- > 0) recorder.writer().write(journal::Finished{last - count, journal::Outcome::Failed, 0});
}

Pending Call::takeFromOthers(const Recorder* recorder, std::uint64_t handle, const void* variable) {
  Pending pending{0, Pending::Absent};
  if (state().threadCount() > 1)
    slowPath([&] { pending = threads().takeFromOthers(recorder, handle, variable); });
  return pending;
}

}  // namespace mpitap::recorder

#include "shim/signal_filter.h"

#include "collectors/sampling/timer_source.h"
#include "journal/tail_memory.h"
#include "recorder/process.h"
#include "shim/lifecycle.h"
#include "shim/private_signal.h"

namespace mpitap::shim {
namespace {

bool filterSignal(const CaughtSignal& signal) {
  if (signal.isMended) return recorder::process().sampler().recordRecovery(), false;
  if (signal.number == SIGBUS && signal.isFault && journal::TailMemory::repair(signal.info->si_addr))
    return true;
  recorder::process().sampler().recordFault(signal.number, signal.context,
                                            signal.isFatal || signal.number == SIGABRT);
  return false;
}

}  // namespace

void guardTails() { host().catchSignal(SIGBUS, filterSignal); }

void startSampling() {
  if (recorder::process().settings().sampleRate == 0) return;
  host().useSignalStacks(collectors::dropOwnTimer);
  collectors::limitTimersTo(host().hasSignalStack);
  if (!recorder::process().startSampling([] { return catchPrivateSignal(collectors::takeTimerSnapshot); }))
    return;
  for (const int number : {SIGSEGV, SIGFPE, SIGILL, SIGABRT}) host().catchSignal(number, filterSignal);
}

}  // namespace mpitap::shim

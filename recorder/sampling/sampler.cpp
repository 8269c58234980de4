#include "recorder/sampling/sampler.h"

#include <poll.h>
#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <random>

#include "collectors/clock.h"
#include "collectors/own_memory.h"
#include "collectors/sampling/timer_source.h"
#include "recorder/quiet_thread.h"
#include "recorder/sampling/thread_roll.h"
#include "support/in_job/free_room.h"
#include "support/in_job/thread_sanitizer.h"

namespace mpitap::recorder {
namespace {

using collectors::monotonicTime;
using support::kSecond;

constexpr Nanoseconds kLongestWait = 2 * kSecond;  // for the sampling thread, which a file system may hold up
constexpr Nanoseconds kLongestRound = kSecond / 10;

// Empty if sampling can work here.
std::string obstacle() {
  if (!collectors::ProcessStatus::isVisible()) return "/proc does not show this process";
  if (const auto error = collectors::takePrivateDescriptors())
    return "the system refuses close_range and unshare: " + error.message();
  const std::byte probe{};
  std::byte copy{};
  if (collectors::readOwnMemory(reinterpret_cast<std::uintptr_t>(&probe), {&copy, 1}) == 0)
    return "the system refuses process_vm_readv";
  return {};
}

// A call, a push or a probe writes just below the stack pointer. A large frame leaves that pointer itself
// beyond the stack's end.
bool hasRunOutOfStack(std::uintptr_t stackPointer, std::uintptr_t faultAddress) {
  constexpr std::uintptr_t kReachBelow = 4096;
  std::byte top{};
  return stackPointer - faultAddress <= kReachBelow ||
         collectors::readOwnMemory(stackPointer, {&top, 1}) == 0;
}

}  // namespace

void Sampler::start(Plan plan) {
  if (stage_ != Stage::Unstarted) return;
  stage_ = Stage::Ended;
  if (support::hasThreadSanitizer()) {
    failure_ = "no samples: ThreadSanitizer would take the sampler's descriptors for the program's";
    return;
  }
  if (const char* const library = collectors::StackWalker::missingLibrary()) {
    failure_ = std::string("no samples: cannot open ") + library + "; install libunwind, or use --sample off";
    return;
  }
  plan_ = std::move(plan);
  python_ = collectors::PythonStacks::find();
  collectors::findSystemCallWrappers();
  mpiThread_ = collectors::ownTid();
  stackOfMpiThread_ = reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0));
  process_ = getpid();
  stage_ = Stage::Running;
  if (const auto error = startQuietThread([this] { run(); })) {
    failure_ = "no samples: cannot start a thread: " + error.message();
    stage_ = Stage::Ended;
    return;
  }
  flush();  // so that its file is there before the program can move the folder
}

void Sampler::run() {
  pthread_setname_np(pthread_self(), "mpitap");
  try {
    if (const std::string why = obstacle(); !why.empty()) {
      failure_ = "no samples: " + why;
    } else {
      sample();
    }
  } catch (const std::exception&) {
    failure_ = "samples failed";  // so short that it needs no memory
  }
  stage_ = Stage::Ended;
  answer_.ring();
}

struct Sampler::Rhythm {
  std::minstd_rand random;  // so that looks keep no step with the program
  Nanoseconds nextLook = 0;
  Nanoseconds nextWrite = 0;
  Nanoseconds nextUsage = 0;

  void planLook(const Watch& watch, Nanoseconds now) {
    // A new thread counts only from when it is found.
    const bool polls = now < watch.pollUntil || !watch.counters.ofThread.empty();
    const Nanoseconds usual = watch.period * (polls ? 1 : Nanoseconds{collectors::kSnapshotsHeld} - 1);
    const Nanoseconds play = std::min(watch.period, kLongestRound);
    nextLook = now + std::min(usual, kLongestRound) - play / 2 + static_cast<Nanoseconds>(random()) % play;
  }
};

// Does what is due or wanted. Returns when it looked.
Nanoseconds Sampler::playRound(Watch& watch, ThreadRoll& threads, Rhythm& rhythm, bool last) {
  SampleLog& log = watch.log;
  const bool faulted = faultWanted_;
  const bool flushing = flushWanted_;
  const bool wanted = last || faulted || flushing;
  watch.stacks.beginRound(monotonicTime());
  threads.collect();
  const Nanoseconds now = monotonicTime();
  if (now >= rhythm.nextLook || wanted) {
    threads.look(now);
    rhythm.planLook(watch, now);
  }
  if (now >= rhythm.nextUsage || wanted) {
    log.add(threads.usage());
    rhythm.nextUsage = now + kSecond;
  }
  // A handler that jumps out never returns. But a thread that ends while the process lives has survived.
  if (int tid = faultedThread_; tid != 0 && !faultTaken_ && !threads.has(tid)) {
    if (faultedThread_.compare_exchange_strong(tid, 0)) recovered_ = true;
  }
  if (recovered_.exchange(false)) log.addAfterBatch(journal::Fault{collectors::Clock::now(), 0, 0, 0});
  if (faulted) serveFault(log, watch.stacks, threads);
  if (last) {
    threads.finish();
    log.addAfterBatch(journal::SamplesEnd{collectors::Clock::now()});
  }
  const bool writes = now >= rhythm.nextWrite || wanted;
  if (writes) {
    log.write();
    rhythm.nextWrite = now + (plan_.onNetwork ? kSecond : kSecond / 4);
  }
  if (faulted) faultWanted_ = false;
  if (flushing) flushWanted_ = false;
  if (faulted || flushing) answer_.ring();
  if (writes && !last && !faulted) log.thinIfFull();
  return now;
}

void Sampler::sample() {
  // Until start() rings, its thread may still be inside pthread_create, which blocks the timers' signal.
  request_.wait(0, kLongestWait);
  const Nanoseconds period = kSecond / plan_.rate;
  const bool counts = !plan_.counters.empty();
  if (python_ || counts) collectors::preemptWhenWoken();
  SampleLog log(
      {plan_.path, {plan_.token, static_cast<std::uint64_t>(period)}, plan_.sizeLimit, plan_.onNetwork});
  StackTaker stacks(log, python_.get());
  Watch watch{period, log, stacks,
              [this] { return collectors::timersAreHarmless() && plan_.catchTimerSignal(); }};
  watch.stackOfMpiThread = stackOfMpiThread_;
  watch.counters = plan_.counters;
  if (counts) log.nameCounters(watch.counters);
  ThreadRoll threads(watch, mpiThread_);
  Rhythm rhythm{std::minstd_rand(mpiThread_)};
  for (bool last = false; !last && !log.failure();) {
    const std::uint32_t heard = request_.rings();
    last = stopWanted_;
    const Nanoseconds now = playRound(watch, threads, rhythm, last);
    // Counters and a script's frames are not in a snapshot, so they must be read right after it.
    const bool prompt = counts || stacks.readsScripts() || now < watch.promptUntil;
    if (!last) sleep(heard, rhythm.nextLook, prompt, threads);
  }
  outOfRoom_ = support::isOutOfRoom(log.failure());
  if (log.failure())
    failure_ = "cannot write " + plan_.path + ": " + log.failure().message() + "; samples are missing";
}

void Sampler::serveFault(SampleLog& log, StackTaker& stacks, ThreadRoll& threads) {
  const std::uint32_t thread = threads.indexOf(fault_.tid);
  const std::uint32_t stack = stacks.ofFault(fault_.tid, fault_.registers);
  if (fault_.signal == SIGSEGV && hasRunOutOfStack(fault_.registers.stack(), fault_.address))
    log.addAfterBatch(journal::OutOfStack{thread});
  log.addAfterBatch(journal::Fault{collectors::Clock::now(), thread, fault_.signal, stack});
}

// With `prompt`, the next snapshot ends it too.
void Sampler::sleep(std::uint32_t heard, Nanoseconds until, bool prompt, const ThreadRoll& threads) {
  collectors::ringAtTimerSnapshots(prompt ? &request_ : nullptr);
  const Nanoseconds length = std::max<Nanoseconds>(until - monotonicTime(), 0);
  std::vector<pollfd> sources;
  for (const int descriptor : prompt ? threads.descriptors() : std::vector<int>())
    sources.push_back({descriptor, POLLIN, 0});
  if (sources.empty()) return request_.wait(heard, length);
  timespec longest = support::toTimespec(std::min(length, kSecond / 50));  // the bell is not heard here
  syscall(SYS_ppoll, sources.data(), sources.size(), &longest, nullptr, 0L);
  // The source of a thread that has ended stays ready until the next look.
  if (std::ranges::any_of(sources, [](const pollfd& source) { return (source.revents & ~POLLIN) != 0; }))
    request_.wait(heard, std::max<Nanoseconds>(until - monotonicTime(), 0));
}

bool Sampler::runsHere() const { return stage_ == Stage::Running && process_ == getpid(); }

void Sampler::await(const std::atomic<bool>& pending) {
  request_.ring();
  const Nanoseconds end = monotonicTime() + kLongestWait;
  for (std::uint32_t heard = answer_.rings(); pending && runsHere(); heard = answer_.rings()) {
    const Nanoseconds left = end - monotonicTime();
    if (left <= 0) return;
    answer_.wait(heard, left);
  }
}

void Sampler::flush() {
  if (!runsHere()) return;
  flushWanted_ = true;
  await(flushWanted_);
}

void Sampler::stop() {
  if (runsHere() && !stopWanted_.exchange(true)) await(stopWanted_);
}

bool Sampler::isNewPlace(std::uintptr_t instruction) {
  for (std::atomic<std::uintptr_t>& place : faultPlaces_) {
    std::uintptr_t known = 0;
    if (place.compare_exchange_strong(known, instruction)) return true;
    if (known == instruction) break;
  }
  return false;
}

void Sampler::recordRecovery() {
  if (int own = collectors::ownTid(); !runsHere() || !faultedThread_.compare_exchange_strong(own, 0)) return;
  recovered_ = true;
  flush();
}

void Sampler::recordFault(int number, const void* address, const void* context, bool isFatal) {
  if (!runsHere() || context == nullptr) return;
  const auto registers = collectors::Registers::ofSignalContext(context);
  if (!isNewPlace(registers.instruction()) && !isFatal) return;
  // A second thread that faults waits too, or it would end the process before the first is recorded.
  if (faultTaken_.exchange(true)) return await(faultTaken_);
  fault_ = {collectors::ownTid(), number, reinterpret_cast<std::uintptr_t>(address), registers};
  faultedThread_ = fault_.tid;
  faultWanted_ = true;
  await(faultWanted_);
  if (!faultWanted_) faultTaken_ = false;
  answer_.ring();
}

}  // namespace mpitap::recorder

#include "collectors/sampling/thread_status.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <sched.h>
#include <cstdlib>

#include "collectors/clock.h"
#include "support/in_job/text.h"

namespace mpitap::collectors {
namespace {

// Decimal, or hexadecimal after "0x". Words that are no number give 0.
std::vector<std::uint64_t> numbersIn(std::string_view text) {
  std::vector<std::uint64_t> numbers;
  for (std::size_t at = 0; at < text.size(); at = std::min(text.find(' ', at), text.size()) + 1)
    numbers.push_back(std::strtoull(&text[at], nullptr, 0));
  return numbers;
}

std::vector<std::uint64_t> numbersIn(const PrivateFile& file) {
  std::array<char, 256> room{};
  return numbersIn(file.readStart(room));
}

// The number on the line "NAME: NUMBER".
std::optional<std::uint64_t> fieldOf(const std::string& text, const std::string& name, int base = 10) {
  const std::size_t line = ('\n' + text).find('\n' + name + ':');
  if (line == std::string::npos) return std::nullopt;
  return std::strtoull(&text[line + name.size() + 1], nullptr, base);
}

Transfers transfersIn(const std::string& folder) {
  const std::string text = PrivateFile(folder + "/io", O_RDONLY).readAll();
  const auto field = [&](const char* name) { return fieldOf(text, name).value_or(0); };
  return {field("syscr") + field("syscw"), field("rchar"), field("wchar")};
}

}  // namespace

Nanoseconds pauseAfter(const std::function<void()>& work) {
  const Nanoseconds start = readClock(CLOCK_THREAD_CPUTIME_ID).value_or(0);
  work();
  return 50 * (readClock(CLOCK_THREAD_CPUTIME_ID).value_or(0) - start);
}

Transfers transfersOfProcess() {
  const Transfers own = transfersIn("/proc/thread-self");
  return transfersIn("/proc/self") - own;
}

ResidentPages residentPages() {
  const auto pages = numbersIn(PrivateFile("/proc/thread-self/statm", O_RDONLY));
  return pages.size() < 3 ? ResidentPages{} : ResidentPages{pages[1], pages[2]};
}

int ownTid() { return static_cast<int>(syscall(SYS_gettid)); }

// As pthread_getcpuclockid makes it: one thread's time by the scheduler's count.
clockid_t cpuClockOf(int tid) { return static_cast<clockid_t>(~static_cast<unsigned>(tid) << 3 | 6U); }

// Straight from the kernel, like the times in its snapshots: a preloaded library may shift the program's.
std::optional<Nanoseconds> readClock(clockid_t clock) {
  timespec time{};
  if (syscall(SYS_clock_gettime, clock, &time) != 0) return std::nullopt;
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

std::string ThreadStatus::name() const {
  return std::string(support::trimmed(PrivateFile(folder_ + "/comm", O_RDONLY).readAll()));
}

std::optional<Nanoseconds> ThreadStatus::queuedTime() {
  if (!schedule_) schedule_ = {folder_ + "/schedstat", O_RDONLY};
  const auto numbers = numbersIn(schedule_);
  return numbers.size() < 2 ? std::nullopt : std::optional(static_cast<Nanoseconds>(numbers[1]));
}

// "running"; or a call's number and six arguments, or -1, and then the stack pointer and the address.
std::optional<Blockage> ThreadStatus::blockage() {
  if (!call_) call_ = {folder_ + "/syscall", O_RDONLY};
  const auto numbers = numbersIn(call_);
  if (numbers.size() < 3 || numbers.back() == 0) return std::nullopt;
  Blockage found{std::nullopt, Registers::ofBlockedThread(numbers[numbers.size() - 2], numbers.back())};
  if (numbers.size() > 5)
    found.call = {static_cast<long>(numbers[0]),
                  {numbers[1], numbers[2], numbers[3], numbers[4], numbers[5]}};
  return found;
}

std::uint64_t ThreadStatus::statusField(const char* name, int base) const {
  return fieldOf(PrivateFile(folder_ + "/status", O_RDONLY).readAll(), name, base)
      .value_or(~std::uint64_t{0});
}

bool ThreadStatus::isZombie() const {
  return PrivateFile(folder_ + "/status", O_RDONLY).readAll().find("\nState:\tZ") != std::string::npos;
}

std::uint64_t ThreadStatus::voluntarySwitches() const { return statusField("voluntary_ctxt_switches", 10); }

bool ThreadStatus::blocksSignal(int number) const {
  return (statusField("SigBlk", 16) >> (number - 1) & 1U) != 0;
}

KernelWork ThreadStatus::kernelWork() const {
  constexpr std::size_t kMinor = 8;  // fields after the name
  constexpr std::size_t kMajor = 10;
  constexpr std::size_t kSystemTime = 13;
  const std::string line = PrivateFile(folder_ + "/stat", O_RDONLY).readAll();
  const auto numbers = numbersIn(std::string_view(line).substr(std::min(line.rfind(')'), line.size())));
  if (numbers.size() <= kSystemTime) return {};
  return {numbers[kMinor] + numbers[kMajor], numbers[kMajor],
          static_cast<Nanoseconds>(numbers[kSystemTime]) * (1'000'000'000 / sysconf(_SC_CLK_TCK))};
}

Transfers ThreadStatus::transfers() const { return transfersIn(folder_); }

std::vector<int> ThreadStatus::descriptors() const {
  return PrivateFile(folder_ + "/fd", O_DIRECTORY).numberedEntries();
}

std::pair<std::uint64_t, int> ThreadStatus::positionAndModeOf(int descriptor) const {
  const std::string text = PrivateFile(folder_ + "/fdinfo/" + std::to_string(descriptor), O_RDONLY).readAll();
  return {fieldOf(text, "pos").value_or(0), fieldOf(text, "flags", 8).value_or(0) & O_ACCMODE};
}

std::string ThreadStatus::pathOfDescriptor(int descriptor) const {
  return targetOfLink(folder_ + (descriptor == AT_FDCWD ? "/cwd" : "/fd/" + std::to_string(descriptor)));
}

ProcessStatus::ProcessStatus() : tasks_("/proc/self/task", O_DIRECTORY) {}

bool ProcessStatus::isVisible() {
  return targetOfLink("/proc/thread-self") == std::to_string(getpid()) + "/task/" + std::to_string(ownTid());
}

std::size_t ProcessStatus::threadCount() const {
  struct stat folder {};
  syscall(SYS_fstat, tasks_.descriptor(), &folder);
  return folder.st_nlink - 2;
}

journal::Usage ProcessStatus::usage(const std::vector<int>& threads) const {
  cpu_set_t cores{};
  for (const int tid : threads) {
    cpu_set_t allowed{};
    if (sched_getaffinity(tid, sizeof allowed, &allowed) == 0) CPU_OR(&cores, &cores, &allowed);
  }
  rusage used{};
  getrusage(RUSAGE_SELF, &used);
  const std::uint64_t memoryKib = residentPages().all * getpagesize() >> 10;
  return {Clock::now(),
          static_cast<std::uint32_t>(threads.size()),
          static_cast<std::uint32_t>(CPU_COUNT(&cores)),
          memoryKib,
          std::max<std::uint64_t>(used.ru_maxrss, memoryKib),
          static_cast<std::uint64_t>(used.ru_minflt + used.ru_majflt),
          static_cast<std::uint64_t>(readClock(CLOCK_PROCESS_CPUTIME_ID).value_or(0) / 1000)};
}

void preemptWhenWoken() {
  struct {  // the kernel's sched_attr, which the C library does not declare
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } own{};
  if (syscall(SYS_sched_getattr, 0, &own, sizeof own, 0) != 0 || own.policy != SCHED_OTHER) return;
  own.runtime = 100'000;
  syscall(SYS_sched_setattr, 0, &own, 0);
}

}  // namespace mpitap::collectors

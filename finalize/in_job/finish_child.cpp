#include "finalize/in_job/finish_child.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdint>
#include <new>
#include <span>
#include <tuple>
#include <vector>

#include "finalize/in_job/finish_signs.h"
#include "recorder/output/messages.h"
#include "recorder/output/output.h"
#include "recorder/state.h"
#include "shim/backend/ending.h"
#include "shim/backend/lifecycle.h"
#include "support/in_job/descriptors.h"
#include "support/in_job/escape.h"
#include "support/in_job/text.h"

namespace mpitap::shim {

// The C library's own. ThreadSanitizer takes any clone for a fork, and keeps the program's handlers in the
// memory that the go-between shares.
int plainClone(int (*start)(void*), void* stack, int flags, void* argument, ...) asm("__clone");
int plainSigaction(int number, const struct sigaction* action, struct sigaction* previous) asm("__sigaction");

namespace {

constexpr std::size_t kStackSize = 64 << 10;

struct Surroundings {
  std::chrono::steady_clock::time_point began = std::chrono::steady_clock::now();
  std::string commandName;
  std::vector<std::string> environment;
};

Surroundings& surroundings() {
  static Surroundings& instance = *new Surroundings;
  return instance;
}

struct Outcome {
  int error = 0;
  int status = 0;
  bool stalled = false;
  bool leads = false;
};

// What the rank, the go-between and the starting writer share.
struct Child {
  Outcome& outcome;
  std::vector<char*> command;
  std::vector<char*> environment;
  std::vector<std::byte> stack = std::vector<std::byte>(kStackSize);  // the writer's, until it execs
  unsigned mostSilence = 0;                                           // seconds
  std::array<int, 2> pipe{};                                          // the writer's stderr

  bool relaysWords = recorder::maySpeak();
  bool sharesMemory = true;
};

// Not posix_spawn, which would wait without limit for an exec from a file system that hangs.
// It runs beside the go-between with the same thread-local data, so it calls nothing that a sanitizer wraps.
int execWriter(void* argument) {
  Child& child = *static_cast<Child*>(argument);
  syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
  syscall(SYS_dup3, child.pipe[1], STDERR_FILENO, 0);
  // Launchers send these two to the rank's whole process group.
  const std::uint64_t blocked = 1U << (SIGUSR1 - 1) | 1U << (SIGUSR2 - 1);
  syscall(SYS_rt_sigprocmask, SIG_SETMASK, &blocked, nullptr, sizeof blocked);
  execve(child.command[0], child.command.data(), child.environment.data());
  child.outcome.error = errno;
  return EXIT_FAILURE;
}

void setAction(int number, void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  plainSigaction(number, &action, nullptr);
}

void leaveTheProgramsState(const Child& child) {
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action {};
    if (plainSigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_IGN)
      setAction(number, SIG_DFL);
  }
  setAction(SIGCHLD, SIG_DFL);
  setAction(SIGXFSZ, SIG_IGN);
  setAction(SIGPIPE, SIG_IGN);
  support::closeDescriptorsFrom(STDERR_FILENO + 1);
  const int nothing = open("/dev/null", O_RDWR);
  dup2(nothing, STDIN_FILENO);
  dup2(nothing, STDOUT_FILENO);
  if (!child.relaysWords) dup2(nothing, STDERR_FILENO);
}

// Passes on what the writer says, until it closes its end or falls silent. It does not get the rank's own
// stderr, since the launcher waits for all who hold that. Seconds are counted and not read from a clock,
// which would run on while the job is suspended.
void relay(Child& child) {
  for (unsigned silence = 0; silence < child.mostSilence;) {
    recorder::output().keeper().showProgress();
    pollfd readable{.fd = child.pipe[0], .events = POLLIN};
    if (poll(&readable, 1, 1000) <= 0) {
      ++silence;
      continue;
    }
    silence = 0;
    std::array<char, PIPE_BUF> bytes{};
    const ssize_t count = read(child.pipe[0], bytes.data(), bytes.size());
    if (count <= 0) return;
    const std::span said(bytes.data(), static_cast<std::size_t>(count));
    child.outcome.leads |= std::ranges::find(said, recorder::kLeadingSign) != said.end();
    const auto isSign = [](char byte) {
      return byte == recorder::kProgressSign || byte == recorder::kLeadingSign;
    };
    const auto length =
        static_cast<std::size_t>(std::remove_if(said.begin(), said.end(), isSign) - said.begin());
    if (length > 0) std::ignore = write(STDERR_FILENO, said.data(), length);
  }
  child.outcome.stalled = true;
}

void reap(Child& child, pid_t writer) {
  sigset_t ended;
  sigemptyset(&ended);
  sigaddset(&ended, SIGCHLD);
  const timespec second{.tv_sec = 1};
  for (unsigned waited = 0; waited < child.mostSilence; ++waited) {
    recorder::output().keeper().showProgress();
    if (waitpid(writer, &child.outcome.status, WNOHANG) != 0) return;
    sigtimedwait(&ended, nullptr, &second);
  }
  child.outcome.stalled = true;
}

// A child that execs always ends with SIGCHLD, which the program may handle or wait for. So the writer's
// parent is this go-between, which shares the rank's memory, never execs, and ends without a signal.
int goBetween(void* argument) {
  Child& child = *static_cast<Child*>(argument);
  syscall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);  // the launcher waits for all who hold the rank's stderr
  leaveTheProgramsState(child);
  const pid_t writer = pipe2(child.pipe.data(), O_CLOEXEC) == 0
                           ? plainClone(execWriter, child.stack.data() + kStackSize,
                                        (child.sharesMemory ? CLONE_VM : 0) | SIGCHLD, &child)
                           : -1;
  if (writer < 0) {
    child.outcome.error = errno;
    return 0;
  }
  close(child.pipe[1]);
  relay(child);
  if (!child.outcome.stalled) reap(child, writer);
  if (child.outcome.stalled)
    kill(writer, SIGKILL);  // and no waiting: it dies only when its file operation ends
  return 0;
}

void run(std::vector<std::string>& command, Child& child) {
  for (std::string& word : command) child.command.push_back(word.data());
  child.command.push_back(nullptr);
  for (std::string& entry : surroundings().environment) child.environment.push_back(entry.data());
  child.environment.push_back(nullptr);

  std::vector<std::byte> stack(kStackSize);
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);  // the program's handlers must not run in the go-between
  pid_t helper = plainClone(goBetween, stack.data() + kStackSize, CLONE_VM | CLONE_VFORK, &child);
  if (helper < 0 && errno == EINVAL) {  // an emulator can only fork
    child.sharesMemory = false;
    helper = plainClone(goBetween, stack.data() + kStackSize, SIGCHLD, &child);
  }
  if (helper < 0) child.outcome.error = errno;
  // A forked go-between cannot show its progress itself.
  while (helper > 0 && waitpid(helper, nullptr, __WALL | (child.sharesMemory ? 0 : WNOHANG)) == 0) {
    recorder::output().keeper().showProgress();
    poll(nullptr, 0, 10);
  }
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

std::string failureOf(const Child& child) {
  if (child.outcome.error != 0)
    return std::string("cannot start ") + child.command[0] + ": " +
           std::generic_category().message(child.outcome.error);
  if (WIFSIGNALED(child.outcome.status))
    return "its writer was ended by signal " + std::to_string(WTERMSIG(child.outcome.status));
  return child.outcome.status == 0
             ? ""
             : "its writer exited with " + std::to_string(WEXITSTATUS(child.outcome.status));
}

}  // namespace

void prepareFinish() {
  surroundings().commandName = recorder::commandName(programPath());
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    if (!std::string_view(*entry).starts_with("LD_PRELOAD=")) surroundings().environment.emplace_back(*entry);
  }
}

const std::string& commandName() { return surroundings().commandName; }

void runFinish(journal::Stage stage) {
  recorder::Output& output = recorder::output();
  const recorder::Settings& settings = recorder::state().settings();
  if (!output.hasJournal()) return;            // why not has been said
  const std::string folder = output.folder();  // now, since a file system that has hung cannot be asked
  const std::string advice =
      "run: " + commandName() + " convert " + support::shellWord(folder) + " --to otf2";
  const auto number = [](std::uint64_t value) {
    return std::to_string(std::min<std::uint64_t>(value, INT64_MAX));
  };
  std::vector<std::string> command{programPath(),
                                   "finish",
                                   folder,
                                   "--rank=" + std::to_string(output.rank()),
                                   "--format=" + support::joined(settings.formats, ","),
                                   "--patience=" + std::to_string(settings.patience),
                                   "--max-total=" + number(output.roomPlan().folder),
                                   "--watched"};
  if (!settings.formatsAreNamed) {
    const auto elapsed = std::chrono::steady_clock::now() - surroundings().began;
    command.push_back("--max-size=" + number(settings.maxSize));
    command.push_back("--elapsed=" + number(elapsed / std::chrono::seconds(1)));
  }
  if (!settings.summaries.empty()) command.push_back("--summaries=" + settings.summaries);
  if (stage == journal::Stage::Exited) command.emplace_back("--exited");
  // Not mmap(), on which MPIs have hooks that take locks.
  const long shared = syscall(SYS_mmap, nullptr, sizeof(Outcome), long{PROT_READ | PROT_WRITE},
                              long{MAP_SHARED | MAP_ANONYMOUS}, -1L, 0L);
  if (shared == -1) throw std::bad_alloc();
  Child child{.outcome = *new (reinterpret_cast<void*>(shared)) Outcome,  // NOLINT(*-no-int-to-ptr)
              .mostSilence = static_cast<unsigned>(longestSilence().count())};
  run(command, child);

  if (child.outcome.stalled) {
    // No marker in the folder can choose the speaker, since touching it would hang the rank too.
    if (!child.outcome.leads && output.rank() != 0) return;
    recorder::say("gave up on the output, since a file operation has hung for " +
                  std::to_string(child.mostSilence) + " s; when the file system answers again, " + advice);
  } else if (child.outcome.error == ENOENT) {
    output.sayFailure("the output was not written: " + failureOf(child) +
                      "; install mpitap whole, and run: mpitap convert " + support::shellWord(folder) +
                      " --to otf2");
  } else if (const std::string failure = failureOf(child); !failure.empty()) {
    output.sayFailure("the output was not written: " + failure + "; " + advice);
  }
}

}  // namespace mpitap::shim

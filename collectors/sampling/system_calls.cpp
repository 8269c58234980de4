#include "collectors/sampling/system_calls.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <algorithm>
#include <climits>
#include <map>
#include <memory>

#include "collectors/own_memory.h"

namespace mpitap::collectors {
namespace {

using journal::ThreadState;

struct KnownCall {
  long number;
  Subject subject;
  const char* wrapper;  // the C library's function
};

constexpr KnownCall kKnownCalls[] = {
    {SYS_read, Subject::Descriptor, "read"},
    {SYS_write, Subject::Descriptor, "write"},
    {SYS_pread64, Subject::Descriptor, "pread"},
    {SYS_pwrite64, Subject::Descriptor, "pwrite"},
    {SYS_readv, Subject::Descriptor, "readv"},
    {SYS_writev, Subject::Descriptor, "writev"},
    {SYS_preadv, Subject::Descriptor, "preadv"},
    {SYS_pwritev, Subject::Descriptor, "pwritev"},
    {SYS_preadv2, Subject::Descriptor, "preadv2"},
    {SYS_pwritev2, Subject::Descriptor, "pwritev2"},
    {SYS_fsync, Subject::Descriptor, "fsync"},
    {SYS_fdatasync, Subject::Descriptor, "fdatasync"},
    {SYS_fallocate, Subject::Descriptor, "fallocate"},
    {SYS_ftruncate, Subject::Descriptor, "ftruncate"},
    {SYS_lseek, Subject::Descriptor, "lseek"},
    {SYS_fstat, Subject::Descriptor, "fstat"},
    {SYS_getdents64, Subject::Descriptor, "getdents64"},
    {SYS_sync_file_range, Subject::Descriptor, "sync_file_range"},
    {SYS_sendfile, Subject::Descriptor, "sendfile"},
    {SYS_flock, Subject::Descriptor, "flock"},
    {SYS_syncfs, Subject::Descriptor, "syncfs"},
    {SYS_copy_file_range, Subject::Descriptor, "copy_file_range"},
    {SYS_close, Subject::Descriptor, "close"},
#ifdef SYS_open  // newer processors have only the later forms of such calls
    {SYS_open, Subject::FirstPath, nullptr},
    {SYS_creat, Subject::FirstPath, "creat"},
    {SYS_stat, Subject::FirstPath, nullptr},
    {SYS_lstat, Subject::FirstPath, nullptr},
    {SYS_access, Subject::FirstPath, "access"},
    {SYS_mkdir, Subject::FirstPath, "mkdir"},
    {SYS_rename, Subject::FirstPath, "rename"},
    {SYS_unlink, Subject::FirstPath, "unlink"},
    {SYS_rmdir, Subject::FirstPath, "rmdir"},
#endif
    {SYS_truncate, Subject::FirstPath, "truncate"},
    {SYS_openat, Subject::SecondPath, "open"},
    {SYS_openat, Subject::SecondPath, "openat"},
    {SYS_newfstatat, Subject::SecondPath, "fstatat"},
    {SYS_statx, Subject::SecondPath, "statx"},
    {SYS_mkdirat, Subject::SecondPath, "mkdirat"},
    {SYS_unlinkat, Subject::SecondPath, "unlinkat"},
    {SYS_renameat, Subject::SecondPath, "renameat"},
    {SYS_renameat2, Subject::SecondPath, "renameat2"},
    {SYS_faccessat, Subject::SecondPath, "faccessat"},
    {SYS_sync, Subject::SomeFile, "sync"},
    {SYS_msync, Subject::SomeFile, "msync"},
    {SYS_io_getevents, Subject::SomeFile, nullptr},
    // The time of these goes away with that of the faults, once the program reuses its memory.
    {SYS_mmap, Subject::Memory, "mmap"},
    {SYS_munmap, Subject::Memory, "munmap"},
    {SYS_mremap, Subject::Memory, "mremap"},
    {SYS_brk, Subject::Memory, "brk"},
    {SYS_madvise, Subject::Memory, "madvise"},
};

// Never freed, as the sampling thread may outlive the destructors at exit.
const std::map<std::uintptr_t, long>* callsByWrapper = nullptr;

std::string textAt(std::uintptr_t address) {
  std::string text(PATH_MAX, '\0');
  readOwnMemory(address, std::as_writable_bytes(std::span(text)));
  return text.substr(0, text.find('\0'));
}

// Pipes and sockets have no path, and terminals and other devices hold no files.
bool isFile(const std::string& path) {
  return path.starts_with('/') && (!path.starts_with("/dev/") || path.starts_with("/dev/shm/"));
}

bool sleeps(const SystemCall& call) {
  switch (call.number) {
    case SYS_nanosleep:
    case SYS_clock_nanosleep: return true;
    case SYS_pselect6: return call.arguments[0] == 0;  // on no descriptors
    case SYS_ppoll: return call.arguments[1] == 0;
#ifdef SYS_open
    case SYS_pause: return true;
    case SYS_select: return call.arguments[0] == 0;
    case SYS_poll: return call.arguments[1] == 0;
#endif
    default: return false;
  }
}

}  // namespace

bool isProgramsFile(const std::string& path, const std::string& journalFolder) {
  const auto begins = [&](const char* part) { return path.starts_with(part); };
  const auto has = [&](const char* part) { return path.find(part) != std::string::npos; };
  const bool isSystems = begins("/proc/") || begins("/sys/") || begins("/usr/lib") || begins("/memfd:");
  const bool isMpis = has("dstor_ds") || has("pmix") || (begins("/dev/shm/") && has(" (deleted)"));
  return isFile(path) && !isSystems && !isMpis && !path.starts_with(journalFolder) && !has("/mpitap-spool");
}

Subject subjectOf(long call) {
  const auto* const known = std::ranges::find(kKnownCalls, call, &KnownCall::number);
  return known == std::end(kKnownCalls) ? Subject::Other : known->subject;
}

Activity activityOf(const SystemCall& call, const ThreadStatus& thread, bool blocked) {
  const ThreadState otherwise = blocked ? ThreadState::Blocked : ThreadState::SystemCall;
  const auto onDescriptor = [&](std::uint64_t descriptor, ThreadState ifNoFile) -> Activity {
    std::string path = thread.pathOfDescriptor(static_cast<int>(descriptor));
    if (isFile(path)) return {ThreadState::FileIo, std::move(path)};
    return {.state = ifNoFile, .descriptorIsLost = path.empty()};
  };
  // In full, as the path of a descriptor is.
  const auto onPath = [&](int folder, std::uintptr_t address) -> Activity {
    const std::string path = blocked ? textAt(address) : "";
    if (path.starts_with('/') || !blocked) return {ThreadState::FileIo, path};
    return {ThreadState::FileIo, thread.pathOfDescriptor(folder) + (path.empty() ? "" : '/' + path)};
  };
  switch (subjectOf(call.number)) {
    case Subject::Descriptor: return onDescriptor(call.arguments[0], otherwise);
    case Subject::FirstPath: return onPath(AT_FDCWD, call.arguments[0]);
    case Subject::SecondPath: return onPath(static_cast<int>(call.arguments[0]), call.arguments[1]);
    case Subject::SomeFile: return {ThreadState::FileIo};
    case Subject::Memory:
      if (call.number == SYS_mmap && (call.arguments[3] & MAP_ANONYMOUS) == 0)
        return onDescriptor(call.arguments[4], blocked ? otherwise : ThreadState::PageFault);
      if (blocked) return {otherwise};
      return {.state = ThreadState::PageFault, .address = call.number == SYS_mmap ? 0 : call.arguments[0]};
    case Subject::Other: break;
  }
  return {blocked && sleeps(call) ? ThreadState::Asleep : otherwise};
}

void findSystemCallWrappers() {
  auto calls = std::make_unique<std::map<std::uintptr_t, long>>();
  // Before glibc 2.34, libpthread has its own copies of some.
  for (const char* const name : {"libc.so.6", "libpthread.so.0"}) {
    void* const library = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
    if (library == nullptr) continue;
    for (const KnownCall& call : kKnownCalls) {
      if (const void* const function = call.wrapper ? dlsym(library, call.wrapper) : nullptr)
        calls->try_emplace(reinterpret_cast<std::uintptr_t>(function), call.number);
    }
    dlclose(library);
  }
  dlerror();  // so that the program finds no error of ours
  callsByWrapper = calls.release();
}

std::optional<long> systemCallOfWrapper(std::uintptr_t function) {
  if (callsByWrapper == nullptr) return std::nullopt;
  const auto found = callsByWrapper->find(function);
  return found == callsByWrapper->end() ? std::nullopt : std::optional(found->second);
}

}  // namespace mpitap::collectors

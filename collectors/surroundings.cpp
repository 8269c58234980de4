#include "collectors/surroundings.h"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <ctime>
#include <set>

#include "collectors/sampling/private_file.h"
#include "collectors/sampling/thread_status.h"
#include "support/in_job/system.h"
#include "support/in_job/text.h"

namespace mpitap::collectors {
namespace {

// Only these are stored, since other variables may hold secrets. docs/privacy.md lists them.
constexpr std::array kStoredSettings{"OMP_NUM_THREADS", "OMP_PLACES",
                                     "OMP_PROC_BIND",   "OMP_SCHEDULE",
                                     "OMP_WAIT_POLICY", "OPENBLAS_NUM_THREADS",
                                     "MKL_NUM_THREADS", "OMPI_MCA_btl",
                                     "OMPI_MCA_pml",    "OMPI_MCA_mtl",
                                     "OMPI_MCA_osc",    "OMPI_MCA_coll",
                                     "OMPI_MCA_io",     "OMPI_MCA_mpi_yield_when_idle",
                                     "UCX_TLS",         "FI_PROVIDER",
                                     "I_MPI_FABRICS",   "MPIR_CVAR_NOLOCAL"};

std::int64_t ageOfProcess() {
  constexpr int kFieldsToStartTime = 20;  // after the name, which may hold spaces
  const std::string status = support::readFile("/proc/self/stat");
  std::size_t field = status.rfind(')');
  for (int count = 0; count < kFieldsToStartTime && field != std::string::npos; ++count)
    field = status.find(' ', field + 1);
  timespec now{};
  if (field == std::string::npos || clock_gettime(CLOCK_BOOTTIME, &now) != 0) return 0;
  constexpr std::int64_t kNsInSecond = 1'000'000'000;
  const std::int64_t start = std::strtoll(&status[field], nullptr, 10) * (kNsInSecond / sysconf(_SC_CLK_TCK));
  return start == 0 ? 0 : now.tv_sec * kNsInSecond + now.tv_nsec - start;
}

// An mpirun may run inside a Slurm step, so it is asked first.
std::uint32_t sizeThatLauncherAnnounced() {
  for (const char* const name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const std::string size = support::variable(name); !size.empty())
      return static_cast<std::uint32_t>(std::strtoul(size.c_str(), nullptr, 10));
  }
  return 0;
}

// MPI's and mpitap's idle threads keep the cores that a program has given up for its own.
std::vector<std::int32_t> coresOfThreads() {
  constexpr std::int64_t kTimesLessOfIdle = 20;
  const std::int64_t own = readClock(CLOCK_THREAD_CPUTIME_ID).value_or(0);
  cpu_set_t all{};
  for (const int tid : PrivateFile("/proc/self/task", O_DIRECTORY).numberedEntries()) {
    cpu_set_t allowed{};
    if (readClock(cpuClockOf(tid)).value_or(0) >= own / kTimesLessOfIdle &&
        sched_getaffinity(tid, sizeof allowed, &allowed) == 0)
      CPU_OR(&all, &all, &allowed);
  }
  std::vector<std::int32_t> cores;
  for (std::int32_t core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &all)) cores.push_back(core);
  }
  return cores;
}

// The kernel cuts a wish for all cores down to those that the batch system has granted.
std::uint32_t coresWithinReach() {
  cpu_set_t own{};
  cpu_set_t all{};
  std::memset(&all, 0xff, sizeof all);
  if (sched_getaffinity(0, sizeof own, &own) != 0 || sched_setaffinity(0, sizeof all, &all) != 0) return 0;
  const bool isKnown = sched_getaffinity(0, sizeof all, &all) == 0;
  sched_setaffinity(0, sizeof own, &own);
  return isKnown ? CPU_COUNT(&all) : 0;
}

bool leadsToOwnHost(int socket) {
  std::array<sockaddr_in6, 2> ends{};
  std::array<socklen_t, 2> sizes{sizeof ends[0], sizeof ends[1]};
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&ends[0]), &sizes[0]) != 0 ||
      getpeername(socket, reinterpret_cast<sockaddr*>(&ends[1]), &sizes[1]) != 0)
    return false;
  ends[0].sin6_port = ends[1].sin6_port = 0;  // where IPv4 has its port too
  return std::memcmp(&ends[0], &ends[1], sizeof ends[0]) == 0;
}

std::uint64_t bytesFromOwnHostByTcp() {
  std::uint64_t bytes = 0;
  for (const int descriptor : PrivateFile("/proc/self/fd", O_DIRECTORY).numberedEntries()) {
    tcp_info info{};
    socklen_t size = sizeof info;
    if (getsockopt(descriptor, IPPROTO_TCP, TCP_INFO, &info, &size) == 0 && leadsToOwnHost(descriptor))
      bytes += info.tcpi_bytes_received;
  }
  return bytes;
}

std::vector<std::string> loadedLibraries() {
  const std::string maps = support::readFile("/proc/self/maps");
  std::set<std::string> paths;
  for (std::size_t at = 0; (at = maps.find(" r-xp ", at)) != std::string::npos; ++at) {
    const std::string line = maps.substr(at, maps.find('\n', at) - at);
    if (const std::size_t path = line.find('/'); path != std::string::npos) paths.insert(line.substr(path));
  }
  return {paths.begin(), paths.end()};
}

}  // namespace

journal::Launch describeLaunch(int size) {
  const std::uint32_t announced = sizeThatLauncherAnnounced();
  return {ageOfProcess(), size == 1 && announced > 1 ? announced : 0};
}

journal::Surroundings describeSurroundings(bool withSoftware) {
  journal::Surroundings found{journal::toRuns(coresOfThreads()), coresWithinReach(), bytesFromOwnHostByTcp()};
  if (!withSoftware) return found;
  found.libraries = loadedLibraries();
  for (const char* const name : kStoredSettings) {
    if (const std::string value = support::variable(name); !value.empty())
      found.settings.push_back(name + ('=' + value));
  }
  return found;
}

}  // namespace mpitap::collectors

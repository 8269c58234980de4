#include "report/launch_words.h"

#include <fmt/format.h>

#include "report/sampled_views.h"
#include "report/vocabulary.h"

namespace mpitap::report {
namespace {

constexpr const char* kWiderBinding = "--bind-to none or --map-by slot:PE=N for mpirun, or -c N for srun";

std::string coreWords(const std::vector<int>& cores) {
  return cores.size() == 1 ? fmt::format("core {}", cores.front())
                           : "their " + countWords(cores.size(), "core");
}

}  // namespace

std::vector<LaunchNote> launchNotes(const Results& report) {
  const LaunchFaults& faults = report.launch;
  std::vector<LaunchNote> notes;
  if (faults.announcedSize > 0) {
    notes.push_back(
        {"other_launcher",
         fmt::format("The launcher started {} processes, but MPI saw each as a job of one rank.",
                     faults.announcedSize),
         "If they are meant to be one job, use the launcher of the MPI that the program was built with."});
  }
  if (faults.localTcpBytes > 0) {
    notes.push_back(
        {"local_tcp",
         fmt::format("Ranks on one host sent each other {} through TCP.", bytesWords(faults.localTcpBytes)),
         kSharedMemoryAdvice});
  }
  if (const auto& blas = faults.referenceBlas) {
    notes.push_back(
        {"reference_blas",
         fmt::format(
             "{} of the time is in the reference BLAS, which is not optimised, most of it in {} of {}.",
             percentWords(blas->share), routineWords(blas->hottest), fileName(blas->hottest.module)),
         "Use OpenBLAS, BLIS or the vendor's library."});
  }
  if (const auto& cores = faults.unusedCores) {
    notes.push_back(
        {"unused_cores",
         fmt::format("Rank {} runs {} code on one thread, while no rank is bound to {} of the host's {}.",
                     cores->rank, cores->pool->name, cores->unused,
                     countWords(report.scope.job.processes[cores->rank].launch.hostCores, "core")),
         fmt::format("To use them, give {}{}.", kWiderBinding,
                     *cores->pool->threadsVariable == '\0'
                         ? ""
                         : fmt::format("; and raise {} if it is set", cores->pool->threadsVariable))});
  }
  if (faults.start > 0) {
    notes.push_back(
        {"slow_start",
         fmt::format("The ranks lived up to {} before MPI_Init ended, which the elapsed {} leaves out.",
                     timeWords(faults.start), timeWords(report.elapsed())),
         "Look at what they load or import first, and from which file system."});
  }
  return notes;
}

std::string shortageWords(const CoreShortage& shortage) {
  const std::string cores = countWords(shortage.cores.size(), "core");
  const bool ofThreads = shortage.threads > std::ssize(shortage.ranks);
  const std::string pool = shortage.pool != nullptr ? fmt::format(" ({})", shortage.pool->name) : "";
  const std::string users =
      ofThreads ? countWords(shortage.threads, "thread") + pool : countWords(shortage.ranks.size(), "rank");
  switch (shortage.reason) {
    case CoreShortage::Binding:
      return fmt::format(": {} are bound to {} of the host's {}", users, cores, shortage.hostCores);
    case CoreShortage::TooManyRanks:
    case CoreShortage::TooManyThreads: return fmt::format(": {} share {}", users, cores);
    case CoreShortage::OtherProcess:
      return fmt::format(
          ": the job has no more threads than cores, so another process or a CPU quota takes {}",
          coreWords(shortage.cores));
    case CoreShortage::Unknown: break;
  }
  return "";
}

std::string shortageAdvice(const CoreShortage& shortage) {
  const bool hasVariable = shortage.pool != nullptr && *shortage.pool->threadsVariable != '\0';
  const auto each =
      std::max<std::size_t>(shortage.cores.size() / std::max<std::size_t>(shortage.ranks.size(), 1), 1);
  switch (shortage.reason) {
    case CoreShortage::Binding: return fmt::format("Widen the binding: give {}.", kWiderBinding);
    case CoreShortage::TooManyRanks: return "Run fewer ranks on that host, or ask for more cores.";
    case CoreShortage::TooManyThreads:
      return hasVariable ? fmt::format("Run fewer threads: set {}={}.", shortage.pool->threadsVariable, each)
                         : "Run fewer threads or ranks on that host, or ask for more cores.";
    case CoreShortage::OtherProcess: return "See what else runs on that host, or ask for it exclusively.";
    case CoreShortage::Unknown: break;
  }
  return "Give each thread a core: run fewer ranks or threads, and check the binding and what else runs "
         "there.";
}

}  // namespace mpitap::report

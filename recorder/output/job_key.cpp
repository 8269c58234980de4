#include "recorder/output/job_key.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <ctime>
#include <optional>

#include "support/in_job/system.h"
#include "support/in_job/text.h"

namespace mpitap::recorder {
namespace {

using support::variable;

// A variable that names one start of a job, and others that make that name safer.
struct Source {
  const char* word;
  const char* name;
  std::array<const char*, 2> more{};
};

// A launcher that runs inside another's job comes before that one.
constexpr std::array kLaunchers{
    Source{"intel", "I_MPI_HYDRA_UUID"},
    // LSF's jsrun numbers the namespaces of each allocation from 1.
    Source{"jsrun", "JSM_NAMESPACE_SIZE", {"PMIX_NAMESPACE", "LSB_JOBID"}},
    // Open MPI 4 has only 16 bits for the job in that name, so add where its launcher listens.
    Source{"pmix", "PMIX_NAMESPACE", {"OMPI_MCA_orte_hnp_uri"}},
    Source{"flux", "FLUX_JOB_ID", {"FLUX_JOB_ID_PATH", "SLURM_JOB_ID"}},
    Source{"pals", "PALS_APID"},
    Source{"slurm", "SLURM_STEP_ID", {"SLURM_JOB_ID"}},
    Source{"pmi2", "PMI_JOBID"},
};

std::string valueAfter(const std::vector<std::string>& words, const char* option) {
  const auto found = std::ranges::find(words, option);
  return found != words.end() && found + 1 != words.end() ? found[1] : "";
}

// Slurm numbers a requeued job's steps from 0 again.
std::string whichAttempt() { return variable("SLURM_RESTART_COUNT") + variable(kSpawnVariable); }

// MPICH's launcher names the job only on its proxy's command line.
std::optional<JobKey> keyFromHydra() {
  if (variable("PMI_RANK").empty() && variable("PMI_ID").empty()) return std::nullopt;
  for (int pid = getppid(); pid > 0; pid = support::parentOf(pid)) {
    const auto words = support::commandLine(pid);
    const std::string port = valueAfter(words, "--control-port");
    if (port.empty()) continue;
    const std::string key =
        "hydra " + port + ' ' + valueAfter(words, "--pgid") + ' ' + variable("PMI_SPAWNED") + whichAttempt();
    return JobKey{key, key + ' ' + std::to_string(pid)};
  }
  return std::nullopt;
}

std::atomic<bool> isBeforeInit = false;

// The question is one of the PMI protocol, which MPI itself is about to ask. So it waits for the answer as
// MPI would. Only MPICH's launcher is asked, since another may insist on a greeting first.
std::optional<JobKey> keyFromHydrasSocket() {
  const std::string number = variable("PMI_FD");
  int socket = -1;
  std::from_chars(number.data(), number.data() + number.size(), socket);
  constexpr std::string_view kQuestion = "cmd=get_my_kvsname\n";
  if (!isBeforeInit || variable("MPI_LOCALNRANKS").empty() ||
      send(socket, kQuestion.data(), kQuestion.size(), MSG_NOSIGNAL) != std::ssize(kQuestion))
    return std::nullopt;
  std::string answer;
  for (char letter = 0; letter != '\n';) {
    const ssize_t count = recv(socket, &letter, 1, 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return std::nullopt;
    if (count > 0) answer += letter;
  }
  const std::size_t name = answer.find(" kvsname=");
  if (name == std::string::npos) return std::nullopt;
  const std::string key =
      "pmi" + answer.substr(name, answer.find_first_of(" \n", name + 1) - name) + ' ' + whichAttempt();
  return JobKey{key, key};
}

std::optional<JobKey> keyFromLauncher() {
  if (auto key = keyFromHydra()) return key;
  for (const Source& source : kLaunchers) {
    if (variable(source.name).empty()) continue;
    std::string key = std::string(source.word) + ' ' + variable(source.name) + ' ';
    for (const char* const name : source.more) key += name != nullptr ? variable(name) + ' ' : "";
    key += whichAttempt();
    return JobKey{key, key};
  }
  return keyFromHydrasSocket();
}

JobKey findKey() {
  const std::optional<JobKey> launchers = keyFromLauncher();
  const std::string alone = "alone " + support::hostName() + ' ' + std::to_string(getpid()) + ' ' +
                            std::to_string(std::time(nullptr));
  if (const std::string word(support::trimmed(variable(kJobVariable))); !word.empty()) {
    const std::string key = "named " + word + ' ' + whichAttempt();
    // The word may be used again, and a marker on the host would then silence every later job.
    return {key, launchers ? launchers->onThisHost : alone};
  }
  return launchers.value_or(JobKey{alone, alone, false});
}

}  // namespace

void learnJobKeyBeforeInit() {
  isBeforeInit = true;
  jobKey();
}

const JobKey& jobKey() {
  static const JobKey& key = *new JobKey(findKey());  // never destroyed: exit hooks use it
  return key;
}

std::string folderKey(int size) {
  std::string batchJob = variable("SLURM_JOB_ID") + variable("PBS_JOBID") + variable("LSB_JOBID");
  if (!variable("LSB_JOBINDEX").empty()) batchJob += '.' + variable("LSB_JOBINDEX");  // an array has one id
  const std::string job =
      jobKey().isShared || size == 1 ? jobKey().everywhere : "unnamed " + batchJob + ' ' + whichAttempt();
  return job + " of " + std::to_string(size);
}

}  // namespace mpitap::recorder

// Tells this job from any other, without a message between its ranks.
#pragma once

#include <string>

namespace mpitap::recorder {

struct JobKey {
  std::string everywhere;  // the same in all ranks
  std::string onThisHost;  // the same in this host's ranks, and harder still for a later job to repeat
  bool isShared = true;    // if not, nothing names the job, and both are this process's alone
};

constexpr const char* kJobVariable = "MPITAP_JOB";
// Tells a spawned job from its parent and its siblings, which MPICH 5's launcher does not.
constexpr const char* kSpawnVariable = "MPITAP_SPAWN";

// Call it before MPI starts, if MPICH's launcher may have started the job. In a container that hides the
// launcher, only the socket to it can tell the job's name, and later on that socket is MPI's.
void learnJobKeyBeforeInit();

const JobKey& jobKey();

// What the ranks of a job of this size claim their folder with. They agree on it even if nothing names
// the job.
std::string folderKey(int size);

}  // namespace mpitap::recorder

// Tells this job from any other, without a message between its ranks.
#pragma once

#include <string>

namespace mpitap::collectors {

struct JobKey {
  std::string everywhere;  // the same in all ranks
  std::string onThisHost;  // the same in this host's ranks, and harder still for a later job to repeat
};

// Without a launcher, the key is this process's alone.
const JobKey& jobKey();

}  // namespace mpitap::collectors

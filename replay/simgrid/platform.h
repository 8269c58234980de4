// The recorded machine as SimGrid sees it: its hosts, and links fitted to the job's own messages.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "model/link_fit.h"
#include "trace/job.h"

namespace mpitap::replay {

using model::NetworkLink;

struct Platform {
  std::vector<std::uint32_t> hostOfRank;  // hosts are numbered from 0
  std::vector<std::string> hostNames;
  double speed;  // flops a second, of a core
  NetworkLink withinHost;
  NetworkLink betweenHosts;
};

Platform fitPlatform(const trace::Job& job, double speed);

// Says which of the links that the job used are guesses.
void remarkOnFit(const Platform& platform, std::vector<std::string>& remarks);

constexpr const char* kPlatformFile = "platform.xml";
constexpr const char* kHostFile = "hostfile.txt";

// Writes those two into `folder`, over any that are there.
void writePlatform(const Platform& platform, const std::filesystem::path& folder);

}  // namespace mpitap::replay

// Many jobs' summaries together: where a centre's hours go.
#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "report/jobs/job_summary.h"

namespace mpitap::report {

struct Census {
  struct Sum {
    std::string name;
    std::uint64_t jobs = 0;
    double coreTime = 0;
    double lostCoreTime = 0;
  };
  struct Host {
    std::string name;
    std::uint64_t jobs = 0;  // that ran on other hosts too
    std::uint64_t slowIn = 0;
    std::set<std::string> programs;  // of those in which it was slow
  };
  struct Slowdown {
    std::size_t job;  // into `jobs`
    std::size_t earlierRuns;
    double earlierElapsed;  // the longest of those
  };

  // Each list has the greatest loss first.
  std::vector<JobSummary> jobs;
  Sum all;
  std::vector<Sum> users;
  std::vector<Sum> programs;
  std::vector<Sum> kinds;
  std::vector<Host> slowHosts;
  std::vector<Slowdown> slowdowns;

  std::uint64_t damaged = 0;  // files that are named like a summary, and cannot be read as one
  std::uint64_t foreign = 0;
};

class CensusTaker {
 public:
  // A job counts once, though both its trace and a collection have its summary.
  void add(JobSummary job);
  void addDamaged() { ++census_.damaged; }
  void addForeign() { ++census_.foreign; }

  Census finish() &&;

 private:
  Census census_;
  std::set<std::tuple<std::string, double, std::string>> seen_;
  std::map<std::string, Census::Host> hosts_;
};

}  // namespace mpitap::report

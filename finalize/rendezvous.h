// How the ranks' `mpitap finish` processes work together: through files, since MPI is over.
// One leads, and may give the others orders, in rounds. Every wait ends once what it waits for has made no
// progress for a while. docs/finalize.md tells the whole story.
#pragma once

#include <atomic>
#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "finalize/progress_watch.h"
#include "trace/events.h"

namespace mpitap::finalize {

enum class Task : std::uint8_t { Timetable, Bounds, Otf2 };

class Rendezvous {
 public:
  struct Order {
    Task task;
    std::string text;
  };

  struct Member {
    trace::Rank rank;
    bool exited;  // its program never finalized MPI
    std::chrono::milliseconds patience;
    std::function<void()> onProgress;  // called from another thread
  };

  // Announces the member, and returns when it is known whether it leads.
  Rendezvous(std::filesystem::path traceFolder, Member member);

  trace::Rank rank() const { return member_.rank; }
  bool leads() const { return leads_; }
  // Where all may write what they were ordered to.
  std::filesystem::path workFolder() const;

  // The leader's side, in this order.
  void awaitArrivals();
  // A round is these two. `orderFor` is asked about each other rank that has come and has never fallen
  // silent. An empty order is none.
  void giveOrders(Task task, const std::function<std::string(trace::Rank)>& orderFor);
  // Lacks the ranks that fell silent, or could not write theirs.
  std::map<trace::Rank, std::string> awaitReports();
  // For one with a file of each rank, which takes so long that the others need signs of progress.
  void removeFolder(const std::filesystem::path& folder);
  void dropWork() const;
  void close();

  // The others' side. There is no order if the leader ends or falls silent without giving another.
  std::optional<Order> awaitOrder();
  void report(const std::string& bytes);
  // Returns whether it has come.
  bool awaitEnd();

  // Removes what the rendezvous of a killed job left.
  static void clearAbandoned(const std::filesystem::path& traceFolder);

 private:
  std::filesystem::path rankFile(trace::Rank rank, int reported) const;
  std::set<trace::Rank> ranksThatReported(int round) const;
  std::set<trace::Rank> tracedRanks();
  bool isTraced(trace::Rank rank) const;
  bool isLowestTraced() const;
  std::filesystem::path finishedMarker() const;
  bool arrive();
  bool takeLead();
  bool awaitLeader();
  bool followLeaderUntil(const std::string& file);
  void showProgress() const;

  const std::filesystem::path traceFolder_;
  const std::filesystem::path folder_;
  const Member member_;
  const std::chrono::steady_clock::time_point begun_ = std::chrono::steady_clock::now();
  std::atomic<bool> leads_ = false;
  std::atomic<bool> hasOrder_ = false;
  bool following_ = false;
  int round_ = 0;                  // the latest whose orders were given, or seen
  std::atomic<int> reported_ = 0;  // the latest in which this member did
  // The rest is the leader's.
  std::map<trace::Rank, int> ready_;  // those that take orders, each with the round of its latest report
  std::set<trace::Rank> ordered_;
  std::set<trace::Rank> silent_;
  ProgressWatch watch_;  // last, since its thread uses the rest
};

}  // namespace mpitap::finalize

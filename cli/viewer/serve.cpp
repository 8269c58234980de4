#include <absl/strings/numbers.h>
#include <fmt/core.h>
#include <malloc.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <mutex>

#include "analysis/mpi4py_helpers.h"
#include "cli/common/filters.h"
#include "cli/common/installation.h"
#include "cli/common/newer_trace.h"
#include "cli/viewer/private_server.h"
#include "cli/viewer/viewing.h"
#include "report/page/served_page.h"
#include "report/views.h"
#include "support/in_job/escape.h"
#include "support/in_job/text.h"

namespace mpitap::cli {
namespace {

// The journals as they were at one time.
struct Snapshot {
  trace::Job job{viewing.folders.first(), viewing.folders.withOthers()};
  analysis::Results results = analyse(job);
  report::ServedPage page{results, report::sourceFolders(viewing.sourceFolders)};

  static analysis::Results analyse(trace::Job& opened) {
    analysis::mergeMpi4pyHelpers(opened);
    return viewing.options.analyse(opened, true);
  }
};

class Viewer {
 public:
  std::optional<PrivateServer::Reply> answer(const PrivateServer::Request& request) {
    constexpr const char* kJson = "application/json";
    if (request.posts) return request.name == "again" ? readAgain() : std::nullopt;
    const std::shared_ptr<const Snapshot> now = current();
    const auto number = [&](const char* key, std::int64_t least, std::int64_t most) {
      std::int64_t value = 0;
      const auto given = request.query.find(key);
      if (given == request.query.end() || !absl::SimpleAtoi(given->second, &value) || value < least ||
          value > most)
        throw std::invalid_argument(fmt::format("'{}' must be a number from {} to {}", key, least, most));
      return value;
    };
    if (request.name.empty()) return {{"text/html; charset=utf-8", now->page.text()}};
    if (request.name == "call") {
      const auto row = static_cast<trace::LocationId>(number("row", 0, std::ssize(now->job.locations) - 1));
      return {{kJson, now->page.call(row, number("at", 0, kLatest))}};
    }
    if (request.name != "picture") return std::nullopt;
    const auto list = request.query.find("ranks");
    const std::vector<bool> ranks = parseRanks(
        list == request.query.end() ? std::nullopt : std::optional(list->second), now->job.ranks());
    const trace::Time from = number("from", 0, kLatest);
    return {{kJson, now->page.picture({from, number("until", from + 1, kLatest + 1)}, ranks,
                                      number("columns", 1, kMostColumns))}};
  }

 private:
  static constexpr std::int64_t kLatest = std::int64_t{1} << 60;
  static constexpr std::int64_t kMostColumns = 16'384;

  std::shared_ptr<const Snapshot> current() {
    const std::scoped_lock lock(swapping_);
    return snapshot_;
  }

  // The old one is served meanwhile, and stays if this fails.
  std::optional<PrivateServer::Reply> readAgain() {
    const std::scoped_lock onlyOne(reading_);
    std::shared_ptr<const Snapshot> other = std::make_shared<Snapshot>();
    {
      const std::scoped_lock lock(swapping_);
      snapshot_.swap(other);
    }
    other.reset();
    malloc_trim(0);  // or each of the server's threads would keep the room of a snapshot
    return {{"application/json", "true"}};
  }

  std::mutex reading_;
  std::mutex swapping_;
  std::shared_ptr<const Snapshot> snapshot_ = std::make_shared<Snapshot>();
};

std::string sshCommand(int port) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  const std::string user = support::variable("USER");
  return fmt::format("ssh -N -L {0}:127.0.0.1:{0} {1}", port,
                     support::shellWord((user.empty() ? "" : user + "@") + host.data()));
}

int serve() {
  constexpr std::int64_t kLastPort = 65'535;
  const std::int64_t port = viewing.port.value_or(0);
  if (port < 0 || port > kLastPort) throw std::invalid_argument("--port takes a number up to 65535");
  if (isOneOfMany()) {
    if (launch()->rank == 0) say("view is one process; run it without mpirun");
    return kMisuse;
  }
  report::requirePages();
  report::sourceFolders(viewing.sourceFolders);  // it throws now, before the long part
  PrivateServer server(static_cast<int>(port));
  sayIfStale(viewing.folders.all);
  Viewer viewer;
  say("open the address below in a browser; Ctrl-C ends this. From another machine, first run there: " +
      sshCommand(server.port()));
  fmt::print("{}\n", server.address());
  if (std::fflush(stdout) != 0) return kMisuse;
  server.serve([&](const PrivateServer::Request& request) { return viewer.answer(request); });
  return 0;
}

[[maybe_unused]] const auto kServing = viewing.serve = serve;

}  // namespace
}  // namespace mpitap::cli

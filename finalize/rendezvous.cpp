// The rendezvous's folder holds
//   ranks/RANK.0     the name of the rank's child; touched while it works on an order
//   ranks/RANK.N     the same file, renamed when it holds a byte with the round N and its report
//   leader           the name of the leader; touched while it works
//   orders.N         a round's task, its orders, the place of each by rank, and the number of ranks
//   work/            what the orders produce
//
// A network file system may go on saying for half a minute that a name is missing. So no name that is yet to
// appear is ever looked up: the folder is listed until it has the name.
#include "finalize/rendezvous.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <iterator>
#include <thread>

#include "journal/format/format.h"
#include "support/in_job/system.h"
#include "support/outside_job/output_file.h"
#include "support/outside_job/process_name.h"
#include "trace/job.h"

namespace mpitap::finalize {
namespace fs = std::filesystem;
using namespace std::chrono_literals;
using support::ProcessName;
using trace::Rank;
namespace {

constexpr const char* kFolderName = ".mpitap-finish";
constexpr const char* kRanks = "ranks";
constexpr const char* kLeader = "leader";
constexpr int kHere = 0;  // the round that a rank has reported when it has only arrived
constexpr int kSignsPerPatience = 5;
// For ranks that may never come, in a job that should not be kept waiting.
constexpr auto kShortPatience = 1000ms;

using Stamp = std::pair<std::int64_t, std::int64_t>;  // a file's time; only ever compared for equality

struct OrderPlace {
  std::uint64_t offset;
  std::uint64_t size;
};

// Paces a loop that polls, and tells when it has gone too long without news.
class Wait {
 public:
  explicit Wait(ProgressWatch& watch) : watch_(watch) {}

  void news() { silence_ = {}; }
  bool silentFor(std::chrono::nanoseconds time) const { return silence_ >= time; }

  // A pause is short at first, and never a large part of the wait so far.
  void pause() {
    std::this_thread::sleep_for(std::clamp<Clock::duration>((last_ - began_) / 16, 1ms, kLongestPause));
    const Clock::time_point now = Clock::now();
    // The time for which the whole job was suspended is no silence.
    silence_ += std::min<Clock::duration>(now - std::exchange(last_, now), 2 * kLongestPause);
    watch_.note();
  }

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr auto kLongestPause = 250ms;

  ProgressWatch& watch_;
  Clock::time_point began_ = Clock::now();
  Clock::time_point last_ = began_;
  Clock::duration silence_{};
};

bool isThere(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

std::set<std::string> namesIn(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    names.insert(entry->path().filename());
  }
  return names;
}

// Opening the file makes a network file system fetch its time anew.
Stamp stampOf(const fs::path& path) {
  struct stat status {};
  if (const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC); file >= 0) {
    fstat(file, &status);
    ::close(file);
  }
  return {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
}

// Of several processes, only one succeeds. On a full disk the file stays empty.
std::error_code createNew(const fs::path& path, const std::string& text) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (file < 0) return support::lastError();
  std::ignore = write(file, text.data(), text.size());
  ::close(file);
  return {};
}

std::string ordersOf(int round) { return "orders." + std::to_string(round); }

std::optional<Rendezvous::Order> readOrder(const fs::path& path, Rank rank) {
  std::ifstream file(path, std::ios::binary);
  const auto readFromEnd = [&](std::uint64_t distance, auto& value) {
    file.seekg(-static_cast<std::streamoff>(distance), std::ios::end);
    return !file.read(reinterpret_cast<char*>(&value), sizeof value).fail();
  };
  Rank ranks = 0;
  OrderPlace place{};
  if (!readFromEnd(sizeof ranks, ranks) || rank >= ranks ||
      !readFromEnd(sizeof ranks + (ranks - rank) * sizeof place, place) || place.size == 0) {
    return std::nullopt;
  }
  Rendezvous::Order order{static_cast<Task>(file.seekg(0).get()), std::string(place.size, '\0')};
  file.seekg(static_cast<std::streamoff>(place.offset)).read(order.text.data(), std::ssize(order.text));
  return file ? std::optional(order) : std::nullopt;
}

fs::path doomedName(fs::path folder) { return folder.concat(".closed"); }

}  // namespace

Rendezvous::Rendezvous(fs::path traceFolder, Member member)
    : traceFolder_(std::move(traceFolder)),
      folder_(traceFolder_ / kFolderName),
      member_(std::move(member)),
      watch_(member_.patience / kSignsPerPatience, [this] { showProgress(); }) {
  if (!arrive()) return;
  // After an exit the lowest rank may be stuck for good.
  const bool mayLead = member_.exited || isLowestTraced() || (following_ && !awaitLeader());
  leads_ = mayLead && takeLead();
}

// False if the rendezvous is over.
bool Rendezvous::arrive() {
  if (isThere(finishedMarker())) return false;
  // Near a quota, there may be room once the other ranks have closed their journals.
  for (Wait wait(watch_); !wait.silentFor(kShortPatience); wait.pause()) {
    mkdir(folder_.c_str(), 0777);
    mkdir((folder_ / kRanks).c_str(), 0777);
    following_ = !createNew(rankFile(rank(), kHere), ProcessName::self().text());
    if (following_) break;
  }
  if (!isThere(finishedMarker())) return true;
  // The leader closed just now, without this rank.
  following_ = false;
  std::error_code ignored;
  for (const fs::path& made : {rankFile(rank(), kHere), folder_ / kRanks, folder_}) fs::remove(made, ignored);
  return false;
}

bool Rendezvous::takeLead() {
  for (Wait wait(watch_); !wait.silentFor(kShortPatience / 4); wait.pause()) {
    const std::error_code error = createNew(folder_ / kLeader, ProcessName::self().text());
    if (!error || error == std::errc::file_exists) return !error;
  }
  // Where no file can be made, someone must still tell the user.
  return isLowestTraced() && !isThere(finishedMarker());
}

// False if none has come.
bool Rendezvous::awaitLeader() {
  for (Wait wait(watch_); !wait.silentFor(member_.patience); wait.pause()) {
    const std::set<std::string> names = namesIn(folder_);
    if (names.contains(kLeader) || !names.contains(kRanks)) return true;
  }
  return false;
}

void Rendezvous::showProgress() const {
  member_.onProgress();
  // One that only waits shows the others nothing, or two could wait for each other for ever.
  if (leads_ || hasOrder_)
    utimensat(AT_FDCWD, (leads_ ? folder_ / kLeader : rankFile(rank(), reported_)).c_str(), nullptr, 0);
}

void Rendezvous::awaitArrivals() {
  std::set<Rank> absent = tracedRanks();
  absent.erase(rank());
  bool hurried = member_.exited || !following_;
  for (Wait wait(watch_); !wait.silentFor(hurried ? kShortPatience : member_.patience); wait.pause()) {
    for (const Rank arrived : ranksThatReported(kHere)) {
      if (absent.erase(arrived) > 0) wait.news();
    }
    if (absent.empty()) return;
    // Past a quota the others cannot make their files either.
    if (!hurried && wait.silentFor(kShortPatience / 4)) {
      const fs::path trial = folder_ / kRanks / "trial";
      hurried = createNew(trial, "") || unlink(trial.c_str()) != 0;
    }
  }
}

void Rendezvous::giveOrders(Task task, const std::function<std::string(Rank)>& orderFor) {
  for (const Rank other : ranksThatReported(kHere)) {
    if (other != rank() && !silent_.contains(other)) ready_.try_emplace(other, kHere);
  }
  if (ready_.empty()) return;
  const fs::path draft = folder_ / "orders.new";
  support::OutputFile file(draft);
  const Rank ranks = ready_.rbegin()->first + 1;
  std::vector<OrderPlace> places(ranks);
  file.write({reinterpret_cast<const char*>(&task), sizeof task});
  std::uint64_t offset = sizeof task;
  ordered_.clear();
  for (const auto& [other, reported] : ready_) {
    const std::string order = orderFor(other);
    if (!order.empty()) ordered_.insert(other);
    file.write(order);
    places[other] = {std::exchange(offset, offset + order.size()), order.size()};
  }
  file.write({reinterpret_cast<const char*>(places.data()), std::span(places).size_bytes()});
  file.write({reinterpret_cast<const char*>(&ranks), sizeof ranks});
  file.close();
  fs::rename(draft, folder_ / ordersOf(round_ + 1));
  ++round_;
}

std::map<Rank, std::string> Rendezvous::awaitReports() {
  std::map<Rank, std::string> reports;
  std::map<Rank, Stamp> working;
  for (const Rank other : std::exchange(ordered_, {})) working[other] = {};
  for (Wait wait(watch_); !working.empty(); wait.pause()) {
    for (const Rank done : ranksThatReported(round_)) {
      if (working.erase(done) == 0) continue;
      ready_[done] = round_;
      // A file that could not be written still holds the report of an earlier round.
      const std::string text = support::readFile(rankFile(done, round_));
      if (text.starts_with(static_cast<char>(round_))) reports[done] = text.substr(1);
      wait.news();
    }
    // This opens a file for each rank, so it is not done while reports come in.
    if (working.empty() || !wait.silentFor(member_.patience / kSignsPerPatience)) continue;
    for (auto& [other, stamp] : working) {
      const Stamp now = stampOf(rankFile(other, ready_[other]));
      if (std::exchange(stamp, now) != now) wait.news();
      watch_.note();
    }
    if (wait.silentFor(member_.patience)) break;
  }
  for (const auto& [other, stamp] : working) {
    ready_.erase(other);
    silent_.insert(other);
  }
  return reports;
}

void Rendezvous::dropWork() const {
  std::error_code ignored;
  fs::remove_all(workFolder(), ignored);
}

void Rendezvous::removeFolder(const fs::path& folder) {
  std::error_code ignored;
  for (const std::string& name : namesIn(folder)) {
    fs::remove(folder / name, ignored);
    watch_.note();
  }
  fs::remove_all(folder, ignored);
}

void Rendezvous::close() {
  dropWork();  // first, since the job may end as soon as the folder is gone
  createNew(finishedMarker(), "");
  // Under another name, no straggler can add to it.
  const fs::path doomed = doomedName(folder_);
  std::error_code error;
  fs::rename(folder_, doomed, error);
  const fs::path& left = error ? folder_ : doomed;
  removeFolder(left / kRanks);
  fs::remove_all(left, error);
  createNew(finishedMarker(), "");  // past a quota, there is room for it only now
  // The report counts this in the cost of tracing.
  std::ofstream(finishedMarker(), std::ios::in)
      << std::chrono::nanoseconds(std::chrono::steady_clock::now() - begun_).count() << '\n';
}

// False if the rendezvous is over or the leader silent before the folder has this file.
bool Rendezvous::followLeaderUntil(const std::string& file) {
  Stamp stamp;
  for (Wait wait(watch_); following_ && !wait.silentFor(member_.patience); wait.pause()) {
    const std::set<std::string> names = namesIn(folder_);
    if (!names.contains(kLeader)) break;
    if (names.contains(file)) return true;
    if (!wait.silentFor(member_.patience / kSignsPerPatience)) continue;
    const Stamp now = stampOf(folder_ / kLeader);
    if (std::exchange(stamp, now) != now) wait.news();
  }
  following_ = false;
  return false;
}

std::optional<Rendezvous::Order> Rendezvous::awaitOrder() {
  std::optional<Order> order;
  while (!order && followLeaderUntil(ordersOf(++round_)))
    order = readOrder(folder_ / ordersOf(round_), rank());
  hasOrder_ = order.has_value();
  return order;
}

void Rendezvous::report(const std::string& bytes) {
  // This needs no new file. On a full disk the report is cut short, which still tells the leader not to wait.
  std::ofstream(rankFile(rank(), reported_), std::ios::binary) << static_cast<char>(round_) << bytes;
  hasOrder_ = false;
  std::error_code ignored;
  fs::rename(rankFile(rank(), reported_), rankFile(rank(), round_), ignored);
  reported_ = round_;
}

bool Rendezvous::awaitEnd() {
  followLeaderUntil("");
  // A launcher may kill the leader as soon as this rank has gone, so it gets a moment to clear up.
  const std::string doomed = doomedName(folder_).filename();
  for (Wait wait(watch_); !wait.silentFor(1s) && namesIn(folder_.parent_path()).contains(doomed);)
    wait.pause();
  std::error_code ignored;
  return fs::exists(finishedMarker(), ignored);
}

void Rendezvous::clearAbandoned(const fs::path& traceFolder) {
  constexpr auto kForgotten = 10min;  // for a process on another host
  const fs::path folder = traceFolder / kFolderName;
  std::error_code error;
  const auto isAlive = [&](const fs::path& file) {
    return !ProcessName::parse(support::readFile(file)).evidentlyDead() &&
           fs::file_time_type::clock::now() - fs::last_write_time(file, error) < kForgotten;
  };
  const bool inUse = isThere(folder / kLeader)
                         ? isAlive(folder / kLeader)
                         : std::ranges::any_of(fs::directory_iterator(folder / kRanks, error), isAlive);
  if (!inUse) fs::remove_all(folder, error);
  fs::remove_all(doomedName(folder), error);
}

fs::path Rendezvous::workFolder() const { return folder_ / "work"; }

fs::path Rendezvous::rankFile(Rank rank, int reported) const {
  return folder_ / kRanks / (std::to_string(rank) + '.' + std::to_string(reported));
}

std::set<Rank> Rendezvous::ranksThatReported(int round) const {
  const std::string state = '.' + std::to_string(round);
  std::set<Rank> ranks;
  for (const std::string& name : namesIn(folder_ / kRanks)) {
    Rank rank = -1;
    std::from_chars(name.data(), name.data() + name.size(), rank);
    if (rank >= 0 && name.ends_with(state)) ranks.insert(rank);
  }
  return ranks;
}

std::set<Rank> Rendezvous::tracedRanks() {
  Rank size = 0;
  try {
    size = trace::Job(traceFolder_, {.symbols = false, .alignClocks = false, .onlyRank = rank()}).ranks();
  } catch (const std::exception&) {
    return {};  // opening the whole job will tell why
  }
  std::set<Rank> traced;
  for (Rank rank = 0; rank < size; ++rank) {
    if (isTraced(rank)) traced.insert(rank);
    watch_.note();
  }
  return traced;
}

fs::path Rendezvous::finishedMarker() const {
  return journal::finishedPath(journal::journalFolder(traceFolder_));
}

bool Rendezvous::isTraced(Rank rank) const {
  return isThere(journal::definitionsPath(journal::journalFolder(traceFolder_), rank));
}

bool Rendezvous::isLowestTraced() const {
  for (Rank lower = rank() - 1; lower >= 0; --lower) {
    if (isTraced(lower)) return false;
  }
  return true;
}

}  // namespace mpitap::finalize

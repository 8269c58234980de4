#include "bench/journal_builder.h"

#include <cstdlib>
#include <fstream>
#include <system_error>
#include <utility>

#include "support/in_job/system.h"

namespace mpitap::bench {
namespace {

constexpr const char* kJobKey = "built";

void require(std::error_code error, const std::string& folder) {
  if (error) throw std::system_error(error, "cannot write to " + folder);
}

void writeFile(const std::string& path, const std::string& bytes) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << bytes << std::flush)) require(support::lastError(), path);
}

}  // namespace

ThreadBuilder::ThreadBuilder(RankBuilder& rank, const journal::BlockStore::Place& place)
    : writer(store, place.thread), rank_(rank) {
  require(store.attach(place), place.folder);
}

ThreadBuilder& ThreadBuilder::enter(const std::string& function, Ticks time, std::uint64_t address) {
  if (!countersAtEnter.empty()) writer.counters(countersAtEnter);
  writer.enter(rank_.site(function, address), time);
  return *this;
}

ThreadBuilder& ThreadBuilder::leave(Ticks time) {
  if (!countersAtLeave.empty()) writer.counters(countersAtLeave);
  writer.leave(time);
  rank_.lastLeave = std::max(rank_.lastLeave, time);
  writer.publish();
  return *this;
}

ThreadBuilder& ThreadBuilder::call(const std::string& function, Ticks enter, Ticks leave) {
  return this->enter(function, enter).leave(leave);
}

ThreadBuilder& ThreadBuilder::send(When when, int peer, int tag, std::uint64_t bytes, ObjectId on) {
  enter("MPI_Send", when.enter, when.address);
  writer.send({on, peer, tag}, bytes, journal::Mode::Standard, false);
  return leave(when.leave);
}

ThreadBuilder& ThreadBuilder::receive(When when, int peer, int tag, std::uint64_t bytes, ObjectId on) {
  enter("MPI_Recv", when.enter, when.address);
  writer.receivedAsPosted(writer.post({on, peer, tag}, journal::Mode::Standard, false), bytes);
  return leave(when.leave);
}

OperationId ThreadBuilder::isend(When when, int peer, int tag, std::uint64_t bytes, ObjectId on) {
  enter("MPI_Isend", when.enter, when.address);
  const OperationId id = writer.send({on, peer, tag}, bytes, journal::Mode::Standard, true);
  leave(when.leave);
  return id;
}

OperationId ThreadBuilder::irecv(When when, int peer, int tag, ObjectId on) {
  enter("MPI_Irecv", when.enter, when.address);
  const OperationId id = writer.post({on, peer, tag}, journal::Mode::Standard, true);
  leave(when.leave);
  return id;
}

ThreadBuilder& ThreadBuilder::wait(When when, const std::vector<OperationId>& completed,
                                   const std::vector<journal::Received>& received) {
  enter(completed.size() + received.size() == 1 ? "MPI_Wait" : "MPI_Waitall", when.enter, when.address);
  for (const OperationId id : completed) writer.completed(id);
  for (const journal::Received& arrival : received) writer.write(arrival);
  return leave(when.leave);
}

ThreadBuilder& ThreadBuilder::collective(const std::string& function, When when,
                                         journal::Collective collective) {
  enter(function, when.enter, when.address);
  if (collective.communicator == 0) collective.communicator = kWorldObject;
  writer.write(collective);
  return leave(when.leave);
}

ThreadBuilder& ThreadBuilder::polls(const std::string& function, When when, std::uint32_t calls,
                                    std::uint32_t inMpi) {
  enter(function, when.enter, when.address);
  journal::OpenFold* const fold = writer.fold(inMpi, 0);
  fold->calls = calls;
  fold->span = static_cast<std::uint32_t>(when.leave - when.enter);
  writer.publish();
  return *this;
}

RankBuilder::RankBuilder(std::string journalFolder, int rank, int size, const Host& host,
                         const std::string& jobKey)
    : folder_(std::move(journalFolder)), rank_(rank), wallNs_(host.wallNs) {
  const journal::FileHeader header;
  definitions_.assign(reinterpret_cast<const char*>(&header), sizeof header);
  define(journal::Process{
      rank, size, 1000 + rank, jobKey, host.name, "boot", false, {"built"}, "no MPI", 1, ""});
  define(journal::Anchor{0, 0, host.wallNs});
  define(journal::Group{1, {{0, static_cast<std::uint32_t>(size), size == 1 ? 0 : 1}}});
  define(journal::Communicator{kWorldObject, journal::kWorldIdentity, 0, 1, 0});
}

void RankBuilder::define(const journal::Definition& definition) {
  definitions_ += journal::encodeFrame(definition);
}

ThreadBuilder& RankBuilder::thread(std::uint32_t index) {
  auto& thread = threads_[index];
  if (!thread) {
    define(journal::Thread{index});
    thread = std::make_unique<ThreadBuilder>(*this, journal::BlockStore::Place{folder_, "", rank_, index});
  }
  return *thread;
}

journal::SiteId RankBuilder::site(const std::string& function, std::uint64_t address) {
  const auto [entry, added] = sites_.try_emplace({function, address}, sites_.size());
  if (added) {
    journal::Site site{entry->second, function, {}};
    if (address != 0) site.frames.push_back({source_.empty() ? 0 : journal::kScriptModule, address});
    if (address != 0 && !source_.empty()) {
      const auto line = static_cast<std::uint32_t>(address);
      define(journal::ScriptFrame{line, "main", source_, static_cast<std::int32_t>(line), line});
    }
    define(site);
  }
  return entry->second;
}

std::uint32_t RankBuilder::group(const std::vector<std::int32_t>& members) {
  define(journal::Group{++groups_, journal::toRuns(members)});
  return groups_;
}

ObjectId RankBuilder::communicator(std::uint64_t identity, const std::vector<std::int32_t>& members,
                                   const std::vector<std::int32_t>& remote) {
  define(journal::Communicator{newObject(), identity, kWorldObject, group(members),
                               remote.empty() ? 0 : group(remote)});
  return objects_;
}

void RankBuilder::finalize() {
  if (ended_) return;
  for (const auto& [index, thread] : threads_) {
    thread->writer.publish();
    require(thread->store.close(), folder_);
  }
  threads_.clear();
  define(journal::Progress{journal::Stage::Finalized});
  finalized_ = true;
  kill();
}

void RankBuilder::kill() {
  const auto lastNs = static_cast<std::int64_t>(lastLeave);
  define(journal::Anchor{lastLeave, lastNs, wallNs_ + lastNs});
  writeFile(journal::definitionsPath(folder_, rank_), definitions_);
  if (samples_) writeFile(journal::samplesPath(folder_, rank_), samples_->finish(finalized_));
  samples_.reset();
  threads_.clear();
  ended_ = true;
}

JobBuilder::JobBuilder(int ranks, std::filesystem::path folder)
    : size_(ranks), temporary_(folder.empty()), folder_(std::move(folder)) {
  if (temporary_) {
    std::string name = std::filesystem::temp_directory_path() / "mpitap-built-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) require(support::lastError(), name);
    folder_ = name;
  }
  std::filesystem::create_directories(journal::journalFolder(folder_));
  writeFile(journal::jobKeyPath(journal::journalFolder(folder_)), kJobKey);
}

JobBuilder::~JobBuilder() {
  std::error_code ignored;
  if (temporary_) std::filesystem::remove_all(folder_, ignored);
}

RankBuilder& JobBuilder::rank(int rank, const Host& host) {
  return ranks_.try_emplace(rank, journal::journalFolder(folder_), rank, size_, host, kJobKey).first->second;
}

const std::filesystem::path& JobBuilder::finish() {
  for (auto& [index, rank] : ranks_) rank.finalize();
  return folder_;
}

}  // namespace mpitap::bench

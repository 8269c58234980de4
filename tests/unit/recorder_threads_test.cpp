// The recorder under threads. CI runs this with ThreadSanitizer.
#include <gtest/gtest.h>

#include <barrier>
#include <cstdlib>
#include <filesystem>
#include <set>
#include <thread>

#include "journal/read/event_reader.h"
#include "recorder/process.h"
#include "recorder/thread/call.h"

namespace mpitap::recorder {
namespace {

constexpr int kThreads = 3;
constexpr int kRequests = 2000;

const void* here() { return reinterpret_cast<const void*>(&here); }

std::uint64_t handleOf(int thread, int request) { return 1 + thread * kRequests + request; }

// Sends, lets the others send, and ends the next thread's requests.
void sendAndEndOthers(int thread, std::barrier<>& meeting, std::vector<journal::OperationId>& ended) {
  for (int i = 0; i < kRequests; ++i) {
    Call call(0, {here(), nullptr}, CallKind::Usual);
    call.keep(handleOf(thread, i), nullptr, call.send({1, 0, i}, 8, journal::Mode::Standard, true));
    call.publish();
  }
  meeting.arrive_and_wait();
  for (int i = 0; i < kRequests; ++i) {
    Call(1, {here(), nullptr}, CallKind::Poll).markUnsuccessful();
    Call call(1, {here(), nullptr}, CallKind::Poll);
    const Pending pending = call.take(handleOf((thread + 1) % kThreads, i), nullptr);
    call.ended(pending, journal::Outcome::Completed);
    if (pending.isRecorded()) ended.push_back(pending.id);
    call.leave();
    if (thread == 0 && i % 100 == 0) Recorder::current()->setPaused(i % 200 == 0);
  }
  meeting.arrive_and_wait();  // until the last pause has ended
  for (int i = 0; i < 50'000; ++i)
    Call(0, {here(), nullptr}, CallKind::Usual).publish();  // several tails' worth
}

TEST(Recorder, ThreadsEndEachOthersRequestsWhileOnePausesAndOthersLeave) {
  std::string folder = testing::TempDir() + "recorder-XXXXXX";
  ASSERT_NE(mkdtemp(folder.data()), nullptr);
  functions() = {{"MPI_Isend", false}, {"MPI_Test", false}};
  setModulePaths({"libmpi", "tools"});
  process().start({.output = folder});
  process().attach(0, 1, "none");
  Call::setConcurrent(true);

  std::barrier meeting(kThreads);
  std::vector<std::vector<journal::OperationId>> ended(kThreads);
  std::vector<std::thread> threads(kThreads);
  for (int i = 0; i < kThreads; ++i)
    threads[i] = std::thread([&, i] { sendAndEndOthers(i, meeting, ended[i]); });
  for (std::thread& thread : threads) thread.join();
  process().close(journal::Stage::Finalized, Recorder::current());

  std::set<std::uint32_t> owners;
  for (const auto& ids : ended) {
    ASSERT_EQ(ids.size(), kRequests);
    const std::uint32_t owner = journal::threadOf(ids[0]);
    for (int i = 0; i < kRequests; ++i) ASSERT_EQ(ids[i], journal::firstOperationOf(owner) + i);
    owners.insert(owner);
    const journal::ThreadSnapshot written(journal::journalFolder(folder), "", 0, owner);
    int calls = 0;
    const auto count = [&]<class Record>(const Record&) {
      calls += std::is_same_v<Record, journal::Enter> ? 1 : 0;
    };
    for (journal::EventReader reader(written, functions().size()); reader.next(count);) continue;
    EXPECT_GT(calls, 50'000);
    EXPECT_FALSE(std::filesystem::exists(journal::tailPath(journal::journalFolder(folder), 0, owner)));
  }
  EXPECT_EQ(owners.size(), kThreads);
  std::filesystem::remove_all(folder);
}

}  // namespace
}  // namespace mpitap::recorder

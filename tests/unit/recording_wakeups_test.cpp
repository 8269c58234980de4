// A source that begins to wake the sampler. Page faults drive it here, since they can be counted out.
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collectors/sampling/perf_source.h"
#include "collectors/sampling/thread_status.h"

namespace mpitap::collectors::wakeups_test {
namespace {

class WakingSource : public testing::Test {
 protected:
  // This is far more than the faults of the test's own code.
  static constexpr std::size_t kFaultsOfPeriod = 1024;
  static constexpr int kPatienceMs = 10'000;

  void SetUp() override {
    source_ = openFaultSource(ownTid(), kFaultsOfPeriod);
    if (!source_) GTEST_SKIP() << "perf_event_open is refused";
  }

  static void runFor(std::size_t periods) {
    const auto size = static_cast<std::size_t>(getpagesize());
    void* const page = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ASSERT_NE(page, MAP_FAILED);
    for (std::size_t fault = 0; fault < periods * kFaultsOfPeriod; ++fault) {
      *static_cast<volatile char*>(page) = 1;
      madvise(page, size, MADV_DONTNEED);
    }
    munmap(page, size);
  }

  static bool isReady(int descriptor, int milliseconds) {
    pollfd source{descriptor, POLLIN, 0};
    return poll(&source, 1, milliseconds) == 1 && source.revents == POLLIN;
  }

  int drain() {
    int snapshots = 0;
    source_->drain([&](const Snapshot&) { ++snapshots; });
    return snapshots;
  }

  void expectWakeUpAtEachSnapshot() {
    const int descriptor = source_->descriptor();
    ASSERT_GE(descriptor, 0);
    for (int round = 0; round < 3; ++round) {
      EXPECT_FALSE(isReady(descriptor, 0));
      runFor(1);
      ASSERT_TRUE(isReady(descriptor, kPatienceMs));
      EXPECT_EQ(drain(), 1);
      EXPECT_EQ(source_->descriptor(), descriptor);
    }
  }

  std::unique_ptr<SnapshotSource> source_;
};

TEST_F(WakingSource, IsReadyAfterEachSnapshotAndTakesItOnce) { expectWakeUpAtEachSnapshot(); }

TEST_F(WakingSource, KeepsTheSnapshotsFromBefore) {
  runFor(2);
  ASSERT_GE(source_->descriptor(), 0);
  runFor(2);
  EXPECT_EQ(drain(), 4);
}

TEST_F(WakingSource, GivesNoDescriptorWhileItCannotWakeAndTriesAgain) {
  rlimit usual{};
  ASSERT_EQ(getrlimit(RLIMIT_NOFILE, &usual), 0);
  const rlimit none{0, usual.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &none), 0);
  const int refused = source_->descriptor();
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &usual), 0);
  EXPECT_EQ(refused, -1);
  runFor(2);
  EXPECT_EQ(drain(), 2);
  expectWakeUpAtEachSnapshot();
}

}  // namespace
}  // namespace mpitap::collectors::wakeups_test

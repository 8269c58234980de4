#include "recorder/output/keeper.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

namespace mpitap::recorder {
namespace {

// The system call stands for pthread_exit, which GoogleTest would take for an exception.
void leaveOnlyTheKeeper() {
  std::atexit([] { _exit(7); });
  alarm(100);
  if (!(new Keeper)->start([] { return std::chrono::seconds(1); })) syscall(SYS_exit, 1);
}

TEST(KeeperDeathTest, RunsTheExitHandlersWhenTheProgramsLastThreadHasEnded) {
  EXPECT_EXIT(leaveOnlyTheKeeper(), testing::ExitedWithCode(7), "");
}

}  // namespace
}  // namespace mpitap::recorder

#include "cli/common/progress.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>

#include "support/outside_job/ticker.h"

namespace mpitap::cli {
namespace {

constexpr std::chrono::milliseconds kFrame{200};
constexpr std::chrono::seconds kFirstLogLine{5};
constexpr std::uint64_t kBarWidth = 30;

void paint(const std::string& line) { std::fputs(("\r" + line + "\x1b[K").c_str(), stderr); }

std::string bar(std::uint64_t read, std::uint64_t total) {
  const std::uint64_t percent = read % total * 100 / total;
  return fmt::format("[{:<{}}] {:2}%{}", std::string(percent * kBarWidth / 100, '#'), kBarWidth, percent,
                     read < total ? "" : fmt::format(", pass {}", read / total + 1));
}

}  // namespace

Progress::Progress(const trace::Job& job, std::string activity) {
  if (isatty(STDERR_FILENO) == 0 || job.processGroup().size() > 1) return;
  const std::uint64_t total = job.journalBytes() + 1;
  painter_ = std::make_unique<support::Ticker>(
      kFrame, [this, &job, total, before = job.bytesRead(), activity = std::move(activity)] {
        paint(fmt::format("mpitap: {} {}", activity, bar(job.bytesRead() - before, total)));
        painted_ = true;
      });
}

Progress::Progress(std::string activity) {
  using Clock = std::chrono::steady_clock;
  painter_ = std::make_unique<support::Ticker>(
      kFrame, [this, start = Clock::now(), due = kFirstLogLine, activity = std::move(activity)]() mutable {
        const auto taken = std::chrono::duration_cast<std::chrono::seconds>(Clock::now() - start);
        const std::string line = fmt::format("mpitap: {}, {} s so far", activity, taken.count());
        if (isatty(STDERR_FILENO) != 0) {
          paint(line);
          painted_ = true;
        } else if (taken >= due) {
          std::fputs((line + '\n').c_str(), stderr);
          due = 2 * taken;
        }
      });
}

Progress::~Progress() {
  painter_.reset();
  if (painted_) paint("");
}

}  // namespace mpitap::cli

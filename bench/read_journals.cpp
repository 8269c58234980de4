// Measures what the streams cost, apart from any work on their events.
#include <fmt/core.h>
#include <sys/resource.h>

#include <ctime>
#include <exception>

#include "trace/stream.h"

namespace mpitap::trace {
namespace {

template <class Stream>
std::uint64_t countCalls(Stream&& stream) {
  std::uint64_t calls = 0;
  while (const Event* const event = stream.next())
    calls += std::holds_alternative<Enter>(event->what) ? 1 : 0;
  return calls;
}

double processorSeconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

void measure(const char* name, const auto& read) {
  const double start = processorSeconds();
  const std::uint64_t calls = read();
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("{:<12}{:>12} calls {:>8.1f} ns a call {:>6} MB at the peak so far\n", name, calls,
             (processorSeconds() - start) * 1e9 / static_cast<double>(calls), usage.ru_maxrss / 1024);
}

void measureAll(const char* folder) {
  const Job job(folder);
  fmt::print("{:<12}{:>12.3f} s\n", "Job", processorSeconds());
  measure("RankStream", [&] {
    std::uint64_t calls = 0;
    for (Rank rank = 0; rank < job.ranks(); ++rank) calls += countCalls(RankStream(job, rank));
    return calls;
  });
  measure("JobStream", [&] { return countCalls(JobStream(job)); });
}

}  // namespace
}  // namespace mpitap::trace

int main(int argc, char** argv) {
  if (argc != 2) {
    fmt::print(stderr, "usage: read_journals DIR\n");
    return 2;
  }
  try {
    mpitap::trace::measureAll(argv[1]);
  } catch (const std::exception& error) {
    fmt::print(stderr, "read_journals: {}\n", error.what());
    return 1;
  }
}

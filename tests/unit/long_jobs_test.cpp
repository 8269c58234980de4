// The diagnosis of jobs that did not finish, in traces that are worked out on paper.
#include <gmock/gmock.h>

#include "report/cause_words.h"
#include "report/opening.h"
#include "simulated_job.h"

namespace mpitap::report {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using tests::kMillisecond;

class KilledJob : public testing::Test {
 protected:
  // Rank 1 takes so many milliseconds for what rank 0 does in 10.
  void run(double slower) {
    for (int step = 0; step < 50; ++step) job_.work({10, slower}, {{"main", "solve"}}), job_.meet();
  }

  // Rank 0 loops for a minute, while rank 1 waits for its message.
  void hang() {
    job_.rank(1)
        .thread()
        .enter("MPI_Recv", job_.now(1))
        .writer.post({bench::kWorldObject, 0, 0}, journal::Mode::Standard, false);
    job_.work({60'000}, {{"main", "endless"}});
    job_.work({0, 60'000}, {{"main", "MPI"}});
  }

  const Results& kill(Options options = {}) {
    job_.kill();
    return job_.analyse(std::move(options));
  }

  tests::SimulatedJob job_{2, {.samplePeriod = 9'970'001}};
};

TEST_F(KilledJob, LeadsWithItsCauseIfItWasMoving) {
  run(30);
  const Results& report = kill();
  EXPECT_THAT(summaryWords(report),
              testing::AllOf(StartsWith("The job did not finish, or has not yet. Rank 1 spends"),
                             HasSubstr("in solve"), HasSubstr("the run so far would be 33% shorter")));
  EXPECT_EQ(report.steps.value().lengths.count, 50);
}

TEST_F(KilledJob, IsDiagnosedUpToItsStandstillAndLeadsWithThat) {
  run(30), hang();
  const Results& report = kill({.whatIf = {{Supposition::Of::Routine, "solve", 0.5}}});
  ASSERT_EQ(report.diagnosis.causes.size(), 1);
  EXPECT_THAT(causeLines(report)[0], testing::AllOf(StartsWith("Rank 1 spends"),
                                                    HasSubstr("the run up to 1.50 s would be 33% shorter")));
  EXPECT_NEAR(report.whatIf.value(), 750 * kMillisecond, 30 * kMillisecond);
  EXPECT_LT(summaryWords(report).find("endless"), summaryWords(report).find("solve"));
  EXPECT_GT(report.elapsed(), 60'000 * kMillisecond);
}

TEST_F(KilledJob, HasNoCauseInItsStandstillAndIsNotHealthy) {
  run(10), hang();
  const Diagnosis& diagnosis = kill().diagnosis;
  EXPECT_THAT(diagnosis.causes, testing::IsEmpty());
  EXPECT_EQ(diagnosis.unknown, Undiagnosed::Failed);
}

TEST_F(KilledJob, MayBeHealthy) {
  run(10);
  const Diagnosis& diagnosis = kill().diagnosis;
  EXPECT_THAT(diagnosis.causes, testing::IsEmpty());
  EXPECT_EQ(diagnosis.unknown, std::nullopt);
}

}  // namespace
}  // namespace mpitap::report

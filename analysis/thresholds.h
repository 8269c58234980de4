// Every chosen number that can change what the analyses conclude, with its reason. Numbers that only shorten
// a list or bound memory stand beside their code, as do plain majorities and medians.
#pragma once

#include <cstdint>

#include "analysis/span.h"

namespace mpitap::analysis {

// ---- The timeline

// A loop that spends no more than this between polls, on average, does nothing but poll. The loop's own
// instructions take some tens of nanoseconds, and no useful piece of work is this short.
constexpr Time kSpinGap = 1000;

// ---- Waits

// No shorter absence from MPI counts as stalling a transfer: an interrupt takes as long.
constexpr Time kLeastStall = 20'000;
// Every MPI sends up to so many bytes without its receiver's help, and delivers so many without its sender's.
constexpr std::uint64_t kAlwaysSent = 256;
constexpr std::uint64_t kAlwaysDelivered = 4000;
// Nanoseconds that a byte may take, on a fair network and on a poor one. A stall must be longer than the
// first explains, and its call must end within what the second explains.
constexpr Time kFairPace = 1;
constexpr Time kPoorPace = 10;
// A stretch of computing goes on across a call that is this many times shorter than what follows it.
constexpr Time kTimesShorterThanComputing = 4;
// With less of its time in MPI spent queueing for a core, a rank has only met the system's usual daemons.
constexpr double kLeastQueued = 0.1;
// A thread that loses its core gets it back after another's time slice, and Linux gives at least so much. So
// a shorter pass has hardly queued, and nor has a sleep: they are this much less likely to.
constexpr Time kLeastTimeSlice = 1 << 21;
constexpr double kChanceOfRareQueueing = 0.01;

// ---- Re-timing

// So many calls are re-timed one by one in any case, since that takes only a moment.
constexpr std::uint64_t kCallsKeptWhole = 1 << 17;
// Beyond those, a slice may be left out if no pass or call in it takes one part in so many of the run so far.
// Many such intervals must then add up for anything that matters, so a part of them tells of all.
constexpr Time kIntervalsInDenseRun = 2000;
// The graph then keeps windows of the run. Each has some dozens of steps, so that its edges weigh little.
// There are enough of them to show a cause that moves, and each stands for at most 40 times its own calls.
constexpr std::uint64_t kCallsOfRankInWindow = 1024;
constexpr Time kLeastWindows = 12;
constexpr std::uint64_t kMostLeftOutForOne = 40;

// ---- Causes

// What gains less of the elapsed time is no cause: two runs of one job often differ by as much.
constexpr double kLeastGain = 0.05;
// Nor is what gains less than so many sampling periods. The scheduler's time slices are about as long as one.
constexpr Time kLeastPeriods = 5;
// A difference between sampled times counts if it is so many standard deviations, which chance reaches once
// in about twenty times.
constexpr double kBeyondChance = 2;
// Caches, interrupts and neighbours make the same work take longer by up to this part, now on one rank and
// now on another.
constexpr double kMostNoise = 1.0 / 3;
// That does not last, so it is no excuse where this part of the lateness stays with its rank for an eighth of
// the run. Over two passes, chance already leaves less.
constexpr std::size_t kPartsOfRun = 8;
constexpr double kMostLasting = 0.75;
// A rank's usual work is the median over so many passes on each side. What lasts for fewer is noise.
constexpr std::size_t kPassesAround = 3;
// A region is even if the late ranks have less than this part more work in it, which no user could share out.
constexpr double kLeastUneven = 0.05;
// A routine is some caller's helper only if it spends at least this part as much under its other callers.
constexpr double kLeastElsewhere = 0.05;
// A cause names the ranks and calls that have at least this part of what the worst one has. All have a little
// by chance.
constexpr double kPartOfWorst = 1.0 / 3;
// One routine or call stands for a whole cause if it has this part of it. Otherwise the text lists the chief
// ones.
constexpr double kNearlyAll = 0.75;
// A routine with less of a cause is not one of its chief ones.
constexpr double kLeastOfCause = 0.1;
// A job with no cause is not called balanced if it spends more of its time in MPI, as something is then
// unexplained. POP's audits take a parallel efficiency of 80% as the least that is good.
constexpr double kMostInMpi = 0.15;
// Fewer calls of a rank at one site are not worth joining into larger messages.
constexpr std::uint64_t kManyCalls = 100;
// A small message that has already come is received in a fraction of this, unless MPI searches past many
// others.
constexpr Time kLeastSearch = 2000;
// Nanoseconds that a message's byte takes at either end, if MPI copies it in large blocks on a slow core.
constexpr double kSlowestCopy = 0.4;
// Where ranks do their work between different calls, it is compared over at least so many passes of their
// loop. Within fewer, ranks that take turns would look unevenly loaded.
constexpr Time kPassesToCompare = 4;

// ---- Gaps

// With fewer samples, the share of a gap that is in MPI may be off by more than a fifth, and so is unknown.
constexpr double kLeastSamplesOfGap = 20;

// ---- Threads

// A thread that is useful for less of its life, as one that serves a timer or a socket, does not work for the
// program.
constexpr double kLeastUsefulThread = 0.05;
// One that has less than this part of the busiest thread's work, and none of its routine, is only a helper.
constexpr double kMostOfHelper = 0.25;

// ---- Counters

// A routine's visits are long if its samples follow each other this much more often than by chance, on a
// scale from 0 to 1. That takes visits of two to four periods. Shorter ones hide between two samples of other
// code.
constexpr double kLeastPersistence = 0.5;
// A call or pass of fewer periods may have no two samples of its own, and so no rate of its own.
constexpr Time kPeriodsOfLongVisit = 2;
// Counts are marked if more of them may be other code's, or if they lack more of the time on a core.
constexpr double kMostOfOtherCode = 0.1;
constexpr double kMostUncounted = 0.1;
// Ranks run the same instructions if their number explains at most this part of the difference in time. Loops
// over a halo or a remainder differ by a few percent.
constexpr double kMostOfSameInstructions = 0.2;
// A crowded memory or a shared core makes a routine up to so many times slower. Beyond that, it does other
// work.
constexpr double kMostSlowdown = 4;
// A slow host slows each routine by at least this part of what it slows all, and by at most the inverse.
// Routines that wait for memory feel a low frequency less.
constexpr double kLeastOfSameSlowdown = 0.5;
// A rank's counts at its calls are used only if less of its computing is really MPI's, which is half of the
// least imbalance. Those at its samples are used only if it has so many, as the first and last may be cut.
constexpr double kMostMiscounted = kLeastUneven / 2;
constexpr Time kLeastSamplesOfEffort = 20;

// ---- The launch

// A start is worth a word if it takes this long, and kPartOfWorst of the run. MPI's own takes a fraction of
// it.
constexpr Time kLongStart = 1'000'000'000;
// A launcher's own talk with a rank is less than this.
constexpr std::uint64_t kLeastTcpBytes = 1 << 20;

// ---- Dead ranks

// A living rank writes its samples four times a second, and once a second on a network file system. One that
// has been silent for twice as long, while others wrote, has stopped.
constexpr Time kLongestUnwritten = 500'000'000;
constexpr Time kLongestUnwrittenOnNetwork = 2'000'000'000;
// A launcher may take so long to end all of a job's ranks, so a shorter standstill is no sign of a hang.
constexpr Time kLeastStandstill = 2'000'000'000;
// A final standstill of at most this part of the run cannot make a cause, and is not worth reading the trace
// again without it.
constexpr double kMostIgnoredStandstill = 0.01;
// No machine runs out of memory at less, and a rank that then still grows by kLeastGain a second has not
// settled.
constexpr std::uint64_t kLeastFatalMemory = 256 << 20;

// ---- Steps and changes

// Fewer repetitions are the stages of one step, such as a halo's directions or a scheme's correctors, and no
// loop.
constexpr std::uint64_t kLeastSteps = 5;
// A pass that is this many times shorter than the usual one before the same call belongs to an inner loop.
constexpr Time kTimesShorterThanStep = 16;
// A loop that computes for less between its calls only issues them, as one that writes an array piece by
// piece.
constexpr Time kLeastWorkOfStep = 10'000;
// So many of a loop's passes must be alike for it to count as regular, and so many steps on each side of a
// change must be nearer to their own side's length. The first and last passes often differ.
constexpr double kMostAlike = 0.85;
// What holds for this part of the cycles is the rule. The rest are the set-up, the end and the odd exception.
constexpr double kMostCycles = 0.75;
// Cycles whose calls repeat less often than not have no pattern.
constexpr double kLeastRepeating = 0.5;
// Evenly spread, the middle half of the rare cycles spans half of all. At less than this, they are bunched.
constexpr double kLeastSpread = 1.0 / 3;
// Work between a loop's cycles may belong to an outer loop if it takes this part of the run.
constexpr double kLeastWorkBesideLoop = 0.05;
// Sleep marks the steps only in a program that hardly works, so it weighs this little.
constexpr double kWeightOfSleep = 0.05;
// A change needs this part of the steps on each side, or it is only the warming up or the end.
constexpr double kLeastBesideChange = 0.05;
// Steps have changed if their usual length differs by this factor, which is beyond a busy machine's drift.
constexpr double kLeastChange = 1.3;
// A step stands out if it is so many times as long as the usual one, and twice as long as all but three
// others. It must also add this part to the loop's time, or it would not be worth a line.
constexpr Time kTimesLongerThanUsual = 3;
constexpr double kLeastOfOutlier = 0.01;
// A cause began part-way if it had at most this part of its later rate before then.
constexpr double kMostBeforeOnset = 0.25;
// That takes this part of the run on each side, since the set-up and the end always differ. And it may be
// absent from only this part of the time after it, as a cause that comes now and then has no onset.
constexpr double kLeastBesideOnset = 0.125;
constexpr double kMostAbsentAfterOnset = 1.0 / 3;

}  // namespace mpitap::analysis

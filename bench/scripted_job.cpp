#include "bench/scripted_job.h"

#include <iterator>
#include <sstream>
#include <stdexcept>

#include "bench/journal_builder.h"

namespace mpitap::bench {
namespace {

template <class Value>
Value next(std::istream& words) {
  Value value{};
  if (!(words >> value)) throw std::invalid_argument("the script lacks a value");
  return value;
}

template <class Value>
std::vector<Value> rest(std::istream& words) {
  return {std::istream_iterator<Value>(words), {}};
}

void addSamples(RankBuilder& rank, const std::vector<double>& rates, std::istream& words) {
  const auto begin = next<Ticks>(words);
  const auto end = next<Ticks>(words);
  Doing doing{.state = static_cast<journal::ThreadState>(next<int>(words)), .rates = rates};
  doing.thread = next<std::uint32_t>(words);
  if (auto file = next<std::string>(words); file != "-") doing.file = std::move(file);
  for (std::string routine; words >> routine;) doing.stack.push_back(routine);
  rank.samples().add(begin, end, doing);
}

void addCall(ThreadBuilder& thread, const std::string& verb, std::istream& words) {
  const When when{next<Ticks>(words), next<Ticks>(words), next<std::uint64_t>(words)};
  if (verb == "call") {
    thread.enter(next<std::string>(words), when.enter, when.address).leave(when.leave);
  } else if (verb == "reduce") {
    thread.collective("MPI_Allreduce", when,
                      {0, 0, journal::kNobody, 8, 8, 8, journal::CollectiveKind::Allreduce});
  } else if (verb == "send" || verb == "receive") {
    const auto peer = next<int>(words);
    const auto bytes = next<std::uint64_t>(words);
    verb == "send" ? thread.send(when, peer, 0, bytes) : thread.receive(when, peer, 0, bytes);
  } else {
    throw std::invalid_argument("the script has the unknown word " + verb);
  }
}

void addHang(ThreadBuilder& thread, std::istream& words) {
  const auto enter = next<Ticks>(words);
  thread.enter("MPI_Recv", enter, next<std::uint64_t>(words));
  thread.writer.post({kWorldObject, next<int>(words), 0}, journal::Mode::Standard, false);
  thread.writer.publish();
}

// `known` are the rank's phases so far.
void addPhaseMark(RankBuilder& rank, std::map<std::string, std::uint32_t>& known, std::istream& words) {
  const auto time = next<Ticks>(words);
  const auto name = next<std::string>(words);
  if (name == "-") return rank.thread().writer.write(journal::PhaseMark{time, 0});
  const auto [phase, isNew] = known.try_emplace(name, known.size() + 1);
  if (isNew) rank.define(journal::Phase{phase->second, name});
  rank.thread().writer.write(journal::PhaseMark{time, phase->second});
}

}  // namespace

void writeScriptedJob(std::istream& script, const std::filesystem::path& folder) {
  const auto ranks = next<int>(script);
  const auto period = next<Ticks>(script);
  JobBuilder job(ranks, folder);
  for (int rank = 0; rank < ranks; ++rank) {
    job.rank(rank, {next<std::string>(script)}).takeLinesFrom("model.c");
    if (period != 0) job.rank(rank).sampleEvery(period);
  }
  std::map<int, std::map<std::string, std::uint32_t>> phases;
  std::map<int, std::vector<double>> rates;
  for (std::string line; std::getline(script >> std::ws, line);) {
    std::istringstream words(line);
    const auto number = next<int>(words);
    RankBuilder& rank = job.rank(number);
    const auto verb = next<std::string>(words);
    if (verb == "spend") {
      if (period != 0) addSamples(rank, rates[number], words);
    } else if (verb == "counters") {
      rank.define(journal::Counters{rest<std::string>(words)});
    } else if (verb == "sampled-counters") {
      rank.samples().add(journal::Counters{rest<std::string>(words)});
    } else if (verb == "rates") {
      rates[number] = rest<double>(words);
    } else if (verb == "at-enter") {
      rank.thread().countersAtEnter = rest<std::int64_t>(words);
    } else if (verb == "at-leave") {
      rank.thread().countersAtLeave = rest<std::int64_t>(words);
    } else if (verb == "phase") {
      addPhaseMark(rank, phases[number], words);
    } else if (verb == "hang") {
      addHang(rank.thread(), words);
    } else if (verb == "kill") {
      rank.kill();
    } else {
      addCall(rank.thread(), verb, words);
    }
  }
  job.finish();
}

}  // namespace mpitap::bench

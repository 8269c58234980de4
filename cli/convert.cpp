#include <cstdlib>
#include <stdexcept>

#include "cli/common/filters.h"
#include "cli/common/formats.h"
#include "cli/common/installation.h"
#include "cli/common/newer_trace.h"
#include "cli/common/processes.h"
#include "cli/common/progress.h"
#include "cli/common/subcommand.h"
#include "cli/common/trace_folders.h"
#include "finalize/rendezvous.h"
#include "recorder/output/formats.h"
#include "writers/summary.h"

namespace mpitap::cli::convert_command {
namespace fs = std::filesystem;
namespace {

struct {
  TraceFolders folders;
  std::string format;
  std::optional<std::string> output;
  bool noAlign = false;
  bool noSamples = false;
  bool forScalasca = false;
  std::optional<std::string> mpi;
  replay::TiOptions ti;
  std::optional<std::string> ranks;
  std::optional<std::string> from;
  std::optional<std::string> until;
  std::optional<std::int64_t> mostCalls;
} converting;

void requireOptionsFitFormat() {
  const auto onlyWith = [](const char* format, const char* options, bool given) {
    if (!given || converting.format == format) return;
    throw std::invalid_argument(std::string(options) + " only with --to " + format);
  };
  onlyWith("otf2", "--mpi works", converting.mpi.has_value());
  onlyWith("otf2", "--scalasca works", converting.forScalasca);
  onlyWith("ti", "--speed and --counter work", converting.ti.speed || converting.ti.counter);
  onlyWith("dot", "--max-calls works", converting.mostCalls.has_value());
  if ((converting.ranks || converting.from || converting.until) &&
      (converting.format == "otf2" || converting.format == "ti"))
    throw std::invalid_argument(
        "--ranks, --from and --until work only with --to dot, paje, perfetto or sqlite");
  if (converting.mostCalls.value_or(1) < 1) throw std::invalid_argument("--max-calls must be at least 1");
}

fs::path outputPath(const Format& format) {
  if (!converting.output) return fs::path(converting.folders.first()) / format.output;
  fs::path given = *converting.output;
  if (format.name == "ti") return given;
  const bool folder = fs::is_directory(given) || !given.has_filename() ||
                      (format.name == "otf2" && given.extension() != ".otf2");
  return folder ? given / format.output : given;
}

FormatOptions formatOptions(const trace::Job& job) {
  const TimeFilter times = parseTimes(converting.from, converting.until);
  FormatOptions options{converting.ti, {parseRanks(converting.ranks, job.ranks()), times.from, times.until}};
  if (converting.mostCalls) options.mostDotCalls = static_cast<std::size_t>(*converting.mostCalls);
  if (converting.forScalasca) options.otf2Form = writers::Otf2Form::ForScalasca;
  return options;
}

int convert() {
  requireOptionsFitFormat();
  const Format format = formatNamed(converting.format);
  const fs::path output = outputPath(format);
  prepareToWrite();
  if (format.name != "otf2" && isOneOfMany()) {
    if (launch()->rank == 0) say("only --to otf2 is shared among processes; run this without mpirun");
    return kMisuse;
  }
  support::WorkerGroup& processes = joinProcesses(converting.mpi);
  if (processes.leads()) sayIfStale(converting.folders.all);
  if (processes.leads()) finalize::Rendezvous::clearAbandoned(converting.folders.first());
  const trace::Job job(converting.folders.first(),
                       converting.folders.withOthers({.alignClocks = !converting.noAlign}), processes);
  const Converted converted = [&] {
    const Progress progress(job, "writing " + format.name);
    FormatOptions options = formatOptions(job);
    std::optional<trace::SampledCode> code;
    if (!converting.noSamples && !converting.forScalasca &&
        (format.name == "otf2" || format.name == "perfetto" || format.name == "sqlite") &&
        code.emplace(job).hasSamples())
      options.samples = &*code;
    return format.write(job, output, options);
  }();
  if (!processes.leads()) return 0;
  say(writers::summary(job, output, converted.problems));
  for (const std::string& remark : converted.remarks) say(remark);
  return 0;
}

const Registration kConvert({
    .name = "convert",
    .summary = "Writes a trace in another tool's format",
    .example = "mpitap convert mpitap-trace --to paje\n  mpirun -n 16 mpitap convert mpitap-trace --to otf2",
    .options =
        {converting.folders.option(),
         {"--to", &converting.format, "The format", "FORMAT", true, recorder::formatNames()},
         {"-o,--output", &converting.output, "The file or folder to write, if not in DIR", "PATH"},
         {"--no-align", &converting.noAlign, "Trust the hosts' wall clocks; do not align them by messages"},
         {"--no-samples", &converting.noSamples,
          "Leave samples out; OTF2 then has plain Enter and Leave records"},
         {"--scalasca", &converting.forScalasca,
          "With --to otf2: leave out the records that Scalasca 2.6 cannot read"},
         {"--mpi", &converting.mpi, "With --to otf2 under mpirun: the back end, if not the launcher's",
          "NAME"},
         {"--speed", &converting.ti.speed,
          "With --to ti: a core's speed, which turns time into flops (default 1Gf)", "FLOPS"},
         {"--counter", &converting.ti.counter,
          "With --to ti: take computation from this PAPI counter, not from time", "EVENT"},
         {"--ranks", &converting.ranks, "Only these ranks, such as 0-3,7; not with otf2 or ti", "LIST"},
         {"--from", &converting.from, "Only from this long after MPI_Init, such as 1.5s; likewise", "TIME"},
         {"--until", &converting.until, "Only until this long after MPI_Init; likewise", "TIME"},
         {"--max-calls", &converting.mostCalls,
          "With --to dot: refuse a larger graph (default " + std::to_string(writers::DotOptions().mostCalls) +
              ")",
          "N"}},
    .run = convert,
});

}  // namespace
}  // namespace mpitap::cli::convert_command

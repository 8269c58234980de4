// Starts and ends a process's recording, in the order that its parts need. Nothing else in this folder uses
// it.
#pragma once

#include <functional>
#include <string>

#include "journal/format/definitions.h"
#include "recorder/output/output.h"
#include "recorder/sampling/sampler.h"
#include "recorder/state.h"

namespace mpitap::recorder {

class Recorder;

// Methods that take a lock or touch a file belong inside slowPath().
class Process {
 public:
  Process();

  // Calls are recorded from here on, into memory until attach().
  void start(Settings settings);
  // Claims the trace's folder. If it cannot, it says so and stops. A later call may correct the rank and
  // size.
  void attach(int rank, int size, const std::string& mpiVersion);
  // Stops, and closes what journals it can. `own` is the recorder of the thread that asked for it, or null.
  void close(journal::Stage stage, Recorder* own);

  Sampler& sampler() { return sampler_; }
  // Once MPI has started. Returns false if sampling is off. See Sampler::Plan for the argument.
  bool startSampling(std::function<bool()> catchTimerSignal);

  // For something that only events refer to. If there are too many of those for --max-size, events stop.
  void defineForEvents(const journal::Definition& definition);
  // Brings the journal's folder up to date, and notices if it is gone.
  void flush();
  // The same, for a process that is about to die. If that is certain, the spool is removed too.
  void flushBeforeDeath(bool isCertain);

 private:
  void continueInChild();

  State& state_;
  Output& output_;
  Sampler sampler_;
};

// Never destroyed, like the state.
inline Process& process() {
  static Process& instance = *new Process;
  return instance;
}

}  // namespace mpitap::recorder

// What mpitap does when a rank ends, in each way that it can. The keeper does the work
// (recorder/output/keeper.h), so every wait here has a deadline, and SIGTERM ends it.
#pragma once

#include <chrono>

#include "journal/format/definitions.h"

namespace mpitap::shim {

// Call it once the rank has its journal. Belongs inside slowPath().
void prepareEndings();

// These two belong inside slowPath() too.
void beforeFinalize(bool endsMpi);
void afterFinalize();

// A signal handler may call all that follows.

// For how long an orderly end waits for a file operation.
std::chrono::seconds longestSilence();

// `stage` says whether MPI had been finalized, as the last session's end does.
void endAtExit(journal::Stage stage);
void beforeAbort();
// Whether the trace's folder lacks calls, which beforeDeath() would send.
bool hasCallsToSend();
// If death is not certain, recording can go on as before.
void beforeDeath(bool isCertain);

}  // namespace mpitap::shim

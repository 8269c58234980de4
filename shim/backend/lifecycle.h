// The back end's own handlers: those that start, steer and end the recording.
#pragma once

#include <string>

#include "shim/back_end.h"
#include "wrappers/bind.h"

namespace mpitap::shim {

// Where libmpitap.so is.
std::string& libraryPath();

// Where the mpitap command is.
std::string programPath();

const Host& host();

// Says in the trace if some module's calls have gone round mpitap. Belongs inside slowPath(). Without
// `search`, it takes no lock of the loader and tells only what is known.
void noteBypassedCalls(bool search);

void bindLifecycle(wrappers::Bindings& bindings);
void bindSpawn(wrappers::Bindings& bindings);

void* wrapFortran(std::size_t entry, void* real);
void markPhase(const char* name);
void atExit();
bool hasSeenStart();

}  // namespace mpitap::shim

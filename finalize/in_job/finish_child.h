// Output is written by a child process, so that no writer can take the job with it.
#pragma once

#include <string>

#include "journal/format/definitions.h"

namespace mpitap::shim {

// Takes what the other two need from the environment, which may lie in a heap that the program breaks later.
void prepareFinish();

// How to type the mpitap command.
const std::string& commandName();

// Runs `mpitap finish` for this rank and waits for as long as it makes progress. The child ends with the
// calling thread. Belongs inside slowPath().
void runFinish(journal::Stage stage);

}  // namespace mpitap::shim

// Output is written by a child process, so that no writer can take the job with it.
#pragma once

#include <string>

#include "journal/definitions.h"

namespace mpitap::shim {

// Runs `mpitap finish` for this rank and waits for it. Belongs inside housekeeping().
void runFinish(journal::Stage stage);

// As the user would have to type it.
std::string shellQuoted(const std::string& word);

}  // namespace mpitap::shim

// The names that every file of this folder uses: the analyses' results, and the words for numbers.
#pragma once

#include "analysis/span.h"
#include "support/outside_job/words.h"

namespace mpitap::report {

using namespace analysis;  // NOLINT(*-using-namespace): this folder exists to show what is in that one
using support::bytesWords;
using support::countWords;
using support::percentWords;
using support::printable;
using support::timeWords;

}  // namespace mpitap::report

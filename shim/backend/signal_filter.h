// Which signals a back end catches, and what it does about them.
#pragma once

namespace mpitap::shim {

// Makes the loss of a mapped tail's file harmless.
void guardTails();

// For a rank whose tails are copied: has the last copy made when a signal or an abort ends it.
void watchDeaths();

// If sampling is on, starts it, and has it record a crash.
void startSampling();

}  // namespace mpitap::shim

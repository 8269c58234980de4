#pragma once

namespace mpitap::writers {

enum class Otf2Form : bool {
  Whole,
  // Scalasca 2.6 stops at the records of OTF2 3 that make and free communicators, so those are left out.
  ForScalasca,
};

}  // namespace mpitap::writers

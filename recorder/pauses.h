// The two reasons for a pause: MPI_Pcontrol, and the window of --from and --until.
#pragma once

namespace mpitap::recorder {

// All of these belong inside slowPath().
void setProgramPauses(bool pauses);
// Once MPI has started.
void startWindow();
// For a thread that is about to count its calls for a pause. A window that no call falls outside is no gap.
void notePause();

}  // namespace mpitap::recorder

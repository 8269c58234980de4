// Preloading sends some calls here that are not MPI's, and misses some that are. This mends both:
//
//   a plugin with serial stubs, a layer or another MPI of its own   goes back to those
//   a weak reference to a function that nothing defines, or dlsym   goes back to null
//   a plugin opened with RTLD_DEEPBIND, and dlsym on MPI's handle   come here
#pragma once

#include "shim/preload/lookup.h"

namespace mpitap::shim {

// Until this is called, dlsym is left alone: a sanitizer calls it before it can serve a lock.
void startRedirectingDlsym();

// For each module as it is loaded, before its constructors run.
void rebindModuleAt(const void* address);

// For those that do not announce themselves.
void rebindAll(const LoadedModules& modules);

// Whether the module's calls through the reference come to one of this library's entries.
bool leadsTo(const void* entry, const ElfModule& module, const Reference& reference);

// What is to answer a call of dlsym. It must be jumped to, as RTLD_NEXT and RTLD_DEFAULT depend on the
// caller.
Dlsym chooseDlsym(const void* handle, const char* name);

// The path of a module whose calls go straight to MPI all the same; null if there is none.
// Without a new search it takes no lock, and costs other processes nothing.
const char* bypassingModule(bool search);

}  // namespace mpitap::shim

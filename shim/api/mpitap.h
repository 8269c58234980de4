/* Lets a program name its own phases. There is nothing to link but, with glibc before 2.34, -ldl.
 * Without mpitap the calls do nothing.
 *
 *   mpitap_phase_begin("solve");
 *   ...
 *   mpitap_phase_end();
 *
 * Phases belong to the calling thread, and nest: an end closes the innermost one. */
#ifndef MPITAP_H
#define MPITAP_H

#include <dlfcn.h>
#include <string.h>

/* NOLINTBEGIN: this header is C. */

/* Begins a phase, or ends one if `name` is null. */
static inline void mpitap_phase_mark(const char* name) {
  static int absent; /* the address that stands for "looked, and mpitap is not loaded" */
  static void* cached;
  void* symbol = __atomic_load_n(&cached, __ATOMIC_RELAXED);
  void (*mark)(const char*);
  if (!symbol) {
    symbol = dlsym((void*)0 /* RTLD_DEFAULT, without _GNU_SOURCE */, "mpitap_phase");
    if (!symbol) symbol = &absent;
    __atomic_store_n(&cached, symbol, __ATOMIC_RELAXED);
  }
  if (symbol == &absent) return;
  memcpy(&mark, &symbol, sizeof mark);
  mark(name);
}

static inline void mpitap_phase_begin(const char* name) { mpitap_phase_mark(name ? name : ""); }
static inline void mpitap_phase_end(void) { mpitap_phase_mark((const char*)0); }

/* NOLINTEND */

#endif

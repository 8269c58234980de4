/* Preloaded, it plays a file system that hangs when a tail is removed. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

int unlink(const char* path) {
  while (strstr(path, ".tail")) pause();
  return unlinkat(AT_FDCWD, path, 0);
}

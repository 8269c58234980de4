/* Preloaded, it makes every file system claim a petabyte of free room. */
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

int fstatfs(int descriptor, struct statfs* disk) {
  const int result = (int)syscall(SYS_fstatfs, descriptor, disk);
  disk->f_blocks = disk->f_bfree = disk->f_bavail = 1L << 38;
  return result;
}

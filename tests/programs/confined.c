/* Runs a command as a site might confine it. usage: confined HOW COMMAND...
 *   free          as it is
 *   unprivileged  perf_event_open sees the kernel only if it does so for every user
 *   no-perf       perf_event_open is refused, as in most containers
 *   old-kernel    unprivileged, and the kernel calls itself too old for timers: Red Hat 8 as it comes
 *   blind         both of the last two, so nothing takes snapshots */
#include <errno.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char** argv) {
  enum { kPerfmon = 38 };
  if (argc < 3) return 2;
  const int blind = strcmp(argv[1], "blind") == 0;
  const int old = blind || strcmp(argv[1], "old-kernel") == 0;
  if (old) personality(personality(0xffffffff) | UNAME26);
  if ((old || strcmp(argv[1], "unprivileged") == 0) && geteuid() == 0) {
    prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN);
    prctl(PR_CAPBSET_DROP, kPerfmon);
  }
  if (blind || strcmp(argv[1], "no-perf") == 0) {
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) || prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program))
      return 2;
  }
  execvp(argv[2], argv + 2);
  return 2;
}

/* Preloaded, it moves the wall clock by as many seconds as the file SKEW_FILE says. Other clocks
 * stay true, and so does time(): the sandbox's certificates are too young to survive a step back.
 */
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t *skew_s;

__attribute__((constructor)) static void map_skew(void)
{
    const char *path = getenv("SKEW_FILE");
    int fd = path ? open(path, O_RDONLY) : -1;
    if (fd < 0)
        abort();
    skew_s = mmap(NULL, sizeof *skew_s, PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int result = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (result == 0 && clock_id == CLOCK_REALTIME && skew_s)
        tp->tv_sec += *skew_s;
    return result;
}

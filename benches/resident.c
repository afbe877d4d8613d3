/* Preloaded into either suite, so that no page is first touched while the clock runs. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

int MPI_Init(int *count, char ***arguments) {
    int (*real)(int *, char ***) = dlsym(RTLD_NEXT, "PMPI_Init");
    int result = real(count, arguments);
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) {
        perror("error: cannot lock memory; run as root or after `ulimit -l unlimited`");
        exit(1);
    }
    return result;
}

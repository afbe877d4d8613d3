/* Preloaded into MPICH's ranks, for what only shows beside other worlds. HABIT is one of:
 *   spin     a thread that never sleeps, as some MPIs' progress threads
 *   ration   MPI_Init fails while another world holds the file RATION, as on an adapter that has run out of contexts
 *   delay    each MPI_Send first waits for DELAY microseconds */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>

static double delay;

static int has_habit(const char *name) { return !strcmp(getenv("HABIT"), name); }

static void *spin(void *unused) {
    for (volatile int forever = 1; forever;) {}
    return unused;
}

static double microseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

int MPI_Init(int *count, char ***words) {
    int (*real)(int *, char ***) = dlsym(RTLD_NEXT, "PMPI_Init");
    pthread_t thread;
    if (has_habit("ration") && !strcmp(getenv("PMI_RANK"), "0") &&
        flock(open(getenv("RATION"), O_CREAT | O_RDWR, 0666), LOCK_EX | LOCK_NB)) {
        fputs("error: no free contexts on the adapter\n", stderr);
        exit(1);
    }
    if (has_habit("spin")) pthread_create(&thread, NULL, spin, NULL);
    if (has_habit("delay")) delay = atof(getenv("DELAY"));
    return real(count, words);
}

int MPI_Send(const void *buffer, int count, int type, int destination, int tag, int comm) {
    static int (*real)(const void *, int, int, int, int, int);
    if (!real) real = dlsym(RTLD_NEXT, "PMPI_Send");
    for (double end = microseconds() + delay; microseconds() < end;) {}
    return real(buffer, count, type, destination, tag, comm);
}

/* This process's place among the ranks that mpirun or srun has started.
 *
 * OpenMPI's blocking calls spin, so all waiting here sleeps between tests. An error inside MPI ends
 * every rank, and none is returned. One thread makes all these calls, and a process joins once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct mpi_world {
    size_t rank;
    size_t size;
    bool is_one_host;
    bool is_on_root_host; /* that of rank 0 */

    size_t host_ranks; /* on this host, */
    size_t host_index; /* this rank's place among them, */
    size_t host_cpus;  /* and the CPUs that their affinity masks hold between them */
    size_t mask_ranks; /* on this host with this rank's mask, */
    size_t mask_index; /* and its place among them */
};

/* False in a build without MPI, whose only world is that of a single process. */
bool mpi_world_can_join(void);

/* The world of a single process. It never uses MPI, so none of the calls below apply to it. */
struct mpi_world mpi_world_alone(void);

/* Initialises MPI, and returns once every rank has. An only rank leaves at once, and is alone. */
struct mpi_world mpi_world_join(void);

/* Copies rank 0's bytes to all the others. Every rank calls it, with the same size. */
void mpi_world_broadcast(void *bytes, size_t size);

/* Returns once every rank has called it. Until then it keeps calling `idle`, which must pass a few
 * milliseconds; with NULL it sleeps. Gives up when `idle` returns false, and then the process must
 * exit without leaving. */
bool mpi_world_meet(bool (*idle)(void *context), void *context);

/* Finalises MPI. */
void mpi_world_leave(void);

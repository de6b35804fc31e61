#include "transport/mpi/world.h"

#include <assert.h>
#include <limits.h>
#include <mpi.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/memory.h"

enum {
    SLEEP_MS = 2
};

/* What each rank tells the others. */
struct rank_info {
    char host[HOST_NAME_MAX + 1];
    cpu_set_t mask;
};

static bool wait_for(MPI_Request *request, bool (*idle)(void *context), void *context)
{
    for (;;) {
        int is_complete;
        MPI_Test(request, &is_complete, MPI_STATUS_IGNORE);
        if (is_complete) {
            return true;
        }

        if (!idle) {
            clock_sleep_ms(SLEEP_MS);
        } else if (!idle(context)) {
            return false;
        }
    }
}

static struct rank_info own_info(void)
{
    struct rank_info own;
    memset(&own, 0, sizeof own);
    gethostname(own.host, sizeof own.host - 1);
    sched_getaffinity(0, sizeof own.mask, &own.mask);
    return own;
}

static struct rank_info *gather_infos(size_t count)
{
    struct rank_info own = own_info();

    /* The ranks have only just left MPI_Init together, so this does not spin for long. */
    struct rank_info *infos = memory_allocate(count, sizeof *infos);
    MPI_Allgather(&own, sizeof own, MPI_BYTE, infos, sizeof own, MPI_BYTE, MPI_COMM_WORLD);
    return infos;
}

static void find_neighbours(struct mpi_world *world, const struct rank_info *infos)
{
    const struct rank_info *own = &infos[world->rank];
    cpu_set_t covered = own->mask;

    for (size_t rank = 0; rank < world->size; rank++) {
        if (strcmp(infos[rank].host, own->host) != 0) {
            continue;
        }

        world->host_ranks++;
        world->host_index += rank < world->rank;
        CPU_OR(&covered, &covered, &infos[rank].mask);
        if (CPU_EQUAL(&infos[rank].mask, &own->mask)) {
            world->mask_ranks++;
            world->mask_index += rank < world->rank;
        }
    }

    world->host_cpus = (size_t)CPU_COUNT(&covered);
    world->is_one_host = world->host_ranks == world->size;
    world->is_on_root_host = strcmp(infos[0].host, own->host) == 0;
}

bool mpi_world_can_join(void)
{
    return true;
}

struct mpi_world mpi_world_alone(void)
{
    struct mpi_world world = {.size = 1};
    struct rank_info own = own_info();
    find_neighbours(&world, &own);
    return world;
}

struct mpi_world mpi_world_join(void)
{
    int provided;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);

    int rank;
    int size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    if (size == 1) {
        mpi_world_leave();
        return mpi_world_alone();
    }

    struct mpi_world world = {.rank = (size_t)rank, .size = (size_t)size};

    struct rank_info *infos = gather_infos(world.size);
    find_neighbours(&world, infos);
    free(infos);
    return world;
}

void mpi_world_broadcast(void *bytes, size_t size)
{
    assert(size <= INT_MAX);

    MPI_Request request;
    MPI_Ibcast(bytes, (int)size, MPI_BYTE, 0, MPI_COMM_WORLD, &request);
    wait_for(&request, NULL, NULL);
}

bool mpi_world_meet(bool (*idle)(void *context), void *context)
{
    MPI_Request request;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    return wait_for(&request, idle, context);
}

void mpi_world_leave(void)
{
    MPI_Finalize();
}

/* Each rank takes ten steps more than the one before. With -DUSE_MPI they also add up their
 * results. */
#ifdef USE_MPI
#include <mpi.h>
#endif

#include "target.h"

KEEP static long rank_kernel(long step)
{
	return step * step;
}

KEEP static long rank_step(long step)
{
	return rank_kernel(step) + rank_kernel(step + 1);
}

int main(int argc, char **argv)
{
	int rank = (int)strtol(getenv("OMPI_COMM_WORLD_RANK") ?:
				       getenv("SLURM_PROCID") ?:
								"0",
			       NULL, 10);
	long total = 0;

#ifdef USE_MPI
	MPI_Init(&argc, &argv);
	MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
	for (long step = 0; step < 10L * (rank + 1); step++)
		total += rank_step(step);
#ifdef USE_MPI
	MPI_Allreduce(MPI_IN_PLACE, &total, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
	MPI_Finalize();
#else
	usleep(100000);
#endif
	return total <= 0;
}

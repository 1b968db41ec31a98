// An MPI job in which rank r launches r + 1 kernels of r + 1 threads.
#define OMPI_SKIP_MPICXX
#include <mpi.h>

#include <cstdio>

extern "C" void launch(int threads);

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  int rank, sum;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int i = 0; i <= rank; i++) launch(rank + 1);
  MPI_Reduce(&rank, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
  if (rank == 0) printf("%d\n", sum);
  MPI_Finalize();
}

// endless_rank RANK: all but rank 1 enter one collective of `mock_nccl`, and then run kernels until there is a file `end`.
#include <stdlib.h>
#include <unistd.h>

typedef struct { char bytes[128]; } Id;
int ncclCommInitRank(void** comm, int ranks, Id id, int rank);
int ncclAllReduce(void* from, void* to, size_t count, int type, int op, void* comm, void* stream);
void launch(int threads);

int main(int argc, char** argv) {
  void* world;
  if (ncclCommInitRank(&world, 3, (Id){{[127] = 9}}, atoi(argv[1]))) return 1;
  if (atoi(argv[1]) != 1) ncclAllReduce(NULL, NULL, 10, 0, 0, world, NULL);
  for (char folder[4096]; access("end", F_OK) && getcwd(folder, sizeof folder); usleep(1000)) launch(1);
}

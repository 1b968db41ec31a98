// A mock of NCCL or RCCL, and one rank of a job of four that uses it: `mock_nccl MODE RANK`. The ranks never talk: each
// kernel takes as long as the program says, on the mock of CUDA. Built with -DON_HIP, it runs a real one instead.
// Built with -DPROGRAM it is the program; otherwise the library.
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct { char bytes[128]; } Id;
typedef struct { int rank, ranks; } *Comm;
enum { INT8 = 0, FLOAT16 = 6, FLOAT32 = 7, SUM = 0, MAX = 2, INVALID_ARGUMENT = 4 };
int ncclCommInitRank(Comm* comm, int ranks, Id id, int rank);
int ncclCommSplit(Comm parent, int colour, int key, Comm* comm, void* config);
int ncclCommDestroy(Comm comm), ncclGroupStart(void), ncclGroupEnd(void);
int ncclAllReduce(void* from, void* to, size_t count, int type, int op, Comm comm, void* stream);
int ncclAllGather(void* from, void* to, size_t count, int type, Comm comm, void* stream);
int ncclAllToAllv(void* from, size_t* counts, size_t*, void* to, size_t*, size_t*, int type, Comm comm, void* stream);
int ncclSend(void* from, size_t count, int type, int peer, Comm comm, void* stream);
int ncclRecv(void* to, size_t count, int type, int peer, Comm comm, void* stream);
// The next kernels' microseconds. With 0 they never end, and below that their call never returns.
void takes(int microseconds);

#ifdef PROGRAM

int main(int argc, char** argv) {
#define MODE(name) if (!strcmp(argv[1], name))
  int rank = atoi(argv[2]);
  Comm world, pair;
  Id id = {"job"};
  id.bytes[127] = 9;
  MODE("alone") takes(-1);
  if (ncclCommInitRank(&world, 4, id, rank)) return 1;
  MODE("each") {
    takes(100), ncclAllReduce((void*)16, (void*)32, 1000, FLOAT32, MAX, world, (void*)48);
    ncclAllGather(NULL, NULL, 100, FLOAT16, world, NULL);
    ncclGroupStart(), ncclGroupStart();
    ncclSend(NULL, 50, INT8, (rank + 1) % 4, world, NULL), ncclGroupEnd();
    ncclRecv(NULL, 50, INT8, (rank + 3) % 4, world, NULL), ncclGroupEnd();
    ncclAllToAllv(NULL, (size_t[]){1, 2, 3, 4}, NULL, NULL, NULL, NULL, FLOAT32, world, (void*)48);
    printf("%d\n", ncclAllReduce(NULL, NULL, 1, FLOAT32, SUM, NULL, NULL));
  }
  MODE("late") for (int step = 0; step < 5; step++) {
    takes(rank == 2 ? 500000 : 2000000), ncclAllReduce(NULL, NULL, 500000000, FLOAT32, SUM, world, NULL);
  }
  // The pairs run different numbers of collectives, and rank 3 keeps rank 2 waiting.
  MODE("pairs") {
    ncclCommSplit(world, rank / 2, rank, &pair, NULL);
    for (int step = 0; step < 3 + rank / 2; step++)
      takes(rank == 2 ? 2000000 : 500000), ncclAllReduce(NULL, NULL, 10, FLOAT32, SUM, pair, NULL);
  }
  MODE("absent") {
    takes(100), ncclAllReduce(NULL, NULL, 10, FLOAT32, SUM, world, NULL);
    takes(rank == 0 ? -1 : 0);
    if (rank != 2) ncclAllGather(NULL, NULL, 10, FLOAT32, world, NULL);  // The hang.
    return 0;
  }
  // Killed with its kernels unreported, of which only the last cannot have ended.
  MODE("killed") {
    for (int step = 0; step < (rank == 1 ? 2 : 3); step++) takes(0), ncclAllReduce(NULL, NULL, 10, FLOAT32, SUM, world, NULL);
    raise(SIGKILL);
  }
  MODE("disagree") return takes(0), ncclAllReduce(NULL, NULL, rank == 3 ? 11 : 10, FLOAT32, SUM, world, NULL);
  return ncclCommDestroy(world);
}

#else

static int depth, pending, duration;
void takes(int microseconds) { duration = microseconds; }

#ifdef ON_HIP
void launch(int threads);
static void start(void) {}
static void run(void) { launch(1); }
#else
int run_scenario(const char* mode);
void queue_kernel(const char* name, int microseconds);
static void start(void) { run_scenario(""); }
static void run(void) { duration < 0 ? exit(0) : queue_kernel("ncclDevKernel_Generic", duration); }
#endif

static int make(Comm* comm, int rank, int ranks) { return *comm = malloc(sizeof **comm), (*comm)->rank = rank, (*comm)->ranks = ranks, 0; }
int ncclCommInitRank(Comm* comm, int ranks, Id id, int rank) {
  start();
  if (duration < 0) exit(0);
  return id.bytes[127] != 9 || make(comm, rank, ranks);
}
int ncclCommSplit(Comm parent, int colour, int key, Comm* comm, void* config) { return make(comm, key % 2, 2); }
int ncclCommDestroy(Comm comm) { return free(comm), 0; }
int ncclCommUserRank(Comm comm, int* out) { return *out = comm->rank, 0; }
int ncclCommCount(Comm comm, int* out) { return *out = comm->ranks, 0; }
int ncclCommCuDevice(Comm comm, int* out) { return *out = 0; }
int ncclGroupStart(void) { return depth++, 0; }
int ncclGroupEnd(void) {
  if (!--depth && pending) pending = 0, run();
  return 0;
}

// As in the real libraries, these go through the exported functions.
static int enqueue(Comm comm) { return comm ? (ncclGroupStart(), pending = 1, ncclGroupEnd()) : INVALID_ARGUMENT; }
int ncclAllReduce(void* from, void* to, size_t count, int type, int op, Comm comm, void* stream) { return enqueue(comm); }
int ncclAllGather(void* from, void* to, size_t count, int type, Comm comm, void* stream) { return enqueue(comm); }
int ncclSend(void* from, size_t count, int type, int peer, Comm comm, void* stream) { return enqueue(comm); }
int ncclRecv(void* to, size_t count, int type, int peer, Comm comm, void* stream) { return enqueue(comm); }
int ncclAllToAllv(void* from, size_t* counts, size_t* a, void* to, size_t* b, size_t* c, int type, Comm comm, void* stream) {
  if (stream != (void*)48) abort();
  return ncclGroupStart(), ncclSend(from, 1, type, 0, comm, stream), ncclGroupEnd();
}

#endif

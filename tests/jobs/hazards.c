// Does what is dangerous for a library inside a job: hazards NAME [ARGUMENT...]
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int cuInit(unsigned), cuDevicePrimaryCtxRetain(void**, int), cuCtxSetCurrent(void*);
int cuMemAlloc_v2(uint64_t*, size_t), cuMemFree_v2(uint64_t);

static void* context;
static char** arguments;

static uint64_t take(size_t bytes) {
  uint64_t address = 0;
  if (cuMemAlloc_v2(&address, bytes)) abort();
  return address;
}

static void* churn(void* rounds) {
  cuCtxSetCurrent(context);
  for (intptr_t round = 0; round != (intptr_t)rounds; ++round) cuMemFree_v2(take(512));
  return NULL;
}

static void in_thread(void* (*work)(void*), intptr_t argument) {
  pthread_t thread;
  pthread_create(&thread, NULL, work, (void*)argument);
}

static int status_of(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

static void lookups(void) {
  errno = EDOM;
  cuMemFree_v2(take(4096));
  printf("errno %d\n", errno);
  const char* names[] = {"malloc", "free", "fopen", "sqlite3_open", "_Unwind_RaiseException", "unw_backtrace", "absent"};
  for (size_t index = 0; index < sizeof names / sizeof *names; ++index) {
    for (int next = 0; next < 2; ++next) {
      Dl_info found = {.dli_fname = "nowhere"};
      void* address = dlsym(next ? RTLD_NEXT : RTLD_DEFAULT, names[index]);
      const int has_error = dlerror() != NULL;
      if (address) dladdr(address, &found);
      printf("%s %s %d\n", names[index], found.dli_fname, has_error);
    }
  }
  const char* libraries[][2] = {{"libunwind.so.8", "unw_backtrace"}, {"liblzma.so.5", "lzma_code"}, {"libsqlite3.so.0", "sqlite3_open"}};
  for (size_t index = 0; index < sizeof libraries / sizeof *libraries; ++index) {
    const int was_loaded = dlopen(libraries[index][0], RTLD_LAZY | RTLD_NOLOAD) != NULL;
    Dl_info found = {.dli_fname = "nowhere"};
    dladdr(dlsym(dlopen(libraries[index][0], RTLD_LAZY), libraries[index][1]), &found);
    printf("%s %d\n", found.dli_fname, was_loaded);
  }
}

static void children(void) {
  for (int thread = 0; thread < 3; ++thread) in_thread(churn, -1);
  char* command[] = {"sh", "-c", "exit 5", NULL};
  int statuses = 0;
  for (int round = 0; round < 10; ++round) {
    pid_t child = fork();
    if (child == 0) round % 2 ? _exit(1) : exit(2);
    statuses += WEXITSTATUS(status_of(child));
    if ((child = vfork()) == 0) _exit(3);
    statuses += WEXITSTATUS(status_of(child));
    posix_spawnp(&child, "sh", NULL, NULL, command, environ);
    statuses += WEXITSTATUS(status_of(child));
  }
  printf("%d\n", statuses);
  fflush(stdout);
  _Exit(6);
}

static void replaced(void) {
  usleep(300000);
  execl("/bin/ls", "ls", "/proc/self/fd", "/proc/self/fd/0", NULL);
}

static void open_own_files(void) {
  for (int number = 0; number < 40; ++number) {
    char name[32];
    snprintf(name, sizeof name, "own%d", number);
    if (write(open(name, O_RDWR | O_CREAT | O_CLOEXEC, 0600), "own", 3) != 3) abort();
  }
}

// Whenever it closes them, its own files must get what it writes and nothing else.
static void closing(void) {
  usleep(atoi(arguments[2]));
  closefrom(0);
  open_own_files();
}

// Recording goes on, and a new thread's stack is one that libunwind has not yet tested.
static void closing_low(void) {
  close_range(3, 63, 0);
  open_own_files();
  pthread_t thread;
  pthread_create(&thread, NULL, churn, (void*)10);
  pthread_join(thread, NULL);
}

static volatile sig_atomic_t ticks, strays;
static void on_tick(int number) {
  strays += gettid() != getpid();
  if (++ticks == 300) _exit(strays ? 1 : number);
}

// It ends in a handler that has interrupted whatever a hook was doing.
static void signals(void) {
  signal(SIGALRM, on_tick);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, NULL);
  churn((void*)-1);
}

// A signal that the job blocks, to wait for it, must not find one of our threads open to it.
static void waiting(void) {
  sigset_t wanted;
  sigemptyset(&wanted);
  sigaddset(&wanted, SIGTERM);
  sigprocmask(SIG_BLOCK, &wanted, NULL);
  kill(getpid(), SIGTERM);
  usleep(100000);
  printf("%d\n", sigwaitinfo(&wanted, NULL));
}

static void outliving(void) {
  in_thread(churn, -1);
  usleep(50000);
}

static void* finish_later(void* unused) {
  usleep(300000);
  churn((void*)10);
  puts("the last thread ends");
  return unused;
}

static void ask_for_signal(void) {
  fflush(stdout);
  raise(SIGUSR1);
}

// Its exit handler must run with the job's own signal mask.
static void leaving(void) {
  signal(SIGUSR1, _exit);
  atexit(ask_for_signal);
  in_thread(finish_later, 0);
  pthread_exit(NULL);
}

// Leaks in steps, and notes in a file when each block was made. It dies as told after so many milliseconds.
static void dying(void) {
  enum { kMostBlocks = 1 << 16 };
  const int file = open(arguments[2], O_RDWR | O_CREAT, 0600);
  if (ftruncate(file, kMostBlocks * sizeof(double))) abort();
  double* times = mmap(NULL, kMostBlocks * sizeof(double), PROT_WRITE, MAP_SHARED, file, 0);
  const int way = atoi(arguments[3]);
  const long life_ns = atol(arguments[4]) * 1000000;
  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = way}, &timer);
  if (way == SIGKILL || way == SIGTERM)
    timer_settime(timer, 0, &(struct itimerspec){.it_value = {life_ns / 1000000000, life_ns % 1000000000}}, NULL);
  for (int block = 0; block < kMostBlocks; ++block) {
    uint64_t address = 0;
    if (block % 2) {
      take(1 << 20);
    } else {
      address = take(4096);
    }
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    times[block] = (double)now.tv_sec + (double)now.tv_nsec / 1e9;
    if (address) cuMemFree_v2(address);
    if ((times[block] - times[0]) * 1e9 > (double)life_ns) {
      if (way == SIGABRT) abort();
      if (way == SIGSEGV) *(volatile int*)NULL = 0;
    }
    usleep(500);
  }
}

int main(int count, char** words) {
  const struct {
    const char* name;
    void (*run)(void);
  } hazards[] = {{"lookups", lookups}, {"children", children}, {"replaced", replaced}, {"closing", closing},
                 {"signals", signals}, {"waiting", waiting},   {"outliving", outliving}, {"leaving", leaving},
                 {"dying", dying},     {"closing_low", closing_low}};
  arguments = words;
  if (count < 2 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context)) return 99;
  for (size_t index = 0; index < sizeof hazards / sizeof *hazards; ++index) {
    if (strcmp(words[1], hazards[index].name) != 0) continue;
    if (hazards[index].run != dying) take(1 << 20);
    hazards[index].run();
    return 0;
  }
  return 98;
}

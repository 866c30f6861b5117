/* mpi_stacks MODE: makes its puts from an unusual stack. */
#include <alloca.h>
#include <mpi.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

enum { PUTS = 600, STACK_SIZE = 256 * 1024 };

static MPI_Win window;
static ucontext_t home, coroutine;
static void *dummy_return;

__attribute__((noinline)) static void put(void)
{
    static const int one = 1;
    MPI_Put(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, window); /* site: put */
    MPI_Win_flush(0, window);
}

static void make_puts(void)
{
    for (int round = 0; round < PUTS; round++)
        put(); /* site: loop */
}

/* As coroutine libraries do, it has nowhere to return to. With `dummy_return` in a real function, the walk goes on into
 * a frame that does not exist, by a frame pointer that leads nowhere. */
__attribute__((noinline)) static void run_without_caller(void)
{
    void *volatile *frame = __builtin_frame_address(0);
    frame[0] = (void *)((uintptr_t)frame + 16 * (uintptr_t)STACK_SIZE);
    frame[1] = dummy_return;
    make_puts();
    setcontext(&home);
}

/* Its frame is found by the frame pointer. */
__attribute__((noinline)) static void *address_in_a_variable_frame(size_t size, void *(*find)(void))
{
    volatile char *room = alloca(size);
    room[0] = 0;
    void *address = find();
    return room[0] ? NULL : address;
}

__attribute__((noinline)) static void *own_return_address(void)
{
    return __builtin_return_address(0);
}

/* Nothing above the stack is readable, and the stack is unmapped afterwards. */
static void on_own_stack(void (*body)(void))
{
    char *stack = mmap(NULL, 32 * STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(stack, STACK_SIZE, PROT_READ | PROT_WRITE);
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
    coroutine.uc_link = &home;
    makecontext(&coroutine, body, 0);
    swapcontext(&home, &coroutine);
    munmap(stack, 32 * STACK_SIZE);
}

/* gcc describes this frame with expressions. */
__attribute__((noinline)) static void realigned(size_t size)
{
    _Alignas(128) volatile char aligned[128];
    volatile char *room = alloca(size);
    aligned[0] = room[0] = 1;
    make_puts();
    aligned[1] = (char)(aligned[0] + room[0]);
}

#ifdef __x86_64__
/* Intel's classic compilers find the caller of a realigned frame by rbx. */
void realigned_on_rbx(void (*body)(void));
__asm__(".text\n"
        ".type realigned_on_rbx, @function\n"
        "realigned_on_rbx: .cfi_startproc\n"
        "push %rbx; .cfi_adjust_cfa_offset 8; .cfi_offset %rbx, -16\n"
        "mov %rsp, %rbx; .cfi_def_cfa_register %rbx\n"
        "and $-128, %rsp\n"
        "call *%rdi\n"
        "mov %rbx, %rsp; .cfi_def_cfa_register %rsp\n"
        "pop %rbx; .cfi_adjust_cfa_offset -8\n"
        "ret; .cfi_endproc\n"
        ".size realigned_on_rbx, . - realigned_on_rbx");
#else
#define realigned_on_rbx(body) body()
#endif

static void in_handler(int number)
{
    (void)number;
    make_puts();
}

static void *in_thread(void *unused)
{
    make_puts();
    return unused;
}

int main(int argc, char **argv)
{
    int provided, *memory;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_SERIALIZED, &provided);
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &memory, &window);
    MPI_Win_lock_all(0, window);
    void *dummies[] = {(void *)0xdeaddeaddeaddead, NULL, (void *)4096, memory,
                       address_in_a_variable_frame((size_t)argc, own_return_address)};
    if (strcmp(argv[1], "dummies") == 0) {
        for (size_t at = 0; at < sizeof dummies / sizeof *dummies; at++) {
            dummy_return = dummies[at];
            on_own_stack(run_without_caller);
        }
    } else if (strcmp(argv[1], "coroutine") == 0) {
        on_own_stack(make_puts);
    } else if (strcmp(argv[1], "realigned") == 0) {
        realigned((size_t)argc); /* site: realigned */
    } else if (strcmp(argv[1], "rbx") == 0) {
        realigned_on_rbx(make_puts); /* site: rbx */
    } else if (strcmp(argv[1], "signal") == 0) {
        sigaltstack(&(stack_t){.ss_sp = malloc(STACK_SIZE), .ss_size = STACK_SIZE}, NULL);
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = in_handler, .sa_flags = SA_ONSTACK}, NULL);
        raise(SIGUSR1);
    } else {
        pthread_t thread;
        pthread_create(&thread, NULL, in_thread, NULL);
        pthread_join(thread, NULL);
    }
    MPI_Win_unlock_all(window);
    MPI_Win_free(&window);
    return MPI_Finalize();
}

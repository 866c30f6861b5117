/* slow_wire MILLISECONDS DEVICE DEVICE: passes each frame on to the other device, so much later. test/hosts uses it,
 * since few kernels for containers have netem. */
#include <arpa/inet.h>
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>

enum { SECOND = 1000000000, FRAME_BYTES = 1 << 17, FRAMES = 512, BUFFER_BYTES = 1 << 24 };

static struct frame {
    long long due_ns;
    int to;
    ssize_t size;
    char bytes[FRAME_BYTES];
} frames[FRAMES];

static long long now_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * (long long)SECOND + time.tv_nsec;
}

static int open_device(const char *name)
{
    struct sockaddr_ll address = {AF_PACKET, htons(ETH_P_ALL), .sll_ifindex = (int)if_nametoindex(name)};
    int device = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK, 0), on = 1, room = BUFFER_BYTES;
    /* With the header, a frame keeps its pending checksum and segmentation. */
    if (setsockopt(device, SOL_PACKET, PACKET_VNET_HDR, &on, sizeof on) != 0 ||
        setsockopt(device, SOL_PACKET, PACKET_IGNORE_OUTGOING, &on, sizeof on) != 0 ||
        setsockopt(device, SOL_SOCKET, SO_RCVBUF, &room, sizeof room) != 0 ||
        bind(device, (struct sockaddr *)&address, sizeof address) != 0) {
        perror(name);
        exit(1);
    }
    return device;
}

int main(int argc, char **argv)
{
    if (argc != 4) {
        fputs("usage: slow_wire MILLISECONDS DEVICE DEVICE\n", stderr);
        return 2;
    }
    long long delay_ns = (long long)(strtod(argv[1], NULL) * 1e6);
    struct pollfd ends[] = {{open_device(argv[2]), POLLIN, 0}, {open_device(argv[3]), POLLIN, 0}};
    /* Only root may. Without it the wire can queue behind PEs that spin, and is slower than it should be. */
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
    prctl(PR_SET_TIMERSLACK, 1UL);
    for (unsigned first = 0, after = 0;;) {
        for (; first != after && frames[first % FRAMES].due_ns <= now_ns(); first++)
            send(frames[first % FRAMES].to, frames[first % FRAMES].bytes, (size_t)frames[first % FRAMES].size, 0);
        long long left_ns = first == after ? SECOND : frames[first % FRAMES].due_ns - now_ns();
        struct timespec left = {left_ns / SECOND, left_ns % SECOND};
        if (left_ns > 0)
            ppoll(ends, after - first < FRAMES ? 2 : 0, &left, NULL);
        for (int end = 0; end < 2 && after - first < FRAMES; end++) {
            struct frame *frame = &frames[after % FRAMES];
            frame->size = recv(ends[end].fd, frame->bytes, sizeof frame->bytes, 0);
            frame->due_ns = now_ns() + delay_ns;
            frame->to = ends[!end].fd;
            after += frame->size > 0;
        }
    }
}

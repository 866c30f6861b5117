/* A program without UCX that calls it if a weak reference finds it, and prints the results. */
#include <stdio.h>

extern signed char ucp_worker_create(void *context, const void *parameters, void **worker) __attribute__((weak));
extern long ucp_put_nbx(void *ep, const void *buffer, long count, long address, void *key, const void *parameters)
    __attribute__((weak));

int main(void)
{
    static const long parameters[16];
    void *worker;
    if (ucp_worker_create && ucp_put_nbx)
        printf("%d %ld\n", ucp_worker_create(NULL, parameters, &worker), ucp_put_nbx(NULL, "", 1, 0, NULL, parameters));
    return 0;
}

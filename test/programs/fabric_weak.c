/* A serial program that looks for libfabric through a weak symbol, and goes on without it. */
#include <stdio.h>

extern int fi_fabric(void *attributes, void **fabric, void *context) __attribute__((weak));

int main(void)
{
    void *fabric;
    puts(fi_fabric && fi_fabric(NULL, &fabric, NULL) == 0 ? "fabric" : "no fabric");
    return 0;
}

/* A 3-D FFT in MPI whose transpose overlaps its computation: each plane is on its way to the other ranks while the next
 * is transformed. A rank starts with a slab of z planes and ends with a slab of y planes. */
#include "common/job_mpi.h"
#include "common/options.h"

#include <complex.h>
#include <math.h>
#include <shmemx/mpi_pcntr.h>
#include <stdio.h>
#include <stdlib.h>

static long n, slab;
static double complex *roots; /* roots[k] is exp(-2 pi i k / n) */

static void swap(double complex *a, double complex *b)
{
    double complex kept = *a;
    *a = *b;
    *b = kept;
}

/* Radix 2, in place, over n values that lie `stride` apart. */
static void transform(double complex *line, long stride)
{
    for (long half = n / 2; half >= 1; half /= 2) {
        for (long start = 0; start < n; start += 2 * half) {
            for (long k = 0; k < half; k++) {
                double complex *a = &line[(start + k) * stride], *b = a + half * stride, difference = *a - *b;
                *a += *b;
                *b = difference * roots[k * (n / 2 / half)];
            }
        }
    }
    for (long i = 0; i < n; i++) {
        long reversed = 0;
        for (long bit = 1; bit < n; bit *= 2)
            reversed = 2 * reversed + ((i & bit) != 0);
        if (i < reversed)
            swap(&line[i * stride], &line[reversed * stride]);
    }
}

/* `planes` is [z in the slab][y][x], and `result` is [z][y in the slab][x]. */
static void transform_cube(double complex *planes, double complex *result, MPI_Win window)
{
    int rank = job_pe(), ranks = job_pes(), block = (int)(slab * n);
    for (long z = 0; z < slab; z++) {
        double complex *plane = planes + z * n * n;
        for (long y = 0; y < n; y++)
            transform(plane + y * n, 1);
        for (long x = 0; x < n; x++)
            transform(plane + x, n);
        MPI_Aint place = (rank * slab + z) * block * (MPI_Aint)sizeof *plane;
        for (int i = 1; i <= ranks; i++) {
            int peer = (rank + i) % ranks;
            MPI_Put(plane + (long)peer * block, 2 * block, MPI_DOUBLE, peer, place, 2 * block, MPI_DOUBLE, window);
        }
    }
    MPI_Win_flush_all(window);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Win_sync(window);
    for (long i = 0; i < block; i++)
        transform(result + i, block);
}

/* The input has one spike in each z plane, on a line through the cube. Every plane then matters to the result, which
 * has magnitude n where sx * x + sy * y + z is a multiple of n, and is zero elsewhere. */
static long long transform_spikes(double complex *planes, double complex *result, MPI_Win window, long round)
{
    long sx = (round + 1) % n, sy = (round + 2) % n, first = job_pe() * slab;
    long long errors = 0;
    for (long i = 0; i < slab * n * n; i++) {
        long x = i % n, y = i / n % n, z = first + i / n / n;
        planes[i] = x == (sx * z + 1) % n && y == sy * z % n;
    }
    MPI_Win_sync(window);
    MPI_Barrier(MPI_COMM_WORLD);
    transform_cube(planes, result, window);
    for (long i = 0; i < slab * n * n; i++) {
        long x = i % n, y = first + i / n % slab, z = i / n / slab;
        double complex expected = (sx * x + sy * y + z) % n ? 0 : (double)n * roots[x];
        errors += !(cabs(result[i] - expected) < 1e-6);
    }
    return errors;
}

int main(int argc, char **argv)
{
    int size = 64, rounds = 10;
    options_parse(
        argc, argv,
        (struct option_spec[]){{"--size", &size, 2, 4096, NULL}, {"--rounds", &rounds, 1, 1000000, NULL}, {0}});
    job_start(false);
    if (size & (size - 1) || size % job_pes())
        job_refuse("--size must be a power of two and a multiple of the number of ranks, %d", job_pes());
    n = size;
    slab = n / job_pes();
    roots = job_allocate(n, sizeof *roots);
    for (long k = 0; k < n; k++)
        roots[k] = cexp(-2 * acos(-1) * I * (double)k / (double)n);
    MPI_Win window;
    double complex *planes = job_allocate(slab * n * n, sizeof *planes);
    double complex *result = job_window(slab * n * n * sizeof *result, &window);
    long long errors = 0;

    MPI_Win_lock_all(MPI_MODE_NOCHECK, window);
    pcntr_phase_begin("transform");
    for (int round = 0; round < rounds; round++)
        errors += transform_spikes(planes, result, window, round);
    pcntr_phase_end();
    MPI_Win_unlock_all(window);

    MPI_Win_free(&window);
    free(planes);
    free(roots);
    if (job_pe() == 0)
        printf("fft size=%d rounds=%d", size, rounds);
    return job_verdict(errors);
}

# Builds the examples against an installed pcntr, for each runtime that it serves:
#
#     PKG_CONFIG_PATH=PREFIX/lib/pkgconfig make -C examples [BUILD=DIRECTORY]

OSHCC ?= $(shell pkg-config --variable=compiler pcntr-shmem)
MPICC ?= $(shell pkg-config --variable=compiler pcntr-mpi)
BUILD ?= ../build/examples
# Findings need -g for file:line. A tail call would charge a transfer to its function's caller.
CFLAGS ?= -O2 -g -fno-optimize-sibling-calls

SHMEM_PROGRAMS = $(addprefix $(BUILD)/,sort-shmem halo-shmem stencil hashtable)
MPI_PROGRAMS = $(addprefix $(BUILD)/,sort-mpi halo-mpi sparse-exchange fft)
SERVED := $(foreach api,shmem mpi,$(shell pkg-config --exists pcntr-$(api) && echo $(api)))
COMMON = common/job.c common/options.c $(wildcard */*.h) Makefile

.PHONY: all shmem mpi clean
all: $(SERVED)
	@test -n "$(strip $(SERVED))" || { echo "pkg-config finds no pcntr: add PREFIX/lib/pkgconfig to PKG_CONFIG_PATH" >&2; exit 1; }
shmem: $(SHMEM_PROGRAMS)
mpi: $(MPI_PROGRAMS)

$(BUILD)/sort-shmem: sort/sort.c sort/keys.c sort/exchange_shmem.c
$(BUILD)/sort-mpi: sort/sort.c sort/keys.c sort/exchange_mpi.c
$(BUILD)/sort-shmem $(BUILD)/sort-mpi: OPENMP = -fopenmp
$(BUILD)/halo-shmem: halo/halo.c halo/forms_shmem.c common/tile.c
$(BUILD)/halo-mpi: halo/halo.c halo/forms_mpi.c common/tile.c
$(BUILD)/stencil: stencil.c common/tile.c
$(BUILD)/hashtable: hashtable.c
$(BUILD)/sparse-exchange: sparse_exchange.c
$(BUILD)/fft: fft.c

# $(call build,COMPILER,MODULE)
build = $(or $(1),$(error no compiler for $(2): set OSHCC or MPICC)) \
	-std=c11 -D_POSIX_C_SOURCE=200809L -Wall -Wextra $(WARNINGS) $(CFLAGS) $(OPENMP) $$(pkg-config --cflags $(2)) \
	$(filter %.c,$^) -o $@ $(LDFLAGS) $$(pkg-config --libs $(2)) -lm

$(SHMEM_PROGRAMS): $(COMMON) common/job_shmem.c | $(BUILD)
	$(call build,$(OSHCC),pcntr-shmem)

$(MPI_PROGRAMS): $(COMMON) common/job_mpi.c | $(BUILD)
	$(call build,$(MPICC),pcntr-mpi)

$(BUILD):
	mkdir -p $@

clean:
	rm -f $(SHMEM_PROGRAMS) $(MPI_PROGRAMS)

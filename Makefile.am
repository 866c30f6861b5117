ACLOCAL_AMFLAGS = -I m4

AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/include -I$(top_builddir)/include -I$(top_srcdir)/src -I$(top_srcdir)
AM_CFLAGS = -std=gnu11 -pthread -fasynchronous-unwind-tables -fno-semantic-interposition $(WARNING_CFLAGS)

# A library stays loaded once it is, since the collector thread and exit handlers run in it.
LIBRARY_LDFLAGS = -version-info 0:0:0 -no-undefined -Wl,-z,nodelete -Wl,-Bsymbolic-functions

# Libtool gives no run path for a system directory such as /usr/local/lib. Until ldconfig had run, a preloaded source
# would then not find the core, and the job would not start.
SOURCE_LDFLAGS = $(LIBRARY_LDFLAGS) -Wl,-rpath,'$$ORIGIN'

# The fragments add to these.
lib_LTLIBRARIES =
check_PROGRAMS =
nodist_pkgconfig_DATA =
shmemx_HEADERS = include/shmemx/pcntr_collect.h include/shmemx/pcntr_events.h include/shmemx/pcntr_types.h
nodist_shmemx_HEADERS =
libpcntr_la_SOURCES =
TESTS =
CLEANFILES =
EXTRA_DIST = .clang-format .clang-tidy CHANGELOG.md LICENSE README.md analysis bench docs pytest.ini ruff.toml scripts \
	src/libpcntr.map src/wrappers.awk test
PRELOADED =
FABRIC_LINK =

shmemxdir = $(includedir)/shmemx
pkgconfigdir = $(libdir)/pkgconfig

# The core and the collector are one library, which every source shares.
lib_LTLIBRARIES += libpcntr.la
libpcntr_la_LDFLAGS = $(LIBRARY_LDFLAGS) -Wl,--version-script=$(srcdir)/src/libpcntr.map
EXTRA_libpcntr_la_DEPENDENCIES = src/libpcntr.map

include src/base/Makefile.include
include src/arch/Makefile.include
include src/core/Makefile.include
include src/waits/Makefile.include
include collector/Makefile.include
include src/mpi/Makefile.include
include src/shmem/Makefile.include
libpcntr_mpi_la_SOURCES += src/core/dlclose.c src/core/sanitizer.c
libpcntr_shmem_la_SOURCES += src/core/dlclose.c src/core/sanitizer.c
# One wrapper of dlsym serves all of pcntr's libraries.
if HAVE_MPI
libpcntr_mpi_la_SOURCES += src/core/dlsym.c
else
libpcntr_shmem_la_SOURCES += src/core/dlsym.c
endif
include src/fabric/Makefile.include
include calibrate/Makefile.include
include examples/Makefile.include
include packaging/Makefile.include
include test/unit/Makefile.include

dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir) -depth \( -name __pycache__ -o -name '.*_cache' -o -name .hypothesis -o -name .deps -o -name .libs \
		-o -name '*.o' -o -name .dirstamp \) -exec rm -rf {} +

AC_INIT([pcntr], [0.1.0])
AC_CONFIG_SRCDIR([src/core/counters.def])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Werror])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_AWK
LT_INIT

AC_SEARCH_LIBS([dlsym], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
WARNING_CFLAGS="-Wall -Wextra"
AS_IF([test "x$enable_werror" = xyes], [WARNING_CFLAGS="$WARNING_CFLAGS -Werror"])
AC_SUBST([WARNING_CFLAGS])

PCNTR_FIND_MPI
PCNTR_FIND_SHMEM
PCNTR_FIND_LIBFABRIC
PCNTR_FIND_UCX
AM_CONDITIONAL([HAVE_TAP], [test "$have_libfabric" = yes || test "$have_ucx" = yes])

AC_CHECK_HEADER([cmocka.h], [have_cmocka=yes], [have_cmocka=no], [[
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
]])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_CONFIG_FILES([Makefile include/shmemx/pcntr_vendor.h])
AC_OUTPUT

cat <<SUMMARY

pcntr $PACKAGE_VERSION will be installed in $prefix
  OpenSHMEM:  $shmem_summary
  MPI:        $mpi_summary
  libfabric:  $libfabric_summary
  UCX:        $ucx_summary
  unit tests: $have_cmocka (they need cmocka)

SUMMARY

# pcntr links against no runtime, so all that it needs from one is where its header is.

# PCNTR_FIND_RUNTIME(PREFIX, name, title, COMPILER, candidates, header)
# Sets PREFIX_CPPFLAGS, have_name, name_summary and the conditional HAVE_PREFIX. A compiler that the user named must work.
AC_DEFUN([PCNTR_FIND_RUNTIME], [
    AC_ARG_VAR([$4], [$3 compiler wrapper])
    AC_ARG_WITH([$2], [AS_HELP_STRING([--without-$2], [leave out $3 even if it is found])])
    have_$2=no
    $2_summary="no (set $4 to its compiler)"
    AS_IF([test "x$with_$2" = xno], [$2_summary="no (turned off)"], [
        AS_IF([test -n "${$4}"], [with_$2=yes], [AC_CHECK_PROGS([$4], [$5])])
        AC_MSG_CHECKING([where the $3 compiler finds $6])
        echo '@%:@include <$6>' > conftest.c
        pcntr_directory=
        AS_IF([test -n "${$4}"], [
            pcntr_directory=`${$4} -E conftest.c 2>&AS_MESSAGE_LOG_FD | sed -n 's|^@%:@ [[0-9]]* "\(.*\)/$6".*|\1|p' | sed 1q`])
        rm -f conftest.c
        AC_MSG_RESULT([${pcntr_directory:-nowhere}])
        AS_IF([test -n "$pcntr_directory"], [
            have_$2=yes
            $1_INCLUDE=$pcntr_directory
            $2_summary="yes (${$4})"
            AS_IF([test "$pcntr_directory" != /usr/include], [$1_CPPFLAGS="-isystem $pcntr_directory"])
        ], [test "x$with_$2" = xyes], [
            AC_MSG_ERROR([cannot compile $6 with $4='${$4}'; name a working $3 compiler, or give --without-$2])
        ])
    ])
    AC_SUBST([$1_CPPFLAGS])
    AC_SUBST([$1_INCLUDE])
    AM_CONDITIONAL([HAVE_$1], [test "$have_$2" = yes])
])

AC_DEFUN([PCNTR_FIND_MPI], [
    PCNTR_FIND_RUNTIME([MPI], [mpi], [MPI], [MPICC], [mpicc], [mpi.h])
    # MPICH has one mpi.h for its own ABI and the standard one, and its compiler chooses with a macro.
    echo > conftest.c
    AS_IF([test "$have_mpi" = yes && $MPICC -E -dM conftest.c 2>&AS_MESSAGE_LOG_FD | grep 'define MPI_ABI ' > /dev/null],
        [MPI_CPPFLAGS="$MPI_CPPFLAGS -DMPI_ABI"])
    rm -f conftest.c
])

AC_DEFUN([PCNTR_FIND_SHMEM], [
    PCNTR_FIND_RUNTIME([SHMEM], [shmem], [OpenSHMEM], [OSHCC], [oshcc], [shmem.h])
    PCNTR_RUNTIME_HAS_GETTERS=0
    AS_IF([test "$have_shmem" = yes], [
        pcntr_saved_cppflags=$CPPFLAGS
        CPPFLAGS="$CPPFLAGS $SHMEM_CPPFLAGS"
        AC_CHECK_TYPE([shmem_ctx_t], [],
            [AC_MSG_ERROR([$OSHCC is older than OpenSHMEM 1.4; name another with OSHCC=, or give --without-shmem])],
            [[@%:@include <shmem.h>]])
        AC_CHECK_HEADERS([shmemx.h], [], [], [[@%:@include <shmem.h>]])
        AC_CHECK_TYPE([shmemx_pcntr_t], [PCNTR_RUNTIME_HAS_GETTERS=1], [], [[@%:@include <shmemx.h>]])
        AC_CHECK_DECL([shmem_pe_quiet], [AC_DEFINE([PCNTR_HAS_PE_QUIET], [1], [Define if OpenSHMEM has shmem_pe_quiet.])],
            [], [[@%:@include <shmem.h>]])
        AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[@%:@include <shmem.h>]], [[(void)&SHMEM_CTX_DEFAULT;]])],
            [AC_DEFINE([PCNTR_SHMEM_HANDLES_ARE_VARIABLES], [1], [Define if SHMEM_CTX_DEFAULT is a variable.])])
        CPPFLAGS=$pcntr_saved_cppflags
    ])
    AC_SUBST([PCNTR_RUNTIME_HAS_GETTERS])
])

AC_DEFUN([PCNTR_FIND_LIBFABRIC], [
    AC_ARG_WITH([libfabric], [AS_HELP_STRING([--with-libfabric@<:@=PREFIX@:>@], [build the tap against this libfabric])])
    AS_CASE([$with_libfabric],
        [no], [],
        [yes | ''], [FABRIC_CPPFLAGS=`pkg-config --cflags libfabric 2>/dev/null`],
        [FABRIC_CPPFLAGS="-isystem $with_libfabric/include"])
    have_libfabric=no
    libfabric_summary="no (give --with-libfabric=PREFIX for its tap)"
    AS_IF([test "x$with_libfabric" = xno], [libfabric_summary="no (turned off)"], [
        pcntr_saved_cppflags=$CPPFLAGS
        CPPFLAGS="$CPPFLAGS $FABRIC_CPPFLAGS"
        AC_CHECK_HEADER([rdma/fabric.h], [have_libfabric=yes libfabric_summary=yes], [
            AS_IF([test -n "$with_libfabric"], [AC_MSG_ERROR([--with-libfabric was given, but rdma/fabric.h is not there])])])
        CPPFLAGS=$pcntr_saved_cppflags
    ])
    AS_IF([test "$have_libfabric" = yes], [AC_DEFINE([PCNTR_TAPS_LIBFABRIC], [1], [Define if libfabric's tap is built.])])
    AC_SUBST([FABRIC_CPPFLAGS])
    AM_CONDITIONAL([HAVE_LIBFABRIC], [test "$have_libfabric" = yes])
])

AC_DEFUN([PCNTR_FIND_UCX], [
    AC_ARG_WITH([ucx], [AS_HELP_STRING([--with-ucx@<:@=PREFIX@:>@], [build the tap against this UCX, 1.13 or later])])
    AS_CASE([$with_ucx],
        [no], [],
        [yes | ''], [UCX_CPPFLAGS=`pkg-config --cflags ucx 2>/dev/null`],
        [UCX_CPPFLAGS="-isystem $with_ucx/include"])
    have_ucx=no
    ucx_summary="no (give --with-ucx=PREFIX, of 1.13 or later, for its tap)"
    AS_IF([test "x$with_ucx" = xno], [ucx_summary="no (turned off)"], [
        pcntr_saved_cppflags=$CPPFLAGS
        CPPFLAGS="$CPPFLAGS $UCX_CPPFLAGS"
        AC_CHECK_DECL([UCP_OP_ATTR_FIELD_MEMH], [have_ucx=yes ucx_summary=yes], [
            AS_IF([test -n "$with_ucx"],
                [AC_MSG_ERROR([--with-ucx was given, but the headers of UCX 1.13 or later are not there])])], [[
@%:@include <ucp/api/ucp.h>
@%:@include <uct/api/uct.h>]])
        CPPFLAGS=$pcntr_saved_cppflags
    ])
    AS_IF([test "$have_ucx" = yes], [AC_DEFINE([PCNTR_TAPS_UCX], [1], [Define if UCX's tap is built.])])
    AC_SUBST([UCX_CPPFLAGS])
    AM_CONDITIONAL([HAVE_UCX], [test "$have_ucx" = yes])
])

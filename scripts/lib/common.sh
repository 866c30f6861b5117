# shellcheck shell=bash
# shellcheck disable=SC2034  # the variables are for the scripts that source this
# Shared by the scripts: where things are, which builds there are, and how to get what they need.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
venv=$root/build/venv
conda_mpich=$root/build/conda-mpich
jobs=$(getconf _NPROCESSORS_ONLN)

# conda-forge's compiler wrappers would look for its own gcc.
export MPICH_CC=${MPICH_CC:-gcc} MPICH_CXX=${MPICH_CXX:-g++} MPICH_FC=${MPICH_FC:-gfortran}

say() { printf '== %s\n' "$*" >&2; }
die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}
have() { command -v "$1" > /dev/null; }

# quietly LOG COMMAND...: shows the output only if the command fails.
quietly() {
    local log=$1
    shift
    mkdir -p "${log%/*}"
    "$@" > "$log" 2>&1 || {
        tail -n 60 "$log" >&2
        die "$1 failed; its output is in $log"
    }
}

# need_packages PROBE:PACKAGE...: installs the Debian packages whose probe, a command or a file, is missing.
need_packages() {
    local pair missing=() as_root=()
    for pair in "$@"; do
        have "${pair%%:*}" || [[ -e ${pair%%:*} ]] || missing+=("${pair#*:}")
    done
    ((${#missing[@]})) || return 0
    have apt-get || die "install your system's counterparts of these Debian packages: ${missing[*]}"
    if ((EUID != 0)); then
        have sudo || die "these packages are missing, and installing them takes root: ${missing[*]}"
        as_root=(sudo)
    fi
    say "installing ${missing[*]}"
    quietly "$root/build/apt.log" "${as_root[@]}" apt-get update
    quietly "$root/build/apt.log" "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y --no-install-recommends "${missing[@]}"
}

need_build_tools() {
    need_packages gcc:gcc make:make /usr/include/stdio.h:libc6-dev pkg-config:pkg-config addr2line:binutils
    if [[ -e $root/.git || ! -e $root/configure ]]; then
        need_packages autoconf:autoconf automake:automake libtoolize:libtool
    fi
    [[ -e $root/configure ]] || quietly "$root/build/autoreconf.log" autoreconf --install "$root"
}

need_libfabric() {
    pkg-config --exists libfabric || need_packages /usr/include/rdma/fabric.h:libfabric-dev
}

# need_runtime BUILD
need_runtime() {
    case $1 in
    openmpi) need_packages mpicc.openmpi:openmpi-bin /usr/lib/"$(gcc -dumpmachine)"/openmpi/include/mpi.h:libopenmpi-dev ;;
    mpich | sanitized) need_packages mpicc.mpich:mpich /usr/include/"$(gcc -dumpmachine)"/mpich/mpi.h:libmpich-dev ;;
    mpich-ofi)
        [[ -x $conda_mpich/bin/mpicc ]] && return
        have micromamba || die "the build mpich-ofi needs micromamba, to install conda-forge's MPICH"
        say "installing conda-forge's MPICH"
        quietly "$root/build/micromamba.log" micromamba create -y -p "$conda_mpich" -c conda-forge 'mpich>=4.3'
        ;;
    esac
}

# The sanitizers of older compilers fail at random where the kernel randomizes many bits of an address.
without_address_randomization() {
    if setarch -R true 2> /dev/null; then setarch -R "$@"; else "$@"; fi
}

# make_venv DIRECTORY
make_venv() {
    [[ -x $1/bin/pip ]] && return
    need_packages python3:python3
    python3 -c 'import ensurepip' 2> /dev/null || need_packages ensurepip:python3-venv
    python3 -m venv "$1"
}

# need_python EXTRA: the checkout's own environment, with the package in it as it stands in the tree.
need_python() {
    local stamp=$venv/installed${1:+-$1}
    make_venv "$venv"
    cmp -s "$root/analysis/pyproject.toml" "$stamp" && return
    say "installing the Python package${1:+ with what its $1s need}"
    quietly "$root/build/pip.log" "$venv/bin/pip" install --editable "$root/analysis${1:+[$1]}"
    cp "$root/analysis/pyproject.toml" "$stamp"
}

# compilers_of BUILD: sets mpicc and oshcc, each empty where the build has none.
compilers_of() {
    mpicc='' oshcc=''
    case $1 in
    openmpi) mpicc=mpicc.openmpi oshcc=oshcc ;;
    mpich | sanitized) mpicc=mpicc.mpich ;;
    threads) ;;
    mpich-ofi) mpicc=$conda_mpich/bin/mpicc ;;
    custom) mpicc=${MPICC-} oshcc=${OSHCC-} ;;
    *) die "there is no build '$1'; the top of scripts/build lists them" ;;
    esac
}

# The build that scripts use when they need only one.
default_build() {
    if [[ -n ${MPICC-}${OSHCC-} ]]; then echo custom; else echo openmpi; fi
}

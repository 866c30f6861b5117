# shellcheck shell=bash
# shellcheck disable=SC2034  # the variables are for the scripts that source this
# Shared by the scripts: where things are, and how to get the tools that they need.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
venv=$root/build/venv
jobs=$(getconf _NPROCESSORS_ONLN)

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
        apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "${missing[@]}"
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

need_ucx() {
    pkg-config --exists ucx || need_packages /usr/include/ucp/api/ucp.h:libucx-dev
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

# The build that scripts use when they need only one.
default_build() {
    if [[ -n ${MPICC-}${OSHCC-} ]]; then echo custom; else echo openmpi; fi
}

# shellcheck source=scripts/lib/runtimes.sh
. "$root/scripts/lib/runtimes.sh"

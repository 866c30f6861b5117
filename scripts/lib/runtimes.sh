# shellcheck shell=bash
# shellcheck disable=SC2034,SC2154  # common.sh sources this, and the variables are for the scripts that source that
# The runtime behind each build of scripts/build: where it lives, how to install it, and its compilers.

runtimes=$root/build/runtimes
conda_mpich=$root/build/conda-mpich
aarch64_root=$runtimes/aarch64
old_glibc=$runtimes/glibc217/x86_64-conda-linux-gnu/sysroot

# conda-forge's compiler wrappers would look for its own gcc.
export MPICH_CC=${MPICH_CC:-gcc} MPICH_CXX=${MPICH_CXX:-g++} MPICH_FC=${MPICH_FC:-gfortran}
export OMPI_CC=${OMPI_CC:-gcc} OSHMEM_CC=${OSHMEM_CC:-gcc}

# compilers_of BUILD: sets mpicc and oshcc, each empty where the build has none.
compilers_of() {
    mpicc='' oshcc=''
    case $1 in
    openmpi | glibc217) mpicc=mpicc.openmpi oshcc=oshcc ;;
    mpich | sanitized) mpicc=mpicc.mpich ;;
    threads) ;;
    mpich-ofi) mpicc=$conda_mpich/bin/mpicc ;;
    mpich5-abi) mpicc=$conda_mpich/bin/mpicc_abi ;;
    openmpi5) mpicc=$runtimes/$1/bin/mpicc oshcc=$runtimes/$1/bin/oshcc ;;
    mpich43 | mvapich) mpicc=$runtimes/$1/bin/mpicc ;;
    intelmpi) mpicc=$runtimes/$1/wrappers/mpicc ;;
    aarch64-openmpi) mpicc=$aarch64_root/wrappers/mpicc.openmpi oshcc=$aarch64_root/wrappers/oshcc ;;
    aarch64-mpich) mpicc=$aarch64_root/wrappers/mpicc.mpich ;;
    custom) mpicc=${MPICC-} oshcc=${OSHCC-} ;;
    *) die "there is no build '$1'; the top of scripts/build lists them" ;;
    esac
}

# need_runtime BUILD. docs/reference/runtimes.md names these versions.
need_runtime() {
    case $1 in
    openmpi) need_packages mpicc.openmpi:openmpi-bin /usr/lib/"$(gcc -dumpmachine)"/openmpi/include/mpi.h:libopenmpi-dev ;;
    mpich | sanitized) need_packages mpicc.mpich:mpich /usr/include/"$(gcc -dumpmachine)"/mpich/mpi.h:libmpich-dev ;;
    mpich-ofi | mpich5-abi) need_conda_package "$conda_mpich" mpich=5.0.2 ;;
    mpich43) need_conda_package "$runtimes/$1" mpich=4.3.2 ;;
    mvapich) need_conda_package "$runtimes/$1" mvapich=4.1 ;;
    openmpi5) need_conda_package "$runtimes/$1" openmpi=5.0.11 ;;
    glibc217)
        need_runtime openmpi
        need_conda_package "$runtimes/$1" sysroot_linux-64=2.17
        ;;
    intelmpi) need_intel_mpi 2021.18.1 ;;
    aarch64-*)
        # The host's launcher starts the emulator.
        need_runtime "${1#aarch64-}"
        need_aarch64_root
        ;;
    esac
}

# need_conda_package PREFIX NAME=VERSION
need_conda_package() {
    compgen -G "$1/conda-meta/${2/=/-}-*.json" > /dev/null && return
    have micromamba || die "installing conda-forge's $2 takes micromamba, which is not on PATH"
    say "installing conda-forge's $2"
    quietly "$root/build/micromamba.log" micromamba create -y -p "$1" --override-channels -c conda-forge "$2"
}

# write_wrapper FILE WORD...: a script that runs the words, with its own arguments in place of the word ARGUMENTS.
write_wrapper() {
    local file=$1 command
    shift
    printf -v command '%q ' "$@"
    mkdir -p "${file%/*}"
    printf '#!/usr/bin/env bash\nexec %s\n' "${command/ARGUMENTS/\"\$@\"}" > "$file"
    chmod +x "$file"
}

# need_intel_mpi VERSION
need_intel_mpi() {
    local prefix=$runtimes/intelmpi
    [[ -e $prefix/installed-$1 ]] && return
    say "installing Intel MPI $1"
    make_venv "$venv"
    quietly "$root/build/pip.log" "$venv/bin/pip" install --ignore-installed --prefix "$prefix" "impi-rt==$1" "impi-devel==$1"
    # Intel's own wrapper does not know where pip has put it.
    write_wrapper "$prefix/wrappers/mpicc" env "I_MPI_ROOT=$prefix" "$prefix/bin/mpicc" ARGUMENTS
    touch "$prefix/installed-$1"
}

# Unpacks Debian's arm64 runtimes in a directory, with package lists of their own, so that the system's stay as they are.
need_aarch64_root() {
    need_packages aarch64-linux-gnu-gcc:gcc-aarch64-linux-gnu /usr/aarch64-linux-gnu/include/stdio.h:libc6-dev-arm64-cross \
        aarch64-linux-gnu-g++:g++-aarch64-linux-gnu qemu-aarch64-static:qemu-user-static
    [[ -e $aarch64_root/installed ]] && return
    say "unpacking Debian's Open MPI and MPICH for aarch64"
    local state=$aarch64_root/apt log=$root/build/apt-aarch64.log package link
    local apt=(apt-get -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
        -o Dir::State="$state" -o Dir::State::status="$state/status" -o Dir::Cache="$state")
    rm -rf "$aarch64_root"
    mkdir -p "$state"/{lists,archives}/partial
    touch "$state/status"
    quietly "$log" "${apt[@]}" update
    quietly "$log" "${apt[@]}" install -y --download-only --no-install-recommends libopenmpi3 libmpich12 libfabric1
    # These are wanted for their headers and settings, without the compilers that they depend on.
    (cd "$state/archives" && quietly "$log" "${apt[@]}" download libopenmpi-dev openmpi-bin openmpi-common libmpich-dev libfabric-dev)
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$aarch64_root"
    done
    rm -rf "$state"
    find "$aarch64_root" -type l -lname '/*' -print0 | while read -rd '' link; do
        ln -sfnr "$aarch64_root$(readlink "$link")" "$link"
    done

    local lib=$aarch64_root/usr/lib/aarch64-linux-gnu
    local compile=(aarch64-linux-gnu-gcc ARGUMENTS "-Wl,-rpath-link,$lib:$aarch64_root/lib/aarch64-linux-gnu")
    local open_mpi=("${compile[@]}" "-I$lib/openmpi/include" "-L$lib/openmpi/lib")
    write_wrapper "$aarch64_root/wrappers/mpicc.openmpi" "${open_mpi[@]}" -lmpi
    write_wrapper "$aarch64_root/wrappers/oshcc" "${open_mpi[@]}" -loshmem -lmpi
    write_wrapper "$aarch64_root/wrappers/mpicc.mpich" "${compile[@]}" \
        "-I$aarch64_root/usr/include/aarch64-linux-gnu/mpich" "-L$lib" -lmpich
    touch "$aarch64_root/installed"
}

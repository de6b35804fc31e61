# shellcheck shell=bash
# The Debian and Ubuntu packages that Sheaf needs, and their installation. Other scripts source it.

build_packages=(
    ca-certificates
    cmake
    gcc
    libc6-dev
    libconfig-dev
    libcsv-dev
    libcurl4-openssl-dev
    libhwloc-dev
    libjansson-dev
    libmicrohttpd-dev
    libopenblas-dev
    libopenmpi-dev
    libpcre2-dev
    libprotobuf-c-dev
    librandom123-dev
    libsleef-dev
    libssl-dev
    libsqlite3-dev
    libutf8proc-dev
    libxxhash-dev
    libzmq3-dev
    libzstd-dev
    ninja-build
    pkg-config
    protobuf-c-compiler
    zlib1g-dev
)

packaging_packages=(
    dpkg-dev
    file
)

test_packages=(
    curl
    g++
    iproute2
    libcmocka-dev
    lld
    man-db
    openmpi-bin
    openssl
    protobuf-compiler
    python3-venv
    shellcheck
)

# Each release formats and warns differently, so the lint keeps to one. The fuzz targets use its
# libFuzzer.
clang_packages=(
    clang-14
    clang-format-14
    clang-tidy-14
    libclang-rt-14-dev
)

# For building and running the Arm kernels on another processor.
arm_packages=(
    gcc-aarch64-linux-gnu
    libc6-dev-arm64-cross
    qemu-user
)

is_installed() {
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]]
}

apt_get() {
    local as_root=()
    ((EUID == 0)) || as_root=(sudo)
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
        apt-get --quiet --yes --option DPkg::Lock::Timeout=300 "$@" </dev/null >&2
}

install_missing() {
    if ! command -v apt-get >/dev/null; then
        echo "This system has no apt-get; assuming that it has the equivalents of: $*" >&2
        return
    fi

    local package missing=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0

    echo "Installing ${missing[*]}" >&2
    # One unreachable source fails the update, though the others may have all that is needed.
    apt_get update || true
    apt_get install --no-install-recommends "${missing[@]}"
}

install_build_packages() {
    install_missing "${build_packages[@]}"
}

install_packaging_packages() {
    install_missing "${build_packages[@]}" "${packaging_packages[@]}"
}

install_test_packages() {
    install_missing "${build_packages[@]}" "${test_packages[@]}"
    # Not every distribution has them; scripts/lint then says what it leaves out.
    install_missing "${clang_packages[@]}" || true
    # Ubuntu has it only as a snap, and there the tests of pages are skipped.
    ! grep --quiet --line-regexp ID=debian /etc/os-release || install_missing chromium
    [[ $(uname -m) != x86_64 ]] || install_missing "${arm_packages[@]}" || true
}

install_arm_packages() {
    install_missing "${build_packages[@]}" "${arm_packages[@]}"
}

# Unpacks the arm64 builds of the libraries in the given folder, which must be an absolute path.
# apt keeps its lists there too, so the system's packages and architectures are left alone.
install_arm_sysroot() {
    local folder=$1 package wanted=(libcmocka-dev)
    for package in "${build_packages[@]}"; do
        [[ $package != lib* && $package != zlib* ]] || wanted+=("$package")
    done
    if [[ -f $folder/packages && $(<"$folder/packages") == "${wanted[*]}" ]]; then
        return
    fi

    rm -rf "$folder"
    mkdir -p "$folder/apt/lists/partial"
    local apt=(
        apt-get --quiet --quiet --option APT::Architecture=arm64 --option APT::Architectures=arm64
        --option "Dir::State::Lists=$folder/apt/lists" --option Dir::State::Status=/dev/null
        --option "Dir::Cache=$folder/apt" --option "APT::Sandbox::User=$(id -un)"
    )
    "${apt[@]}" update || true

    # Of what they depend on, programs are of no use here, nor are the libraries of compilers.
    local libraries
    mapfile -t libraries < <(
        "${apt[@]}" install --no-install-recommends --simulate "${wanted[@]}" |
            awk '$1 == "Inst" && $2 ~ /^z?lib|dev$/ { print $2 }' |
            grep -Ev '^lib(perl|js-|.*san[0-9]|gcc-.*-dev|gfortran-.*-dev|binutils|gprofng)'
    )
    ((${#libraries[@]} > 0)) || return 1
    (cd "$folder/apt" && "${apt[@]}" download "${libraries[@]}") || return 1
    for package in "$folder"/apt/*.deb; do
        dpkg-deb --extract "$package" "$folder" || return 1
    done
    rm -r "$folder/apt"

    # A link with an absolute path would lead out of the folder.
    local link
    while IFS= read -r -d '' link; do
        ln --symbolic --relative --force --no-target-directory "$folder$(readlink "$link")" "$link"
    done < <(find "$folder" -lname '/*' -print0)
    echo "${wanted[*]}" >"$folder/packages"
}

# Puts DuckDB's program, which reads and writes Parquet, in the given folder as sheaf-duckdb. Debian
# has no package of it, and its makers publish it on PyPI.
install_duckdb() {
    local folder=$1
    local venv=$folder/duckdb-venv
    [[ ! -x $folder/sheaf-duckdb ]] || return 0

    install_missing python3-venv &&
        python3 -m venv --clear "$venv" &&
        "$venv/bin/pip" install --quiet --disable-pip-version-check --only-binary :all: \
            duckdb-cli==2.0.1 >&2 &&
        mv "$venv"/lib/python*/site-packages/duckdb_cli/duckdb "$folder/sheaf-duckdb" &&
        rm -r "$venv"
}

# Puts Prometheus's checker in the given folder. Debian 12 has it only in the package of the server,
# whose installation would start a service, so the package is merely unpacked.
install_promtool() {
    local folder=$1 package=prometheus
    if [[ -x $folder/promtool ]] || command -v promtool >/dev/null || ! command -v apt-get >/dev/null; then
        return
    fi

    apt_get update || true
    if [[ -n $(apt-cache search --names-only '^promtool$') ]]; then
        package=promtool
    fi
    rm -rf "$folder"
    mkdir -p "$folder"
    (
        cd "$folder" || exit
        apt-get --quiet download "$package" >&2
        dpkg-deb --fsys-tarfile ./*.deb | tar --extract --strip-components=3 ./usr/bin/promtool
        rm ./*.deb
    )
}

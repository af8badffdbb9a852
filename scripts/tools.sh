# shellcheck shell=bash
# Installs pinned programs under target/tools and puts them on PATH.
# Sourced, at the root of the checkout, by the other scripts and .ci/run.

tools=$PWD/target/tools

# require PROGRAM REMEDY: stops unless the machine has something that cannot be installed here.
require() {
    command -v "$1" >/dev/null && return
    printf 'error: %s is not installed\nhelp: %s\n' "$1" "$2" >&2
    exit 1
}

# provide NAME PINS INSTALLER...: runs INSTALLER in an empty $tools/NAME, unless that was already
# installed from the same PINS. The stamp comes last, so an interrupted install is done again.
provide() {
    local dir=$tools/$1 pins=$2
    shift 2
    [ -f "$dir/.pins" ] && [ "$(cat "$dir/.pins")" = "$pins" ] && return
    echo "installing ${dir#"$PWD"/}" >&2
    rm -rf "$dir"
    mkdir -p "$dir"
    (cd "$dir" && "$@")
    printf '%s' "$pins" >"$dir/.pins"
}

# debian_package PROGRAM PACKAGE: installs the package for the whole machine, unless the program is there.
debian_package() {
    command -v "$1" >/dev/null && return
    require apt-get "install $2"
    local as_root=()
    [ "$(id -u)" -eq 0 ] || as_root=(sudo)
    "${as_root[@]}" apt-get update -qq
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$2"
}

# Debian keeps the server's programs off the path. The tests start servers of their own.
postgres_on_path() {
    compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || debian_package initdb postgresql
    debian_package faketime faketime
    PATH=$(printf '%s\n' /usr/lib/postgresql/*/bin | sort -V | tail -n 1):$PATH
}

rust_target() {
    [ -d "$(rustc --print target-libdir --target "$1")" ] || rustup target add "$1"
}

# python_packages NAME PACKAGES...: a virtual environment of packages pinned as NAME==VERSION.
python_packages() {
    local name=$1
    shift
    require python3 "install Python 3.11 or later, with venv"
    provide "$name" "$(python3 --version) $*" create_venv "$@"
    PATH=$tools/$name/bin:$PATH
}

create_venv() {
    python3 -m venv . && bin/pip install --quiet --disable-pip-version-check "$@"
}

# conda_packages NAME PACKAGES...: programs from conda-forge, pinned as NAME=VERSION.
conda_packages() {
    local name=$1
    shift
    require micromamba "install micromamba (https://mamba.readthedocs.io)"
    provide "$name" "$*" micromamba create --quiet --yes --override-channels -c conda-forge -p "$tools/$name/env" "$@"
    PATH=$tools/$name/env/bin:$PATH
}

# node_packages NAME DIR: what DIR/package-lock.json pins.
node_packages() {
    local name=$1 project=$PWD/$2
    require npm "install Node.js 26 or later"
    provide "$name" "$(cksum <"$project/package-lock.json")" npm_ci "$project"
    # Node looks for packages only beside and above the file that imports them.
    ln -sfn "$tools/$name/node_modules" "$project/node_modules"
    PATH=$tools/$name/node_modules/.bin:$PATH
}

npm_ci() {
    cp "$1/package.json" "$1/package-lock.json" . &&
        npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
}

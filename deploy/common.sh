# shellcheck shell=bash
# Set-up steps that the scripts in this folder share.

set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

say() { printf '%s\n' "$*" >&2; }

# fail MESSAGE [STATUS]
fail() {
    say "deploy/${0##*/}: $1"
    exit "${2:-1}"
}

# Print the calling script's opening comment.
usage() { sed -n '2,/^$/s/^# \?//p' "$0"; }

# Install those of the given Debian packages that are missing.
need_packages() {
    local package missing=() apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    if ! command -v apt-get >/dev/null; then
        say "This is not Debian, so make sure that you have the equivalents of: $*"
        return
    fi
    for package; do
        [[ $(dpkg-query -Wf '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    say "Installing ${missing[*]}"
    [[ $(id -u) == 0 ]] || apt=(sudo "${apt[@]}")
    "${apt[@]}" update || say "Going on with the package lists that are there."
    "${apt[@]}" -o DPkg::Lock::Timeout=300 install -y --no-remove --no-install-recommends "${missing[@]}" \
        >/dev/null </dev/null || fail "cannot install them. As root, run: apt-get install ${missing[*]}"
}

# PyAudio has no Linux wheel.
need_compiler_for_pyaudio() { need_packages gcc libc6-dev python3-dev portaudio19-dev; }

# unpack_packages ARCHITECTURE FOLDER PACKAGE...: unpack Debian packages, with no need of root.
unpack_packages() {
    local architecture=$1 folder=$2 state=$scratch/apt deb
    shift 2
    mkdir -p "$state"/{lists,archives}/partial "$folder"
    touch "$state/status"
    local apt=(apt-get -qq -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture"
        -o "Dir::State::Lists=$state/lists" -o "Dir::State::status=$state/status"
        -o "Dir::Cache=$state" -o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1)
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends "$@" >/dev/null
    for deb in "$state"/archives/*.deb; do dpkg-deb -x "$deb" "$folder"; done
}

# On 32-bit Raspberry Pi OS the kernel may be 64-bit, so `uname` cannot tell.
need_64_bits() {
    [[ $(getconf LONG_BIT) == 64 ]] ||
        fail "this system is 32-bit, and onnxruntime has no 32-bit build. Install 64-bit Raspberry Pi OS or Debian."
}

# make_venv PYTHON FOLDER: make a virtual environment with pip, unless a working one is there.
make_venv() {
    local python=$1 venv=$2
    "$venv/bin/python" -I -c 'import pip' 2>/dev/null && return
    command -v "$python" >/dev/null || need_packages python3
    "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' ||
        fail "edged needs Python 3.11 or later (Debian 12 or later), and $python is older."
    "$python" -I -m venv --without-pip "$venv"
    "$venv/bin/python" -I -m ensurepip --default-pip &>/dev/null && return
    # Debian keeps ensurepip in python3-venv, which only root can install.
    command -v apt-get >/dev/null || fail "$python has no ensurepip. Install its venv package."
    unpack_packages "$(dpkg --print-architecture)" "$scratch/pip" python3-pip-whl
    local wheels=("$scratch"/pip/usr/share/python-wheels/pip-*.whl)
    "$venv/bin/python" -I "${wheels[0]}/pip" install --quiet --ignore-installed "${wheels[0]}"
}

# pip_install VENV ARGUMENT...
pip_install() {
    "$1/bin/python" -I -m pip install --quiet --disable-pip-version-check --no-input "${@:2}" ||
        fail "pip failed, as shown above. Check the network and the free disk space, and run this again."
}

# copy_source FOLDER: print the path of a copy to build from. A build in the clone leaves files there.
copy_source() {
    local copy=$1
    mkdir -p "$copy"
    tar -C "$root" -c --exclude __pycache__ pyproject.toml README.md LICENSE edged plugins models |
        tar -C "$copy" -x
    echo "$copy"
}

# use_checkout EXTRAS: install the checkout into .venv, unless that is done, and put it on PATH.
use_checkout() {
    local venv=$root/.venv stamp=$root/.venv/edged-$1.stamp wanted
    need_64_bits
    make_venv "${PYTHON:-python3}" "$venv"
    wanted=$(cksum "$root/pyproject.toml" && "$venv/bin/python" -V)
    if [[ ! -f $stamp || $(<"$stamp") != "$wanted" ]]; then
        say "Installing edged[$1] into $venv. This is needed once, and takes a minute or so."
        (cd "$root" && pip_install "$venv" --no-compile --editable ".[$1]")
        echo "$wanted" >"$stamp"
    fi
    PATH=$venv/bin:$PATH
}

# install_backbone VENV CHECKPOINT [FLAG...]: with no CHECKPOINT, download it unless it is installed.
install_backbone() {
    local edged=$1/bin/edged
    if [[ -n $2 ]]; then
        "$edged" backbone install --from "$2" "${@:3}" >&2
    elif ! "$edged" backbone &>/dev/null; then
        say "Downloading the pretrained backbone (4 MB). --no-backbone leaves it out."
        "$edged" backbone install "${@:3}" >&2 ||
            say "Going on without the backbone. To add it later, run: $edged backbone install ${*:3}"
    fi
}

# Like `exec`, which would skip the trap above.
hand_over() {
    rm -rf "$scratch"
    exec "$@"
}

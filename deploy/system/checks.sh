# shellcheck shell=bash
# What the two parts of deploy/system-test share.

set -euo pipefail

# expect WHAT COMMAND...: the command must succeed within three minutes.
expect() {
    local deadline=$((SECONDS + 180))
    until "${@:2}" &>/dev/null; do
        if ((SECONDS > deadline)); then
            echo "FAIL $1"
            "${@:2}" || true
            exit 1
        fi
        sleep 1
    done
    echo "ok   $1"
}

not() { ! "$@"; }

# shellcheck shell=bash disable=SC2034
# Where the test programs live. Sourced by every script that needs one.

CACHE=${BELAY_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/belay}
KUBERNETES_VERSION=1.34.3

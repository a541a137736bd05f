# A run's claim on the machine is a file in /run, which takes no room on a disk and ends with a reboot.
# Its name holds the shell's process ID and the run's token.

# The claim also ends with the shell that took it.
release_claim() {
  for claim in /run/belay-claim."$$".*; do
    [ ! -e "$claim" ] || rm -f -- "$claim"
  done
}
trap release_claim EXIT
trap exit HUP PIPE TERM

# stamp_files PATH...: prints a line for each file that exists. It changes when the file is written or replaced.
stamp_files() {
  for file; do
    shift
    [ ! -e "$file" ] || set -- "$@" "$file"
  done
  [ $# = 0 ] || find -L "$@" -maxdepth 0 -printf '%i %C@ %p\n'
}

# check_credentials STAMPS PATH...: exits 76 if one of the files exists, and has none of the stamps.
check_credentials() {
  proved=$1
  shift
  stamps=$(stamp_files "$@")
  [ -n "$stamps" ] || return 0
  unproved=$(printf '%s\n' "$stamps" | grep -vxF -e "$proved") || [ $? = 1 ]
  if [ -n "$unproved" ]; then
    printf '%s\n' "$unproved" >&2
    exit 76
  fi
}

# check_claim TOKEN STAMPS PATH...: exits 75 if the claim is no longer this run's.
check_claim() {
  for claim in /run/belay-claim.*."$1"; do
    [ -e "$claim" ] || exit 75
  done
  shift
  check_credentials "$@"
}

# take_claim TOKEN STAMPS PATH...: makes its own claim before it removes the others, so two runs never both win.
take_claim() {
  mine=/run/belay-claim.$$.$1
  shift
  check_credentials "$@"
  : >"$mine"
  for claim in /run/belay-claim.*; do
    [ "$claim" = "$mine" ] || rm -f -- "$claim"
  done
}

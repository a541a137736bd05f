# Room on the disks, and the teardown's record.
# Without -d, uutils' sync flushes every file system, and hangs on one whose server is gone.

# nearest_folder PATH: sets $folder to the path, or to its closest parent that exists.
nearest_folder() {
  folder=$1
  until [ -d "$folder/" ]; do folder=${folder%/*}; done
  folder=${folder:-/}
}

# describe_disks PATH...: prints a line for each, and writes nothing. It has 1 if root may write there, the
# block size, the blocks that are free for anyone and for root, and the free and the total inodes.
describe_disks() {
  for file; do
    nearest_folder "$file"
    writable=1
    [ -w "$folder" ] || writable=0
    stat -f -c "$writable %S %a %f %d %c" -- "$folder"
  done
}

# try_write PATH BYTES: finds what the figures do not show, such as a quota.
try_write() {
  nearest_folder "$1"
  file=$(mktemp -- "$folder/.belay-XXXXXX")
  trap 'rm -f -- "$file"' EXIT
  head -c "$2" /dev/zero >"$file"
  sync -d -- "$file"
}

# write_record PATH CONTENT: the file is the old one or the new one, even after a loss of power.
write_record() {
  umask 077
  mkdir -p -- "${1%/*}"
  trap 'rm -f -- "$new"' EXIT
  new=$1.new
  printf '%s\n' "$2" >"$new"
  sync -d -- "$new"
  mv -- "$new" "$1"
  sync -d -- "${1%/*}"
}

# remove_records PATH...: removes their folders too, if those are empty.
remove_records() {
  for file; do
    [ -d "${file%/*}" ] || continue
    rm -f -- "$file" "$file.new"
    rmdir -- "${file%/*}" 2>/dev/null || :
  done
}

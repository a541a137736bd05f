# Putting a backup on a machine. All of it is first gathered in one folder, where it starts nothing.

# append_data PATH BASE64
append_data() {
  umask 077
  mkdir -p -- "${1%/*}"
  printf %s "$2" | base64 -d >>"$1"
}

# hash_files PATH...: prints each regular file's path and its SHA-256.
hash_files() {
  for file; do
    [ -f "$file" ] || continue
    hash=$(sha256sum <"$file")
    printf '%s\0' "$file" "${hash%% *}"
  done
}

# etcd_tool_in_image SOCKET IMAGE FOLDER COMMAND...: the command sees that one folder of the machine.
etcd_tool_in_image() {
  use_containerd "$1"
  image=$2 folder=$3
  shift 3
  ctr images list --quiet | grep -qxF -- "$image" || ctr images pull -- "$image" >/dev/null
  # A loss of power may have left it.
  ctr tasks delete --force belay-restore >/dev/null 2>&1 || :
  ctr containers delete belay-restore 2>/dev/null || :
  ctr run --rm --mount "type=bind,src=$folder,dst=$folder,options=rbind:rw" -- "$image" belay-restore "$@"
}

# etcd_tool_on_machine FOLDER COMMAND...: looks for it in etcd's own folder too.
etcd_tool_on_machine() {
  PATH=$PATH:$1
  shift
  env -i PATH="$PATH" ETCDCTL_API=3 "$@"
}

# unpack_archive ARCHIVE FOLDER: removes the archive once all of it is on the disk, so a rerun passes over it.
unpack_archive() {
  [ -e "$1" ] || return 0
  tar -C "$2" --keep-directory-symlink --no-overwrite-dir --numeric-owner -xpf "$1"
  tar -tf "$1" --quoting-style=literal | while IFS= read -r name; do
    [ -L "$2/$name" ] || printf '%s\0' "$2/$name"
  done | xargs -0 -r sync -d --
  rm -- "$1"
}

# flush_disk PATH: only the file system that holds it.
flush_disk() {
  sync -f -- "$1"
}

# keep_copies FOLDER PATH...: never replaces an earlier copy, which may be the only one of the original.
keep_copies() {
  umask 077
  folder=$1
  shift
  for file; do
    [ ! -e "$folder$file" ] || continue
    mkdir -p -- "$folder${file%/*}"
    cp -p -- "$file" "$folder$file.part"
    sync -d -- "$folder$file.part"
    mv -- "$folder$file.part" "$folder$file"
  done
}

# copy_for_etcd SOURCE TARGET OWNER: gives the copy to the owner of that folder, as whom etcd runs.
copy_for_etcd() {
  cp -aT -- "$1" "$2"
  chown -R --reference="$3" -- "$2"
  flush_disk "$2"
}

# place_etcd_data STAGE DATA-FOLDER LOG-FOLDER USER: etcd finds all of its data, or none. The last two may be empty.
place_etcd_data() {
  [ ! -e "$2/member" ] || return 0
  mkdir -p -- "$2" "${3:-$2}"
  chmod 700 -- "$2"
  [ -z "$4" ] || chown -- "$4:" "$2"
  [ -z "$3" ] || copy_for_etcd "$1/wal" "$3" "$2"
  copy_for_etcd "$1/data/member" "$2/belay-member" "$2"
  mv -T -- "$2/belay-member" "$2/member"
  sync -d -- "$2"
}

# start_units UNIT...: does not wait, since etcd's unit has started only when it has a quorum.
start_units() {
  systemctl daemon-reload
  systemctl enable --quiet -- "$@"
  systemctl start --no-block -- "$@"
}

# The one way in which state is deleted, and the one way in which it is unmounted.

# delete_inside FOLDER DEVICE:INODE NAME...: cannot reach into a mount, even one that the table did not show.
#  - `rm --one-file-system` would not do, since a bind from the same disk has the same device number.
#  - A bind that is not recursive shows the folder without any of its mounts, whose mount points then fail as busy.
#  - Private propagation keeps out a mount that is made meanwhile. Slave propagation would let it in.
#  - The inode is checked inside the namespace, in case the path has come to lead elsewhere.
delete_inside() {
  folder=$1 inode=$2
  shift 2
  # shellcheck disable=SC2016 # the inner shell expands these
  printf '%s\0' "$@" | xargs -0 unshare --mount --propagation private sh -ec '
    mount --bind -- "$1" "$1"
    cd -P -- "$1"
    if [ "$(find . -maxdepth 0 -printf %D:%i)" != "$2" ]; then
      echo "$1 is no longer the folder that was inspected" >&2
      exit 1
    fi
    shift 2
    exec rm -rf -- "$@"' sh "$folder" "$inode"
}

# remove_empty_folders FOLDER...: rmdir refuses a folder that is not empty, a link and a mount point.
remove_empty_folders() {
  for folder; do
    rmdir -- "$folder" 2>/dev/null || :
  done
}

# delete_files PATH...
delete_files() {
  rm -f -- "$@"
}

# unmount_one POINT: fails only if the unmount hangs. Whether it worked is read from the table afterwards.
# Here and below, -c keeps mount and umount from a stat, which hangs where a server is gone.
unmount_one() {
  within 10 umount -c -i -- "$1" || [ $? != 124 ]
}

# unmount_together POINT...: is for mounts that wait for no disk and no server.
unmount_together() {
  within 30 umount -c -i -- "$@" || :
}

# unmount_volumes {ROOT COUNT CHILD...}...
unmount_volumes() {
  while [ $# -gt 0 ]; do
    root=$1 children=$2 hung=
    shift 2
    # Unless the volume is a slave, unmounting the child of a recursive bind also unmounts its source's own mount.
    if [ "$children" -gt 0 ] && ! within 10 mount -c --make-rslave -- "$root"; then
      shift "$children"
      continue
    fi
    while [ "$children" -gt 0 ]; do
      [ -n "$hung" ] || unmount_one "$1" || hung=yes
      children=$((children - 1))
      shift
    done
    # The way to a child leads through its parent's server. If that hangs, only a lazy unmount clears both.
    if [ -n "$hung" ] || ! unmount_one "$root"; then
      within 10 umount -c -i -l -- "$root" || :
    fi
  done
}

# list_loop_devices: prints the name of each one that is attached, and its backing file.
list_loop_devices() {
  for file in /sys/block/loop*/loop/backing_file; do
    { IFS= read -r backing <"$file"; } 2>/dev/null || continue
    name=${file#/sys/block/}
    printf '%s\0' "${name%%/*}" "$backing"
  done
}

# detach_loop_devices {NAME BACKING-FILE}...: passes over one that has another backing file by now.
# The kernel lets go of the file only when the device's last user has closed it, which udev does a moment later.
detach_loop_devices() {
  while [ $# -gt 0 ]; do
    # shellcheck disable=SC2016 # the inner shell expands these
    within 10 sh -ec '
      is_attached() { grep -qsxF -- "$2" "/sys/block/$1/loop/backing_file"; }
      ! is_attached "$@" || losetup --detach "/dev/$1"
      while is_attached "$@"; do sleep 0.1; done' sh "$1" "$2" || :
    shift 2
  done
}

# list_open_files: prints each process's name, the paths that it holds, and an empty entry. It follows no link.
list_open_files() {
  for process in /proc/[0-9]*; do
    name=$(cat "$process/comm" 2>/dev/null) || continue
    printf '%s\0' "$name (process ${process#/proc/})"
    find "$process/cwd" "$process/root" "$process/exe" "$process/fd" \
      -maxdepth 1 -type l -printf '%l\0' 2>/dev/null || :
    printf '\0'
  done
}

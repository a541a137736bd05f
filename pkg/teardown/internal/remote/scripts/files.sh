# Reading files and folders. Lists end each entry with a NUL, the one byte that no path holds.
# Every script has find describe a file, since uutils' stat looks at each mount, and hangs on one whose server is gone.

# read_files PATH...: passes over what is no regular file.
read_files() {
  for file; do
    [ ! -f "$file" ] || cat -- "$file"
  done
}

# read_certificates PATH: prints none of the keys that the file may hold too.
read_certificates() {
  [ ! -f "$1" ] || sed -n '/BEGIN CERTIFICATE/,/END CERTIFICATE/p' "$1"
}

# read_piece PATH SIZE NUMBER
read_piece() {
  dd if="$1" bs="$2" skip="$3" count=1 iflag=fullblock status=none
}

# list_files_with PATTERN PATH...
list_files_with() {
  pattern=$1
  shift
  grep -lsZE -e "$pattern" -- "$@" || :
}

# list_existing PATH...
list_existing() {
  for file; do
    [ ! -e "$file" ] || printf '%s\0' "$file"
  done
}

# list_regular_files PATH...
list_regular_files() {
  for file; do
    [ ! -f "$file" ] || printf '%s\0' "$file"
  done
}

# list_existing_or_links PATH...: counts a link that leads nowhere too.
list_existing_or_links() {
  for file; do
    if [ -e "$file" ] || [ -L "$file" ]; then printf '%s\0' "$file"; fi
  done
}

# list_inodes PATH...: prints each folder's path and its DEVICE:INODE.
list_inodes() {
  find -H "$@" -maxdepth 0 -type d -printf '%p\0%D:%i\0' 2>/dev/null || :
}

# list_folders PATH...: prints each folder's path, its real path, its names, and an empty entry.
# A glob only reads the folder, where ls and find would also stat each entry, and hang on a dead mount.
list_folders() {
  for folder; do
    cd -P -- "$folder" 2>/dev/null || continue
    printf '%s\0' "$folder" "$PWD"
    for name in * .[!.]* ..?*; do
      case $name in
        '*' | '.[!.]*' | '..?*') [ -e "$name" ] || [ -L "$name" ] || continue ;;
      esac
      printf '%s\0' "$name"
    done
    printf '\0'
  done
}

# list_names FOLDER...: prints the names in all of them.
list_names() {
  for folder; do
    [ ! -d "$folder" ] || find -H "$folder" -ignore_readdir_race -mindepth 1 -maxdepth 1 -printf '%f\0'
  done
}

# list_fileless FOLDER...: prints one only if find has seen all of it, and met nothing but folders and sockets.
list_fileless() {
  for folder; do
    found=$(find "$folder" -xdev ! -type d ! -type s -print -quit) || continue
    [ -n "$found" ] || printf '%s\0' "$folder"
  done
}

# resolve_paths PATH...: fails if one of them hangs.
resolve_paths() {
  within 3 realpath -mz -- "$@"
}

# list_dropins FOLDER
list_dropins() {
  [ ! -d "$1" ] || find -L "$1" -type f -name '*.conf' -print0
}

# print_change_times PATH...: in Unix seconds.
print_change_times() {
  for file; do
    [ ! -f "$file" ] || find -L "$file" -maxdepth 0 -printf '%Cs\n'
  done
}

# The type, mode, owner, group, size, time, path and link target of a file.
description='%y\0%m\0%U\0%G\0%s\0%Ts\0%p\0%l\0'

# describe_files PATH...
describe_files() {
  for file; do
    [ ! -f "$file" ] || find -H "$file" -printf "$description"
  done
}

# describe_trees SKIPPED FOLDER...: describes the files that links lead to as well.
describe_trees() {
  skipped=$1
  shift
  for folder; do
    [ -d "$folder" ] || continue
    find -H "$folder" -xdev -path "$skipped" -prune -o -type l -xtype f -exec realpath -z -- {} + |
      xargs -0 -r -I FILE find FILE -printf "$description"
    find -H "$folder" -xdev -path "$skipped" -prune -o -printf "$description"
  done
}

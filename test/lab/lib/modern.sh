# shellcheck shell=bash
# A layer over the base system that makes a host like a current Ubuntu: containerd 2, sudo-rs and uutils.

MODERN=$LAB/modern

# These come from Debian 13, and need its C library.
MODERN_PACKAGES='sudo-rs rust-coreutils libc6 libselinux1 libpcre2-8-0'

# download_modern FOLDER-IN-BASE: with package lists of its own, so the base system's stay as they are.
download_modern() {
  # shellcheck disable=SC2016 # the inner shell expands these
  inside "$BASE" sh -ec 'cd "$0"; mkdir -p lists/partial
    sed s/bookworm/trixie/ /etc/apt/sources.list >sources.list
    apt="apt-get -qq -o Dir::Etc::SourceList=$0/sources.list -o Dir::State::Lists=$0/lists -o Dir::Cache=$0 -o APT::Sandbox::User=root"
    $apt update; $apt download $1
    for package in *.deb; do dpkg --extract "$package" files; done' "$1" "$MODERN_PACKAGES"
}

fill_modern() {
  local work=/tmp/modern program
  rm -rf "${BASE:?}$work"
  mkdir "$BASE$work"
  download_modern $work
  mv "$BASE$work/files/usr" "$MODERN"
  rm -r "${BASE:?}$work"
  install -t "$MODERN/usr/bin" "$("$HERE/../tools/install" containerd)"/{containerd,containerd-shim-runc-v2,ctr}
  mkdir -p "$MODERN"/usr/local/{bin,sbin}
  chmod u+s "$MODERN/usr/bin/sudo-rs"
  ln -s /usr/bin/sudo-rs "$MODERN/usr/local/bin/sudo"
  # This folder is first on the PATH of sudo and of units, but not on that of `lab on`, so tests check with GNU's.
  for program in "$MODERN"/usr/lib/cargo/bin/coreutils/*; do
    ln -s "${program#"$MODERN"}" "$MODERN/usr/local/sbin"
  done
}

build_modern() { keep_built "$MODERN" fill_modern "$HERE/lib/modern.sh" "$BASE.built" "$HERE/../tools/install"; }

# layers_of HOST: prints the folders beneath its own files, topmost first.
layers_of() {
  if grep -qsw "$1" "$LAB/hosts/modern"; then echo "$MODERN:$BASE"; else echo "$BASE"; fi
}

# shellcheck shell=bash
# Shared by the find-* scripts, whose standard output make evaluates.

answer() { printf 'override %s := %s\n' "$1" "${2//$/\$\$}"; }

refuse() {
  # shellcheck disable=SC2016 # make expands this
  printf '$(error %s)\n' "$*"
  exit
}

# The flag that lets a program find libraries in folder $1 without a module or an environment.
rpath() {
  case $1 in
  /usr/lib | /usr/lib64 | /lib | /lib64 | /usr/lib/*-linux-gnu* | */stubs) ;;
  *) printf ' -Wl,-rpath,%s' "$(realpath -ms "$1")" ;;
  esac
}

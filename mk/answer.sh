# shellcheck shell=bash
# Shared by the find-* scripts, whose standard output make evaluates.

answer() {
  local value=${2//$/\$\$}
  printf 'override %s := %s\n' "$1" "${value//#/\\#}"
}

# By way of a variable, since a compiler's message may hold a lone bracket.
refuse() {
  answer REFUSAL "$*"
  # shellcheck disable=SC2016 # make expands this
  echo '$(error $(REFUSAL))'
  exit
}

note() { echo "make: $*" >&2; }

# A path as one word of a recipe.
word() {
  if [[ $1 == *[!-+./:=@_[:alnum:]]* ]]; then echo "${1@Q}"; else echo "$1"; fi
}

# The flag that lets a program find libraries in folder $1 without a module or an environment.
rpath() {
  local folder flag=-Wl,-rpath,
  folder=$(realpath -ms "$1")
  [[ $folder != *,* ]] || flag='-Xlinker -rpath=' # -Wl splits at every comma
  case $1 in
  /usr/lib | /usr/lib64 | /lib | /lib64 | /usr/lib/*-linux-gnu* | */stubs) ;;
  *) printf ' %s%s' "$flag" "$(word "$folder")" ;;
  esac
}

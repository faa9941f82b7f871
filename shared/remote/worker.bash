# shellcheck shell=bash
# Runs one command after another in this shell's environment. The caller sets $left and $right,
# which together are the mark that ends each answer on both outputs.
#
# A request is a script and a NUL, its input in chunks (a length line, then the bytes), a 0 line,
# and, once the answer has been read, an empty line. Each request has a process group of its own,
# which is terminated if the caller goes away first.
set +eu +o noclobber +o pipefail -m
unalias -a
unset CDPATH IFS

# A site's TMOUT makes read give up with a status above 128; that is not the end of the input.
jobrace_line() {
  until read -r size; do (($? > 128)) || kill 0; done
}

jobrace_feed() {
  while jobrace_line && ((size > 0)); do head -c "$size"; done
  exec >&-
  jobrace_line
}

# shellcheck disable=SC2154
jobrace_mark() {
  printf '%s%s%d\n' "$left" "$right" "$1"
  printf '%s%s\n' "$left" "$right" >&2
}

jobrace_mark 0
while IFS= read -r -d '' request; do
  jobrace_feed | {
    (eval "$request")
    status=$?
    if read -r -N 1 _; then cat >/dev/null; fi
    jobrace_mark "$status"
  }
done

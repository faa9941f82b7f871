# shellcheck shell=bash
# A toy scheduler: three commands over the folder $TOY. It starts each job at once, unless $TOY/paused exists.

# tsub TAG PROGRAM LIMITS prints the job's id. The job sees $TOY_ID and $TOY_LIMITS.
tsub() {
  local id=1
  mkdir -p "$TOY" || return
  until mkdir "$TOY/$id" 2>/dev/null; do ((id++)); done
  printf %s "$1" >"$TOY/$id/tag"
  (cd "$TOY/$id" && TOY_ID=$id TOY_LIMITS=$3 setsid -f bash -s "$2" >log 2>&1) <<'END' && echo "$id"
echo $$ >pid
while [[ -e ../paused && ! -L start ]]; do sleep 0.05; done
ln -s started start || exit
"$1" </dev/null
ln -s $? end
END
}

# tstat prints each job's id, tag, start and end, and then a full stop.
tstat() {
  local tag job
  for tag in "$TOY"/*/tag; do
    job=${tag%/tag}
    [[ ! -e $tag ]] || echo "${job##*/}|$(<"$tag")|$(readlink "$job/start")|$(readlink "$job/end")"
  done
  echo .
}

# tdel ID TAG
tdel() {
  local job=$TOY/$1
  [[ -e $job/tag && $(<"$job/tag") == "$2" ]] || return 0
  ln -s never "$job/start" 2>/dev/null
  if ln -s deleted "$job/end" 2>/dev/null && [[ $(readlink "$job/start") == started ]]; then
    kill -- "-$(<"$job/pid")" || :
  fi
}

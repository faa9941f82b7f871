# shellcheck shell=bash disable=SC2154
# The transfer gate. It keeps the gate's protocol in the attempt's folder on the access point, which it reaches
# by chirp. Any failure fails the transfer, and so holds the job before it begins.
# The settings above this line describe one attempt.

while (($#)); do
  case $1 in
    -infile) request=$(<"$2") ;;
    -outfile) report=$2 ;;
    -classad) printf '%s\n' 'MultipleFileSupport = true' 'PluginType = "FileTransfer"' 'SupportedMethods = "jobrace"'; exit ;;
  esac
  shift
done
shopt -s nocasematch
[[ $request =~ Url\ =\ \"([^\"]*)\" ]] && url=${BASH_REMATCH[1]}
[[ $request =~ LocalFileName\ =\ \"([^\"]*)\" ]] && token=${BASH_REMATCH[1]}
shopt -u nocasematch
export LC_ALL=C
trap '' PIPE

finish() {
  printf '[ TransferSuccess = %s; TransferUrl = "%s"; TransferFileName = "%s"; TransferProtocol = "jobrace"; TransferError = "jobrace: %s (end)" ]\n' \
    "$1" "$url" "$token" "${2//[\"\\]/}" >"$report"
  [[ $1 == true ]]
  exit
}

# Sends one request, and leaves the number that answers it in reply.
chirp() {
  local word line=
  for word; do
    word=${word//\\/\\\\}
    line+="${word// /\\ } "
  done
  reply=
  printf '%s\n' "${line% }" >&3 && read -r -t 120 -u 3 reply && ((reply >= 0))
}

# Leaves a link's content in content.
look() { chirp readlink "$folder/$1" 1024 && read -r -t 120 -N "$reply" -u 3 content; }

connect() { [[ $cookie ]] && { exec 3<>"/dev/tcp/$host/$port"; } 2>/dev/null && chirp cookie "$cookie"; }

# The answer to open has a second line, which describes the file.
ring() {
  local text=$job.$1.$RANDOM handle
  chirp open "${folder%/*}/bell" wct 384 || return 0
  handle=$reply
  read -r -t 120 -u 3 _ || finish false "the access point does not answer"
  printf 'write %d %d\n%s\n' "$handle" $((${#text} + 1)) "$text" >&3 && read -r -t 120 -u 3 reply
  chirp close "$handle"
}

# Proposes a link's content, and leaves the content that stands in content.
decide() {
  local outcome
  chirp symlink "$2" "$folder/$1"
  outcome=$reply
  look "$1" || case $outcome in
    -2) finish false "${refused}chirp may not write in $folder" ;;
    *) finish false "chirp cannot make $folder/$1 (${outcome:-no answer})" ;;
  esac
  ring "$1"
}

while read -r name _ value; do
  case $name in ClusterId) cluster=$value ;; ProcId) proc=$value ;; esac
done <"$_CONDOR_JOB_AD"
job=$cluster.$proc
[[ $job == ?*.?* ]] || finish false "${refused}its plugins are not told which job they serve"

for config in "${_CONDOR_JOB_AD%/*}"/{,../user/}.chirp.config; do
  [[ ! -r $config ]] || read -r host port cookie <"$config"
done
connect || finish false "${refused}it gives jobs no chirp (ENABLE_CHIRP)"

if [[ $gated == true ]]; then
  deadline=$((SECONDS + timeout))
  if ! look verdict; then
    for need in "${needs[@]}"; do
      [[ -e $need ]] || { decide verdict "unfit:no $need on the compute node"; finish false "no $need on the compute node"; }
    done
    chirp symlink "$job" "$folder/loaded"
    decide ready "$job"
  fi
  until look verdict; do
    [[ $reply ]] || finish false "the access point does not answer"
    ((SECONDS <= deadline)) || decide verdict gave-up
    sleep 0.2
  done
  if [[ $content != "go:$job" ]]; then
    # The agent that said so is about to remove the job, which spares the pool a hold.
    [[ $content != lose ]] || sleep 3
    finish false "this copy of the job is not to run ($content)"
  fi
fi
chirp symlink "${HOSTNAME%%.*}" "$folder/node"
decide start began
[[ $content == began ]] || finish false "this copy of the job is not to run ($content)"
: >"$token" || finish false "cannot write in the sandbox"
finish true passed

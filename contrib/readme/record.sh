#!/usr/bin/env bash
# usage: sudo contrib/readme/record.sh
# Records a race on a testbed of its own, as docs/race.svg. It installs the recorder from PyPI in a temporary folder.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
export TESTBED=recording
testbed=contrib/testbed/testbed
work=$(mktemp -d)
trap '$testbed down; rm -rf "$work"' EXIT

python3 -m venv "$work"
"$work/bin/pip" install --quiet termtosvg-ng==1.4.1
$testbed up alpha beta gamma
./install.sh --prefix "$($testbed path)/jobrace" >/dev/null

$testbed on alpha 'bash -e' <<'END'
echo 'PATH=/opt/share/jobrace/bin:$PATH' >>~/.profile
/opt/share/jobrace/bin/jobrace init --yes beta gamma >/dev/null
mkdir ~/model
printf '%s\n' '#!/bin/bash' 'sleep 5' 'echo "trained on $(hostname)" >result.txt' >~/model/train.sh
cat >~/session <<'SESSION'
cd ~/model
export LANG=C.UTF-8 TERM=xterm
show() { printf '$ %s\n' "$*"; "$@"; }
show sbatch train.sh
show jobrace watch
show cat result.txt
SESSION
END

# Another user's jobs fill every cluster. Beta's ends early, some time after the race has begun.
fill() { $testbed root "$1" "sbatch --quiet --nodes=2 --exclusive --output=/dev/null --time=$2 --wrap '$3'"; }
fill alpha 9:00:00 'sleep 9h'
fill gamma 2:00:00 'sleep 2h'
fill beta 0:30:00 'until squeue --noheader --user=ada | grep -q .; do sleep 1; done; sleep 12'

# The recorder stops at the end of its input, so it reads a pipe that never ends.
mkfifo "$work/input"
"$work/bin/termtosvg" docs/race.svg --screen-geometry 84x11 --template window_frame --theme xterm --loop-delay 5000 \
  --min-frame-duration 100 --max-frame-duration 2500 --command "$testbed on alpha '. ~/session'" <>"$work/input"
# Some viewers ignore the style that keeps the table's spaces.
sed -i '1s/<svg /&xml:space="preserve" /' docs/race.svg

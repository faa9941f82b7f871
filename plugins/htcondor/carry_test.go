package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"jobrace/shared/shell"
)

// carrying defines `pack N`, `run N COMMANDS` and `land N` for the folder project, with cp for HTCondor's transfers.
// The tools refuse what those of EL7 lack.
const carrying = `set -e
top=$PWD
mkdir project tools
for tool in comm cut head tail tar; do
  printf '#!/bin/bash\n[[ " $* " != *@(" -z "|verbatim)* ]] || exit 2\nexec %s "$@"\n' "$(type -P $tool)" >tools/$tool
done
chmod +x tools/*; PATH=$top/tools:$PATH
settings() {
  echo "dir=$top/project folder=$top/spool/attempts/$1 spool=$top/spool lock=$top/lock aside=.aside-$1 writes=($WRITES)"
}
pack() { mkdir -p spool/attempts/$1; bash -c "$(settings $1); $PACK"; }
run() (
  rm -rf node; mkdir -p node/jobrace; cp -r spool/attempts/$1/{jobrace-folder.tar,changes} node; cd node
  echo "$CARRY" >jobrace-carry
  echo "(cd work; $2); bash jobrace-carry collect" >jobrace/gate
  _CONDOR_SCRATCH_DIR=$PWD bash jobrace-carry
  [[ -z $(find changes -type l) ]] && cp -r --preserve=mode changes ../spool/attempts/$1
)
land() { bash -c "$(settings $1); $LAND"; }
show() (cd project; grep -r '' . | LC_ALL=C sort -s -t : -k 1,1 | cut -c 3-)
`

func TestCarriedJobsChangeTheFolderAsIfTheyHadRunInIt(t *testing.T) {
	const two = "pack 1; pack 2; run 1 \"${job//N/1}\"; run 2 \"${job//N/2}\"; land 1; land 2; land 1; show"
	const thrice = "whole whole whole "
	for name, c := range map[string]struct {
		writes         []string
		commands, want string
	}{
		"appends to an old file": {nil, "echo old >project/r; job='echo N >>r'; " + two, thrice + "r:old r:1 r:2"},
		"appends to a new file":  {[]string{"appends r"}, "job='echo same >>r'; " + two, thrice + "r:same r:same"},
		"a header": {
			[]string{"appends *.csv", "overwrites *.csv", "tests *.csv"},
			"job='[ -e r.csv ] || echo head >r.csv; echo N >>r.csv'; " + two, thrice + "r.csv:head r.csv:1 r.csv:2",
		},
		"rewrites": {
			nil, "echo old >project/r; job='echo anew N >r'; " + two, thrice + "r:anew 2",
		},
		"overwrites": {
			[]string{"overwrites r", "appends *"}, "job='echo N >r'; " + two, thrice + "r:2",
		},
		"writes that the code does not": {
			nil, "job='echo N >r; echo same >s'; " + two, thrice + "r:1 r.aside-2:2 s:same",
		},
		"a removal spares what others wrote": {
			nil, "mkdir project/d; echo 1 | tee project/{a,b} >project/d/old; pack 1; run 1 'rm -r a b d'; " +
				"echo 2 | tee -a project/b >project/d/new; land 1; show", "whole b:1 b:2 d/new:2",
		},
		"closed files and folders": {
			nil, "pack 1; run 1 'mkdir d; echo 1 >d/f; chmod 200 d/f; chmod 500 d; ln -s $PWD/d l'; land 1; " +
				"stat -c %a project/d project/d/f; [ $(readlink project/l) = $top/project/d ]; " +
				"chmod -R u+rwx project", "whole 500 200",
		},
		"nothing is copied on the node": {
			nil, "echo 1 >project/kept; pack 1; run 1 'echo 1 >big; stat -c %i big >../inode'; " +
				"[ $(cat node/inode) = $(stat -c %i node/changes/1/tree/big) ]; ls node/changes/1/tree", "big",
		},
		"a file that came short": {
			nil,
			"pack 1; run 1 'seq 1000 >result'; truncate -s 100 spool/attempts/1/changes/1/tree/result; land 1; " +
				"ls project",
			"partial",
		},
		"a list that cannot be written": {
			nil, "pack 1; run 1 'echo 1 >result; mkdir ../changes/1/list'; land 1; ls project", "partial",
		},
		"a second run that sends nothing": {
			nil,
			"pack 1; run 1 'echo 1 >>r'; run 1 'echo 2 >>r; exit'; rm spool/attempts/1/changes/2/seal; land 1; show",
			"partial r:1",
		},
		"a landing that is killed after an append": {
			nil, "echo old >project/r; pack 1; run 1 'echo 1 >>r'; echo other >>project/r; " +
				"(LAND='rm() { exit 9; }; '$LAND; land 1) || echo killed; echo later >>project/r; land 1; show",
			"killed whole r:old r:other r:1 r:later",
		},
		"a landing waits for a send that holds the lock": {
			nil, "echo old >project/r; pack 1; run 1 'echo 1 >>r'; exec 8<lock 7>>project/r; flock 8; " +
				"land 1 & sleep 1; echo sent >&7; flock -u 8; wait; show", "whole r:old r:sent r:1",
		},
		"jobs that land at once": {
			nil, "echo 0 >project/r; for n in {1..9}; do pack $n; run $n \"echo $n >>r\"; done; " +
				"for n in {1..9} {1..9}; do land $n >/dev/null & done; wait; sort project/r", "0 1 2 3 4 5 6 7 8 9",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cmd := exec.Command("bash", "-c", carrying+c.commands)
			var complaints strings.Builder
			cmd.Dir, cmd.Stderr = t.TempDir(), &complaints
			cmd.Env = append(os.Environ(), "PACK="+packScript, "CARRY="+changesScript+carryScript,
				"LAND="+changesScript+landScript, "WRITES="+shell.Join(c.writes...))
			output, err := cmd.Output()
			if got := strings.Join(strings.Fields(string(output)), " "); err != nil || got != c.want {
				t.Errorf("got %q, %v; want %q\n%s", got, err, c.want, &complaints)
			}
		})
	}
}

package job

import (
	"bytes"
	"slices"
)

// Holder is a line of bash for a job that only holds an allocation. It waits three minutes to be told a shell's process
// id, and then lasts as long as that process. It always ends well, since a pool sends no files back otherwise.
const Holder = `exec 7<> <(:); read -r -t 180 -u 7 shell; ` +
	`while kill -0 "$shell" 2>/dev/null; do read -r -t 0.2 -u 7; done; exit 0`

// IsInteractive reports whether the job runs Holder, and so is of use only where it can be entered.
func (j Job) IsInteractive() bool {
	return bytes.Contains(j.Script, []byte(Holder)) || slices.Contains(j.Args, Holder)
}

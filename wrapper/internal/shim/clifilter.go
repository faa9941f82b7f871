package shim

import (
	"os"

	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/submit/slurm"
	"jobrace/wrapper/internal/ui"
)

// cliFilter is the first argument with which contrib/slurm/jobrace.lua runs this program, from inside the real sbatch.
// The second is a file. Once that is not empty the call is this program's, and until then sbatch carries it out itself.
const cliFilter = "cli-filter"

func takeOverSbatch(receipt string) int {
	if machine.AdoptCall() != nil || os.WriteFile(receipt, []byte("taken\n"), 0o600) != nil {
		return 1
	}
	os.Remove(receipt)
	ui.ShowNotices()
	front := slurm.New(os.Args[1:])
	if err := submit.Open(front, false); err != nil && !front.ForgoRace(err) {
		return ui.Fail(err)
	}
	return submit.Run(front, front)
}

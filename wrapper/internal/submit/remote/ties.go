package remote

import (
	"encoding/json"
	"fmt"
	"os"

	"jobrace/wrapper/internal/stage/sharing"
	"jobrace/wrapper/internal/submit/slurm"
	"jobrace/wrapper/internal/ui"
)

// printTies serves slurm.Ties.
func printTies() int {
	var code slurm.Code
	if err := json.NewDecoder(os.Stdin).Decode(&code); err != nil {
		return ui.Fail(err)
	}
	code.Job.Script, code.Job.Env = code.Script, code.Env
	for _, tie := range sharing.Read(code.Job).Ties {
		fmt.Print(tie.Path, "\x00")
	}
	return 0
}

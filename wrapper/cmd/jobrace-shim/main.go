// Command jobrace-shim stands in for the scheduler command whose name it is run under.
package main

import (
	"fmt"
	"os"
	"path/filepath"

	"jobrace/wrapper/internal/shim"
)

func main() {
	if name := filepath.Base(os.Args[0]); name != "sbatch" {
		os.Exit(shim.Fail(fmt.Errorf("this program stands in for sbatch, and was run as %s", name)))
	}
	os.Exit(shim.Sbatch(os.Args[1:]))
}

// Command jobrace-shim stands in for the scheduler command whose name it is run under.
package main

import (
	"os"
	"path/filepath"

	"jobrace/wrapper/internal/shim"
)

func main() { os.Exit(shim.Main(filepath.Base(os.Args[0]), os.Args[1:])) }

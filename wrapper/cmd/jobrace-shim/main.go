// Command jobrace-shim stands in for the scheduler command whose name it is run under.
//
// It lives for milliseconds, so it does without the runtime's watch on its processor quota.
//
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
package main

import (
	"os"
	"path/filepath"

	"jobrace/wrapper/internal/shim"
	_ "jobrace/wrapper/internal/shortlived"
)

func main() { os.Exit(shim.Main(filepath.Base(os.Args[0]), os.Args[1:])) }

// Command empty only becomes the real sbatch. Its cost is the least that a shim written in Go can have.
package main

import (
	"os"
	"syscall"
)

func main() { panic(syscall.Exec("/usr/bin/sbatch", os.Args, os.Environ())) }

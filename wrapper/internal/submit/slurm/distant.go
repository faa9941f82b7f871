package slurm

import (
	"io"

	"jobrace/shared/sbatch"
)

// LoudWords returns the arguments for the sbatch of a remote home, which must print the job's id.
func (f *Frontend) LoudWords() []string { return f.homeWords(sbatch.ParseArgs(f.Line.Loud)) }

// Input returns that command's standard input, and whether any of it has been read.
func (f *Frontend) Input() (_ io.Reader, isRead bool) { return f.stdin(), f.input != nil }

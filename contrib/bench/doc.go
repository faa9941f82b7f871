// Package bench measures an installed jobrace on the testbed's real schedulers, each figure beside its baseline.
// The benchmarks need root, the build tag testbed and an idle machine. docs/speed.md gives the commands
// and the figures.
package bench

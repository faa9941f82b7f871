// Command faultrun races jobs over the testbed's real Slurm and HTCondor sites while it breaks things, and judges the
// outcome by a ledger that the jobs write themselves. Run it as root, from inside the module.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"sync"
	"syscall"

	"jobrace/contrib/testbed"
)

func main() {
	races := flag.Int("races", 1000, "how many races to make")
	seed := flag.Uint64("seed", 1, "picks the jobs and the faults; their timing still differs from run to run")
	label := flag.String("testbed", "faults", "the testbed's name; after a failure it stays up")
	flag.Parse()
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, &world{Bed: testbed.Bed{Label: *label}}, *races, *seed)
	if stop(); err != nil {
		log.Fatalf("FAIL: %v\nThe testbed stays up. To remove it: TESTBED=%s contrib/testbed/testbed down", err, *label)
	}
	log.Print("PASS")
}

func run(ctx context.Context, w *world, races int, seed uint64) error {
	if err := w.build(); err != nil {
		return err
	}
	storm, calm := context.WithCancel(ctx)
	var breaking sync.WaitGroup
	faults := newFaults(w)
	for stream := range uint64(faultsAtOnce) {
		breaking.Go(func() { faults.strike(storm, seed, stream) })
	}
	breaking.Go(func() { w.openAndClose(storm, seed) })
	jobs, err := w.load(ctx, races, seed)
	calm()
	breaking.Wait()
	log.Print("the faults have stopped")
	if err = errors.Join(err, faults.failure, w.settle(ctx)); ctx.Err() != nil {
		return err
	}
	seen, unread := w.gather()
	if unread != nil {
		return errors.Join(err, unread)
	}
	verdict := judge(jobs, seen)
	fmt.Print(verdict, "faults: ", faults.done, "\n")
	for _, site := range runners {
		if verdict.ranOn[site] == 0 {
			err = errors.Join(err, fmt.Errorf("no job ran on %s, so the run proves too little", site))
		}
	}
	if err = errors.Join(err, verdict.err()); err != nil {
		return err
	}
	return w.Do("", "down").Err()
}

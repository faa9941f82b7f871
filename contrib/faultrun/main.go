// Command faultrun races jobs over all kinds of the testbed's sites while it breaks things, and judges the outcome by
// a ledger that the jobs write themselves. Run it as root, from inside the module.
// SIGUSR1 makes it submit no more, and judge the races so far.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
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
	for i, site := range closable {
		breaking.Go(func() { w.openAndClose(storm, site, rand.New(rand.NewPCG(seed, uint64(100+i)))) })
	}
	loading, stop := signal.NotifyContext(ctx, syscall.SIGUSR1)
	defer stop()
	log.Print("the faults begin")
	jobs, err := w.load(loading, races, seed)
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
	if err = errors.Join(err, verdict.err(), verdict.weakness()); err != nil {
		return err
	}
	return w.Do("", "down").Err()
}

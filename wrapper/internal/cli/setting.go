package cli

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"jobrace/shared/federation"
	"jobrace/wrapper/internal/intake"
)

// A setting is the federation as seen from this machine, whose own cluster has no ssh in it.
type setting struct {
	intake.Machine
	*federation.Federation
	// homes names the clusters that own the ids of sbatch's and condor_submit's jobs. homeless says why there is none.
	homes    []string
	homeless error
}

const initHint = "; `jobrace init` writes one"

func loadSetting() (s setting, err error) {
	if s.Machine, err = intake.ThisMachine(intake.FindReal("sbatch")); err != nil {
		return s, err
	}
	path, found := federation.Locate()
	if !found {
		return s, errors.New("there is no federation file at " + path + initHint)
	}
	if s.Federation, err = federation.Load(path); err != nil {
		return s, err
	}
	if len(s.Clusters) == 0 {
		return s, fmt.Errorf("%s lists no clusters; `jobrace init` finds them", path)
	}
	hasPool := intake.FindReal("condor_submit").Path != ""
	home, _, err := s.Machine.Home(s.Federation)
	pool, _, poolErr := intake.HomePool(s.Federation, hasPool)
	if s.homeless = err; hasPool && s.Sbatch.Path == "" {
		s.homeless = poolErr
	} else if err == nil {
		s.settle(home)
	}
	if poolErr == nil && hasPool {
		s.settle(pool)
	}
	return s, nil
}

func (s *setting) settle(home federation.Cluster) {
	s.homes = append(s.homes, home.Name)
	s.Clusters[slices.Index(s.Names(), home.Name)] = home
}

// named returns the clusters with these names, or with none, all that the file does not disable.
func (s setting) named(names []string) (clusters []federation.Cluster, err error) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(s.Clusters), func(c federation.Cluster) bool { return c.Disabled && !slices.Contains(s.homes, c.Name) }), nil
	}
	for _, name := range names {
		cluster, known := s.Federation.Cluster(name)
		if !known {
			return nil, intake.UnknownCluster(name, s.Federation)
		}
		clusters = append(clusters, cluster)
	}
	return clusters, nil
}

// loadClusters is loadSetting and named.
func loadClusters(names []string) (setting, []federation.Cluster, error) {
	s, err := loadSetting()
	if err != nil {
		return s, nil, err
	}
	clusters, err := s.named(names)
	return s, clusters, err
}

var errInterrupted = exitStatus(128 + syscall.SIGINT)

// interruptible runs a command that has something to put right before it ends on a signal. A second signal ends it at once.
func interruptible(run func(context.Context, *cobra.Command, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		context.AfterFunc(ctx, stop)
		err := run(ctx, cmd, args)
		if ctx.Err() != nil {
			return errors.Join(errInterrupted, err)
		}
		return err
	}
}

func completeClusters(_ *cobra.Command, given []string, _ string) ([]string, cobra.ShellCompDirective) {
	s, err := loadSetting()
	if err != nil {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return without(s.Names(), given), cobra.ShellCompDirectiveNoFileComp
}

func completeRaces(_ *cobra.Command, given []string, typed string) (ids []string, _ cobra.ShellCompDirective) {
	if st, err := openStore(); err == nil {
		races, _ := selectRaces(st, nil, false)
		for _, r := range races {
			if summary, _ := r.Summary(); strings.HasPrefix(r.ID(), typed) && !slices.Contains(given, r.ID()) {
				ids = append(ids, r.ID()+"\t"+printable(summary.Name)+", "+summary.State)
			}
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

func without(all, given []string) []string {
	return slices.DeleteFunc(all, func(name string) bool { return slices.Contains(given, name) })
}

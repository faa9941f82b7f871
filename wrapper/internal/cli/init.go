package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"jobrace/shared/federation"
	"jobrace/shared/scheduler"
	"jobrace/wrapper/internal/cli/doctor"
	"jobrace/wrapper/internal/cli/setup"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/ui"
)

// An interview is one run of init. It talks on standard error, which leaves standard output to --print.
type interview struct {
	force, printOnly, yes bool
	answers               *bufio.Reader
	machine               machine.Machine
}

func initCommand() *cobra.Command {
	in := interview{answers: bufio.NewReader(os.Stdin)}
	cmd := &cobra.Command{
		Use:   "init [HOST...]",
		Short: "Find your clusters and write the federation file",
		Long: "Look at this machine and at each host, find its scheduler, partitions, accounts, GPU types and\n" +
			"limits, and write a commented federation file with the mappings between them. It submits nothing.\n" +
			"With no hosts it offers those of ~/.ssh/config. On a machine without Slurm, the first Slurm host\n" +
			"is home.",
		Example: "  jobrace init\n  jobrace init alpha ada@beta.example.org\n  jobrace init --print gamma",
		ValidArgsFunction: func(_ *cobra.Command, given []string, _ string) ([]string, cobra.ShellCompDirective) {
			return without(configuredHosts(), given), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, hosts []string) error { return in.run(cmd.Context(), hosts) },
	}
	cmd.Flags().BoolVar(&in.force, "force", false, "replace an existing file; the old one is kept beside it")
	cmd.Flags().BoolVar(&in.printOnly, "print", false, "print the file instead of writing it")
	cmd.Flags().BoolVarP(&in.yes, "yes", "y", false, "take the default answer to every question")
	return cmd
}

func configuredHosts() []string {
	home, _ := os.UserHomeDir()
	return setup.ConfiguredHosts(home)
}

func (in *interview) run(ctx context.Context, hosts []string) (err error) {
	path := federation.UserFile()
	if os.Getenv("JOBRACE_CONFIG") != "" {
		path, _ = federation.Locate()
	}
	if path == "" {
		return errors.New("there is no home folder for the federation file; set HOME or JOBRACE_CONFIG")
	}
	if _, err := os.Lstat(path); err == nil && !in.force && !in.printOnly {
		in.force = in.confirm(path+" exists. Replace it, and keep the old one beside it?", false)
		if !in.force {
			return fmt.Errorf("%s exists, and is unchanged; --force replaces it, "+
				"and --print shows what init would write", path)
		}
	}
	if in.machine, err = machine.This(); err != nil {
		return err
	}
	if len(hosts) == 0 {
		if hosts, err = in.chooseHosts(); err != nil {
			return err
		}
	}
	var found []setup.Finding
	var missed []string
	err = stage.With(in.machine.Store, func(_ context.Context, sites *stage.Stager) error {
		found, missed = in.inspectAll(ctx, sites, hosts)
		return nil
	})
	if err != nil {
		return err
	}
	isRemote := func(f setup.Finding) bool { return f.Cluster.SSH != "" }
	if !slices.ContainsFunc(found, isRemote) && (len(missed) > 0 || len(found) == 0) {
		return errors.New("no host could be used, so nothing was written")
	}
	text := setup.Draft(found, os.Getenv("SCRATCH"))
	if _, err := federation.Parse("the proposed file", []byte(text)); err != nil {
		return err
	}
	if in.printOnly {
		fmt.Print(text)
	} else if err := in.save(path, text, found); err != nil {
		return err
	}
	if len(missed) > 0 {
		return fmt.Errorf("the file lacks %s; once that is mended, run `jobrace init --force %s`",
			strings.Join(missed, ", "), strings.Join(hosts, " "))
	}
	return nil
}

// ask returns an error if there is no more input.
func (in *interview) ask(question string) (string, error) {
	fmt.Fprint(os.Stderr, question+" ")
	answer, err := in.answers.ReadString('\n')
	if err != nil || !ui.IsTerminal(os.Stdin) {
		fmt.Fprintln(os.Stderr)
	}
	if answer != "" {
		err = nil
	}
	return strings.TrimSpace(answer), err
}

// confirm asks only on a terminal.
func (in *interview) confirm(question string, usual bool) bool {
	choices := map[bool]string{true: " [Y/n]", false: " [y/N]"}[usual]
	for !in.yes && ui.IsTerminal(os.Stdin) {
		switch answer, err := in.ask(question + choices); strings.ToLower(answer) {
		case "y", "yes":
			return true
		case "n", "no":
			return false
		case "":
			return usual && err == nil
		}
	}
	return usual
}

func (in *interview) chooseHosts() ([]string, error) {
	const byName = "name the hosts, as in `jobrace init alpha ada@beta.example.org`"
	offered, question := configuredHosts(), "Your clusters, as you name them to ssh:"
	if len(offered) > 0 {
		question = "Which are your clusters? Numbers or names [all]:"
		fmt.Fprintln(os.Stderr, "Hosts in ~/.ssh/config:")
	}
	for i, host := range offered {
		fmt.Fprintf(os.Stderr, "  %2d  %s\n", i+1, ui.Printable(host))
	}
	var answer string
	if !in.yes {
		var err error
		if answer, err = in.ask(question); err != nil {
			return nil, errors.New("there was no answer; " + byName)
		}
	}
	var hosts []string
	for _, choice := range strings.Fields(strings.ReplaceAll(answer, ",", " ")) {
		if n, err := strconv.Atoi(choice); err == nil && (n < 1 || n > len(offered)) {
			return nil, fmt.Errorf("there is no host number %d in the list", n)
		} else if err == nil {
			choice = offered[n-1]
		}
		hosts = append(hosts, choice)
	}
	if len(hosts) == 0 || answer == "all" {
		hosts = offered
	}
	if len(hosts) == 0 {
		return nil, errors.New("~/.ssh/config has no hosts; " + byName)
	}
	return hosts, nil
}

// inspectAll also returns the hosts that it had to leave out.
func (in *interview) inspectAll(
	ctx context.Context, sites *stage.Stager, hosts []string,
) (all []setup.Finding, missed []string) {
	targets := []string{""}
	tried := map[string]func() error{"": func() error { return nil }}
	for _, host := range hosts {
		if tried[host] == nil {
			targets, tried[host] = append(targets, host), inBackground(func() error { return reach(ctx, host) })
		}
	}
	for _, target := range targets {
		plain := federation.Cluster{Name: setup.NameOf(target), Scheduler: scheduler.PlainMachine, SSH: target}
		var found []setup.Finding
		var err error
		if met := tried[target](); target != "" {
			_, err = logIn(ctx, plain, met)
		}
		if err == nil {
			found, err = setup.Inspect(ctx, sites.Sites, target)
		}
		if err != nil {
			if target == "" {
				target = "this machine"
			}
			fmt.Fprintf(os.Stderr, "%s: left out: %s\n", ui.Printable(target), ui.Printable(err.Error()))
			missed = append(missed, target)
			continue
		}
		if len(found) == 0 && target != "" {
			plain.Disabled = !in.confirm(target+" has no scheduler on a login shell's PATH. "+
				"Run jobs on that machine itself?", false)
			found = []setup.Finding{{Cluster: plain}}
		}
		for _, f := range found {
			var sameAs string
			all, sameAs = setup.Add(all, f)
			if sameAs != "" {
				fmt.Fprintf(os.Stderr, "%s: the same cluster as %s\n", target, sameAs)
			} else {
				fmt.Fprintf(os.Stderr, "%s: %s\n", all[len(all)-1].Cluster.Name, ui.Printable(f.Facts()[0]))
			}
		}
	}
	return all, missed
}

func (in *interview) save(path, text string, found []setup.Finding) error {
	var receivers []string
	for _, f := range found {
		if f.Cluster.SSH != "" && !f.Cluster.Disabled {
			receivers = append(receivers, f.Cluster.Name)
		}
	}
	_, entries, _ := strings.Cut(text, "\nclusters:\n")
	fmt.Printf("\nclusters:\n%s\n", entries)
	if len(receivers) > 0 {
		fmt.Printf("Every folder that you submit a job from will be copied to %s.\n"+
			"Check that their rules, and those for your data, allow that.\n", strings.Join(receivers, ", "))
	}
	if !in.confirm("Write "+path+"?", true) {
		return errors.New("nothing was written")
	}
	kept, err := setup.Save(path, text, in.force)
	if err != nil {
		return err
	}
	if kept != "" {
		fmt.Println("The old file is now", kept)
	}
	fmt.Printf("Wrote %s\n", path)
	for _, f := range found {
		noteLogin(context.Background(), in.machine, f.Cluster)
	}
	if onPath := doctor.CheckPath(); onPath.Level == doctor.Failed {
		fmt.Printf("Before jobs can race: %s; %s\n", onPath.Text, onPath.Remedy)
	}
	fmt.Println("Next: `sbatch --race-wait job.sh` races a job, and `jobrace doctor` checks it all.")
	return nil
}

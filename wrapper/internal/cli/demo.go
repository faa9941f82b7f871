package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"jobrace/shared/job"
	"jobrace/shared/pause"
	"jobrace/wrapper/internal/machine/tree"
	"jobrace/wrapper/internal/race"
)

const demoScript = `#!/bin/bash
#SBATCH --job-name=demo
echo "Job $JOBRACE_ID is running on $JOBRACE_CLUSTER."
sleep 1
sort -n numbers.txt >sorted.txt
`

// demoPatience bounds the whole demo, which takes seconds but for an emulated or overloaded machine.
const demoPatience = 3 * time.Minute

var demoClusters = []string{"alpha", "beta", "gamma"}

func demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "demo",
		Short: "Race a job over three pretend clusters on this machine",
		Long: "Race a job over three one-slot clusters on this machine, two of them busy. It uses the real shim,\n" +
			"agent, backend and gate, in a temporary folder that it removes. It needs no scheduler, network or\n" +
			"configuration.",
		Example: "  jobrace demo",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Taking SIGPIPE too lets the demo clean up after `jobrace demo | head`.
			ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP,
				syscall.SIGPIPE)
			defer stop()
			ctx, cancel := context.WithTimeoutCause(ctx, demoPatience, errors.New("the demo timed out"))
			defer cancel()
			root, err := os.MkdirTemp("", "jobrace-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(root)
			d := &demo{}
			if err := d.setUp(root); err != nil {
				return err
			}
			return errors.Join(d.play(ctx), d.cleanUp())
		},
	}
}

// A demo drives the installed commands as a user would.
type demo struct {
	jobrace, shim string
	project       string
	env           []string
}

func (d *demo) setUp(root string) (err error) {
	if root, err = filepath.EvalSymlinks(root); err != nil {
		return err
	}
	if d.jobrace, err = os.Executable(); err != nil {
		return err
	}
	if d.shim, err = tree.Find(tree.ShimName); err != nil {
		return err
	}
	d.project = filepath.Join(root, demoClusters[0], "project")
	if err := os.MkdirAll(d.project, 0o700); err != nil {
		return err
	}
	config := "home: alpha\nhead_start: 1s\nclusters:\n"
	for _, name := range demoClusters {
		config += fmt.Sprintf("  %s: {scheduler: host, slots: 1, spool: $DEMO/%[1]s/.jobrace, paths: {~: "+
			"$DEMO/%[1]s}}\n", name)
	}
	d.env = []string{
		"PATH=" + os.Getenv("PATH"), "DEMO=" + root, "HOME=" + filepath.Dir(d.project),
		"XDG_STATE_HOME=" + filepath.Join(root, "state"), "JOBRACE_CONFIG=" + filepath.Join(root, "federation.yaml"),
	}
	return errors.Join(
		os.WriteFile(filepath.Join(root, "federation.yaml"), []byte(config), 0o600),
		os.WriteFile(filepath.Join(d.project, "job.sh"), []byte(demoScript), 0o600),
		os.WriteFile(filepath.Join(d.project, "numbers.txt"), []byte("3\n1\n2\n"), 0o600),
	)
}

func (d *demo) play(ctx context.Context) error {
	fmt.Println("Three clusters with one slot each: alpha (home), beta and gamma. Filling alpha and beta.")
	for _, name := range demoClusters[:2] {
		// The filler ends by itself, should the demo be killed.
		filler := fmt.Sprintf("--wrap=sleep %.0f", demoPatience.Seconds())
		if _, err := d.run(ctx, "sbatch", "--race="+name, "--race-wait", "--output=/dev/null", filler); err != nil {
			return err
		}
	}
	reply, err := d.show(ctx, "sbatch", "job.sh")
	if err != nil {
		return err
	}
	id := strings.TrimPrefix(strings.TrimSpace(reply), "Submitted batch job ")
	if _, err := d.await(ctx, id, func(s race.Summary) bool { return s.Winner != "" }); err != nil {
		return err
	}
	if _, err := d.show(ctx, "jobrace", "status", id); err != nil {
		return err
	}
	summary, err := d.await(ctx, id, race.Summary.Ended)
	for _, command := range [][]string{{"jobrace", "status", id}, {"cat", "slurm-" + id + ".out", "sorted.txt"}} {
		if err == nil {
			_, err = d.show(ctx, command...)
		}
	}
	if err == nil && summary.State != string(job.Completed) {
		err = errors.New("the demo's job did not complete")
	}
	if err == nil {
		fmt.Printf("\nThe job ran once, on %s, and its files are back at home.\n", summary.Winner)
	}
	return err
}

func (d *demo) await(ctx context.Context, id string, reached func(race.Summary) bool) (race.Summary, error) {
	for {
		listing, err := d.run(ctx, "jobrace", "status", "--json", id)
		var summaries []race.Summary
		if err == nil {
			err = json.Unmarshal([]byte(listing), &summaries)
		}
		if err != nil {
			return race.Summary{}, err
		}
		if i := slices.IndexFunc(summaries, reached); i >= 0 {
			return summaries[i], nil
		}
		pause.For(ctx, 100*time.Millisecond)
	}
}

func (d *demo) show(ctx context.Context, words ...string) (string, error) {
	output, err := d.run(ctx, words...)
	fmt.Printf("\n$ %s\n%s", strings.Join(words, " "), output)
	return output, err
}

func (d *demo) run(ctx context.Context, words ...string) (string, error) {
	program := map[string]string{"jobrace": d.jobrace, "sbatch": d.shim, "cat": "cat"}[words[0]]
	cmd := exec.CommandContext(ctx, program, words[1:]...)
	var stderr bytes.Buffer
	cmd.Args[0], cmd.Dir, cmd.Env, cmd.Stderr = words[0], d.project, d.env, &stderr
	// A command that is cut off between submitting and recording would leave a job that nothing cancels.
	cmd.SysProcAttr, cmd.Cancel, cmd.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, nil, 5*time.Second
	output, err := cmd.Output()
	if ctx.Err() != nil {
		return "", context.Cause(ctx)
	}
	if err != nil {
		err = fmt.Errorf("%s: %w: %s", strings.Join(words, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return string(output), err
}

func (d *demo) cleanUp() error {
	_, cancelErr := d.run(context.Background(), "jobrace", "cancel", "--all")
	_, stopErr := d.run(context.Background(), "jobrace", "agent", "stop")
	return errors.Join(cancelErr, stopErr)
}

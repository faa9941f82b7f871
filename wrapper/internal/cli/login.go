package cli

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"jobrace/shared/federation"
	"jobrace/shared/pause"
	"jobrace/shared/remote"
	"jobrace/shared/remote/sshlink"
	"jobrace/wrapper/internal/machine"
	"jobrace/wrapper/internal/ui"
)

// holdLoginCommand is the hidden command that relays over one login.
const holdLoginCommand = "hold-login"

func loginCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "login [CLUSTER...]",
		Short: "Log in to the clusters that want a password or a second factor",
		Long: "Log in to each cluster that needs it, one at a time, with ssh's own prompts. The connections stay\n" +
			"open in the background, so jobs then race with no more prompts, and waiting races take those\n" +
			"clusters in. A cluster that lets you in by key, or through a ControlMaster of your own, is left as\n" +
			"it is.",
		Example: "  jobrace login\n  jobrace login beta",
		RunE: func(cmd *cobra.Command, names []string) error {
			return loginAll(cmd.Context(), names)
		},
	}
}

func logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "logout [CLUSTER...]",
		Short: "Close the connections that login opened",
		Long: "Close the connections that `jobrace login` opened. A ControlMaster of your own stays. Jobs go on\n" +
			"running, and their results wait for your next login.",
		Example: "  jobrace logout\n  jobrace logout beta",
		RunE: func(cmd *cobra.Command, names []string) error {
			s, clusters, err := loadClusters(names)
			if err == nil && len(names) == 0 {
				clusters = s.Clusters
			}
			for _, cluster := range clusters {
				if sshlink.Logout(cmd.Context(), cluster.SSH) {
					fmt.Printf("%s: logged out\n", cluster.Name)
				} else if len(names) > 0 {
					fmt.Printf("%s: jobrace has no login there\n", cluster.Name)
				}
			}
			return err
		},
	}
}

func relayCommand() *cobra.Command {
	return &cobra.Command{
		Use: holdLoginCommand + " TARGET", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return sshlink.ServeLogin(cmd.Context(), args[0]) },
	}
}

func loginAll(ctx context.Context, names []string) error {
	s, clusters, err := loadClusters(names)
	if err != nil {
		return err
	}
	// All are tried at once, so that only the prompts take turns.
	tried := map[string]func() error{}
	for _, cluster := range clusters {
		if tried[cluster.SSH] == nil && cluster.SSH != "" {
			tried[cluster.SSH] = inBackground(func() error { return reach(ctx, cluster.SSH) })
		}
	}
	var failed, gained bool
	for i, cluster := range clusters {
		if cluster.SSH == "" {
			fmt.Printf("%s: this machine\n", cluster.Name)
			continue
		}
		if slices.ContainsFunc(clusters[:i], func(c federation.Cluster) bool { return c.SSH == cluster.SSH }) {
			tried[cluster.SSH] = func() error { return reach(ctx, cluster.SSH) }
		}
		gained = gained || s.Store.NeedsLogin(cluster.Name)
		prompted, err := logIn(ctx, cluster, tried[cluster.SSH]())
		if err != nil {
			failed = true
			fmt.Fprintf(os.Stderr, "jobrace: error: %s: %s\n", cluster.Name, ui.Printable(err.Error()))
			continue
		}
		gained = gained || prompted
		if mark := noteLogin(ctx, s.Machine, cluster); mark != "" {
			fmt.Printf("%s: logged in\n", cluster.Name)
		} else {
			fmt.Printf("%s: ready, with no prompt\n", cluster.Name)
		}
	}
	// A new agent tries every cluster at once, and runs on this node, which has the connections.
	if holder, alive := s.Store.Agent(); alive && (gained || !holder.IsHere()) {
		err = s.Store.StopAgent()
	}
	if err == nil && s.Store.IsKept() {
		err = s.Store.Notify()
	} else if err == nil {
		err = s.Store.NotifyIfActive()
	}
	if err == nil && failed {
		return exitStatus(1)
	}
	return err
}

// inBackground starts work, and returns a function that waits for it and may be called once.
func inBackground(work func() error) func() error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	return func() error { return <-done }
}

// reach runs one command there, without a prompt.
func reach(ctx context.Context, target string) error {
	if sshlink.LoginMark(ctx, target) != "" {
		if err := holdLogin(ctx, target); err != nil {
			return err
		}
	}
	pool := remote.NewPlainPool(sshlink.New(target))
	defer pool.Close()
	_, err := remote.Text(ctx, pool, ":")
	return err
}

// logIn prompts if that may mend what reach has met.
func logIn(ctx context.Context, cluster federation.Cluster, met error) (prompted bool, err error) {
	// A login from before a sleep or a change of network lingers, and answers nothing.
	if met != nil && sshlink.Logout(ctx, cluster.SSH) {
		met = reach(ctx, cluster.SSH)
	}
	if met == nil || !sshlink.LoginHelps(met) {
		return false, met
	}
	fmt.Fprintf(os.Stderr, "Logging in to %s.\n", cluster.Name)
	if err := sshlink.Login(ctx, cluster.SSH); err != nil {
		return true, err
	}
	return true, reach(ctx, cluster.SSH)
}

// holdLogin starts the login's relay, unless it is running.
func holdLogin(ctx context.Context, target string) error {
	if sshlink.IsServed(target) {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	holder := exec.Command(self, holdLoginCommand, "--", target)
	holder.Dir, holder.SysProcAttr = "/", &syscall.SysProcAttr{Setsid: true}
	if err := holder.Start(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	go func() { _ = holder.Wait(); cancel() }()
	// If it does not come up, commands go straight through the master.
	for !sshlink.IsServed(target) && pause.For(ctx, 10*time.Millisecond) {
		continue
	}
	return nil
}

// noteLogin tells the shims that the cluster can be reached. It returns the mark of jobrace's own login, if any.
func noteLogin(ctx context.Context, m machine.Machine, cluster federation.Cluster) string {
	mark := sshlink.LoginMark(ctx, cluster.SSH)
	if mark == "" {
		m.Store.NoteAccess(cluster.Name)
		return ""
	}
	_ = m.Store.NoteLogin(cluster.Name, mark)
	if m.Sbatch.Path != "" {
		// An agent that stays on this login node serves the shims on the others, which lack the connection.
		_ = m.Store.KeepWhile(mark)
	}
	return mark
}

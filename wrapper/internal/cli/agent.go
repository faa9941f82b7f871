package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"jobrace/wrapper/internal/agent"
	"jobrace/wrapper/internal/store"
)

// notRunning is the status that init scripts give a stopped service.
const notRunning = exitStatus(3)

func agentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "agent",
		Short:   "Start, stop or ask about the background process",
		Long:    "The agent starts on demand and exits when it is idle, so these commands are rarely needed.",
		Example: "  jobrace agent status\n  jobrace agent stop",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	verb := func(use, short string, run func(store.Store) error) *cobra.Command {
		runE := withStore(func(st store.Store, _ []string) error { return run(st) })
		return &cobra.Command{Use: use, Short: short, Args: cobra.NoArgs, RunE: runE}
	}
	cmd.AddCommand(
		verb("start", "Start the agent, unless one is running", startAgent),
		verb("stop", "Stop the agent; the next command that finds work starts another", store.Store.StopAgent),
		verb("status", "Say whether the agent is running; the exit status is 3 if not", describeAgent),
		verb("keep", "Stay in the foreground, and start an agent whenever races lack one", keepAgent),
		&cobra.Command{Use: "run STORE", Hidden: true, Args: cobra.ExactArgs(1), RunE: runAgent},
	)
	return cmd
}

func runAgent(cmd *cobra.Command, args []string) error {
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return agent.Run(ctx, store.Store{Dir: args[0]}, slog.New(slog.NewTextHandler(os.Stderr, nil)))
}

func startAgent(st store.Store) error {
	if _, alive := st.Agent(); !alive && store.InsideJob() {
		return errors.New("no agent starts inside a job, whose end would kill it")
	}
	if err := st.StartAndWait(); err != nil {
		return err
	}
	return describeAgent(st)
}

// keepAgent is for a service manager. It runs until it is ended by a signal.
func keepAgent(st store.Store) error {
	const lookEvery = 5 * time.Second
	for ; ; time.Sleep(lookEvery) {
		if err := st.NotifyIfActive(); err != nil {
			return err
		}
	}
}

func describeAgent(st store.Store) error {
	active, err := st.Active()
	if err != nil {
		return err
	}
	holder, alive := st.Agent()
	if !alive {
		fmt.Printf("not running; active races: %d\nlog: %s\n", len(active), st.Log())
		return notRunning
	}
	fmt.Printf("running on %s, pid %d; active races: %d\nlog: %s\n",
		holder.Host, holder.PID, len(active), st.Log())
	return nil
}

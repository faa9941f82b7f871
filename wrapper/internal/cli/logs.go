package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"jobrace/shared/job"
	"jobrace/shared/sbatch"
	"jobrace/wrapper/internal/agent/outputfile"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/store"
)

const (
	followEvery = 200 * time.Millisecond
	// reviveEvery is how often a follower makes sure that an agent runs.
	reviveEvery = 10 * time.Second
)

func logsCommand() *cobra.Command {
	var follow bool
	cmd := &cobra.Command{
		Use:     "logs [-f] ID",
		Short:   "Print a job's output, wherever it runs",
		Long:    "Print what has come home of a job's output. Its error output, if separate, goes to standard error.",
		Example: "  jobrace logs 1042\n  jobrace logs -f 1042",
		Args:    cobra.ExactArgs(1),
		RunE: resuming(func(st store.Store, ids []string) error {
			id, task := job.SplitTasks(ids[0])
			races, err := findRaces(st, []string{id})
			if err != nil {
				return err
			}
			if len(races) > 1 {
				return fmt.Errorf("cluster %s has %d jobs; name one of them, as in %s", id, len(races), races[0].ID())
			}
			return printLogs(st, races[0], task, follow)
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the job has ended and its output is home")
	return cmd
}

func printLogs(st store.Store, r store.Race, task job.Indices, follow bool) error {
	record, err := r.Record()
	if err == nil {
		record.Job = withHomesNames(st, record)
	}
	switch array := record.Job.Array; {
	case errors.Is(err, os.ErrNotExist) && r.IsTask() || array != nil && record.Job.Dialect == job.HTCondor:
		return errors.New("the output of a job in a large cluster is kept track of only while it is on a peer; " +
			"read the file that its description names")
	case err != nil:
		return err
	case array != nil && task.Len() == 1 && task.Without(array.Indices).IsZero():
		index, _ := task.Bounds()
		record.Job = sbatch.Task(record.Job, index)
	case array != nil:
		first, _ := array.Indices.Bounds()
		return fmt.Errorf("job %s is an array; name one of its tasks, as in %[1]s_%d", record.Job.ID, first)
	case !task.IsZero():
		return fmt.Errorf("job %s is not an array", record.Job.ID)
	}
	id := record.Job.ID
	tails := []*tail{{pattern: record.Job.Stdout, to: os.Stdout}, {pattern: record.Job.Stderr, to: os.Stderr}}
	for revived := time.Now(); ; time.Sleep(followEvery) {
		// The state is read first, so that the files are whole if it says that the job has ended.
		settled := !r.IsActive()
		summary, err := r.Summary()
		if err != nil {
			return err
		}
		if array := r.Array(); array != nil && task.Without(array.Over).IsZero() {
			settled = true
		}
		// Until the job begins, a file of that name is an earlier job's.
		for _, t := range tails {
			if summary.Winner != "" || settled {
				err = errors.Join(err, t.printMore(id))
			}
		}
		switch over := settled || summary.Ended(); {
		case err != nil:
			return err
		case follow && !over:
		case tails[0].found || tails[1].found:
			return nil
		case summary.Winner == "" && !over:
			return fmt.Errorf("job %s has not begun; `jobrace logs -f %[1]s` waits for it", id)
		default:
			return fmt.Errorf("job %s has no output in %s", id, record.Job.Stdout.Expand(id, "NODE"))
		}
		if time.Since(revived) > reviveEvery {
			_, revived = st.NotifyIfActive(), time.Now()
		}
	}
}

// withHomesNames asks home for the files of a job that no peer was entered for, since a site may have renamed them.
func withHomesNames(st store.Store, record store.Record) job.Job {
	j := record.Job
	if _, found := outputfile.Newest(j.Stdout, j.ID); found != nil || record.ReadBack || j.Dialect != job.Slurm {
		return j
	}
	// With no answer, the names that were asked for are the best there are.
	_ = stage.With(st, func(ctx context.Context, sites *stage.Stager) error {
		read, err := sites.ReadBack(ctx, record, j)
		if err == nil {
			j = read
		}
		return err
	})
	return j
}

// A tail prints one output file as it grows.
type tail struct {
	pattern job.Pattern
	to      io.Writer
	found   bool
	offset  int64
}

func (t *tail) printMore(id string) error {
	name, info := outputfile.Newest(t.pattern, id)
	if info == nil || !info.Mode().IsRegular() {
		return nil
	}
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	// A requeued job begins its file afresh.
	t.found = true
	if info.Size() < t.offset {
		t.offset = 0
	}
	n, err := io.Copy(t.to, io.NewSectionReader(file, t.offset, info.Size()-t.offset))
	t.offset += n
	return err
}

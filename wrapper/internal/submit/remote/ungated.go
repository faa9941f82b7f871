package remote

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"jobrace/shared/backend"
	"jobrace/shared/job"
	"jobrace/shared/remote"
	"jobrace/shared/sbatch"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/race"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/submit"
	"jobrace/wrapper/internal/submit/slurm"
	"jobrace/wrapper/internal/ui"
)

// This file is for the jobs that a gate would change. Home gets the working folder, and its own sbatch then gets the
// call as it was typed.

// IsUngated reports whether jobrace cannot tell all that the job asks for, or the job asks Slurm for its script's path.
func IsUngated(f *slurm.Frontend) bool {
	asksForPath := bytes.Contains(f.Prepared.Job.Script, []byte("Command=")) ||
		strings.Contains(f.StaysHome.Text, "its own path")
	return f.StaysHome.Code == submit.NotUnderstood || f.StaysHome.Code == submit.TiedToHome && asksForPath
}

// untilQueued runs sbatch, and ends it if --wait keeps it. Its first line is home's time.
const untilQueued = `date +%%s
exec 4>&2 2>/dev/null
{ echo "$BASHPID"; exec sbatch %s; } 2>&4 | {
  read -r sbatch
  while IFS= read -r line; do
    printf '%%s\n' "$line"
    if %t && [[ $line =~ ^(Submitted\ batch\ job\ [0-9]|[0-9]+(\;|$)) ]]; then kill "$sbatch"; exit 1; fi
  done
}
exit $((PIPESTATUS[1] ? 0 : PIPESTATUS[0]))`

func (g *gated) queueUngated(ctx context.Context) (string, error) {
	j := g.Prepared.Job
	if !utf8.ValidString(j.Dir + j.SubmitDir) {
		return "", errors.New("the name of the working folder is not UTF-8")
	}
	scripts := g.scriptFiles()
	j.Inputs = slices.Concat(j.Inputs, scripts)
	entry, err := g.sites.Entry(ctx, g.Prepared.Record, j, race.AtHome)
	if err != nil {
		return "", errors.Unwrap(err) // The caller names home.
	}
	plan, err := entry.Plan(ctx)
	if err == nil {
		err = plan.CheckUngated(ctx)
	}
	if err != nil {
		return "", err
	}
	place, err := plan.Send(ctx)
	if err != nil {
		return "", err
	}
	there, err := entry.Submission(place, place.AttemptFolder("none"))
	if err != nil {
		return "", err
	}
	command := remote.Command{Script: g.ungatedScript(place, there.Job), Patience: submitPatience}
	if input, isRead := g.Input(); isRead || scripts == nil && !g.Line.Has("wrap") && !ui.IsTerminal(os.Stdin) {
		command.Stdin = input
	}
	ctx = context.WithoutCancel(ctx)
	result, err := entry.Run(ctx, command)
	clock, reply, _ := strings.Cut(string(result.Stdout), "\n")
	id := sbatch.FindID(reply)
	switch {
	case err != nil:
		return "", fmt.Errorf("%w; %w", err, errMayBeQueued)
	case result.Status != 0 && strings.Contains(string(result.Stderr), "MaxSubmit"):
		return "", backend.Later(errors.New(result.Complaint()))
	case result.Status != 0:
		return "", errors.New(result.Complaint())
	case id == "":
		return "", fmt.Errorf("sbatch printed no job id; %w", errMayBeQueued)
	}
	_, _ = os.Stderr.Write(result.Stderr)
	seconds, _ := strconv.ParseInt(clock, 10, 64)
	g.Prepared.Job.ID = id
	// Slurm writes the job's streams under their own names.
	place = plan.WithOutputs(place, j.Stdout.Expand(id, ""), j.Stderr.Expand(id, ""))
	g.Prepared.Record = g.Prepared.Ungated(place, time.Unix(seconds, 0))
	return id, nil
}

// scriptFiles returns the operands that may be the script. After an unknown option that need not be the first.
func (g *gated) scriptFiles() (names []string) {
	for _, operand := range g.Line.Operands {
		name := operand
		if !strings.HasPrefix(name, "/") {
			name = g.Prepared.Job.SubmitDir + "/" + name
		}
		if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && operand != "/dev/stdin" {
			return []string{path.Clean(name)}
		}
	}
	return nil
}

func (g *gated) ungatedScript(place placement.Placement, there job.Job) string {
	script := fmt.Sprintf("umask %03o; mkdir -p -- %[2]s && cd -- %[2]s || exit\n",
		there.Umask, shell.Quote(there.SubmitDir))
	variables := slices.Clone(there.Env)
	for _, pair := range os.Environ() {
		if sbatch.ReadsVariable(pair) {
			rewritten, _ := place.Rewrite(pair)
			variables = append(variables, rewritten)
		}
	}
	for _, pair := range append(variables, strings.TrimSpace(stepAside)) {
		if name, _, _ := strings.Cut(pair, "="); shell.IsName(name) {
			script += shell.Join("export", pair) + " 2>/dev/null\n"
		}
	}
	var words []string
	if g.Request.Has("chdir") {
		words = []string{"--chdir=" + there.Dir}
	}
	for _, word := range g.LoudWords() {
		rewritten, _ := place.Rewrite(word)
		words = append(words, rewritten)
	}
	return script + fmt.Sprintf(untilQueued, shell.Join(words...), g.Request.Has("wait"))
}

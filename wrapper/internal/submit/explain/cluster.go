package explain

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"jobrace/shared/backend"
	"jobrace/shared/federation"
	"jobrace/wrapper/internal/stage"
	"jobrace/wrapper/internal/ui"
)

// describe says what one cluster would get, or all that keeps it out, in words that follow its name.
func describe(ctx context.Context, entry stage.Entry, err error) string {
	var plan stage.Plan
	if err == nil {
		plan, err = entry.Plan(ctx)
	}
	if err != nil {
		return " stays out: " + ui.Printable(err.Error()) + "\n"
	}
	command, err := plan.Check(ctx)
	obstacles := stage.Obstacles{}.With(err)
	if command != "" {
		obstacles = obstacles.With(plan.Try(ctx))
	}
	var previews []stage.Preview
	var shipments []stage.Shipment
	_, wasAnswered := errors.AsType[stage.Obstacles](err)
	if err == nil || wasAnswered || errors.Is(err, backend.ErrRefused) {
		previews, err = plan.Preview(ctx)
		obstacles = obstacles.With(err)
		shipments, err = plan.Shipments(ctx)
		obstacles = obstacles.With(err)
	}
	var out strings.Builder
	for i, obstacle := range obstacles {
		fmt.Fprintln(&out, []string{" stays out:", "  also:"}[min(i, 1)], ui.Printable(obstacle.Error()))
	}
	if len(obstacles) > 0 {
		listFootprint(&out, plan)
		return out.String()
	}
	fmt.Fprintf(&out, " would get:\n  %s\n", command)
	if entry.Prepares() {
		fmt.Fprintln(&out, "  if its `prepare` passes, and it then has the job's software; explain tries neither")
	}
	travelling, withheld := entry.Variables()
	ui.ListNames(&out, "  variables:", travelling)
	ui.ListNames(&out, "  variables that look like secrets, and go only if `allow` or --export names them:", withheld)
	listFootprint(&out, plan)
	for _, folder := range plan.Place.Folders {
		if folder.Shared {
			fmt.Fprintf(&out, "  %s: shared with home, so nothing is copied\n", folder.There)
		}
	}
	for _, s := range shipments {
		fmt.Fprintf(&out, "  %s: %d to copy from the %s %s (%s)\n",
			s.There, s.Files, s.Kind, ui.Printable(s.Home), federation.FormatSize(s.Bytes))
	}
	for i, preview := range previews {
		if i == 0 || len(preview.Copy)+len(preview.Delete)+len(preview.Private) > 0 {
			listCopies(&out, preview)
		}
	}
	return out.String()
}

func listFootprint(out io.Writer, plan stage.Plan) {
	if plan.Place.Tree == nil {
		return
	}
	var lines []string
	for _, entry := range plan.Footprint.Outline() {
		lines = append(lines, ui.Printable(entry.Path)+" "+string(entry.Treatment))
	}
	const mostShown = 50
	if more := len(lines) - mostShown; more > 0 {
		lines = append(lines[:mostShown], fmt.Sprint("and ", more, " more"))
	}
	fmt.Fprintf(out, "  footprint:\n    %s\n", strings.Join(lines, "\n    "))
}

func listCopies(out io.Writer, p stage.Preview) {
	from, names := p.Home, ui.Shortened(p.Copy)
	if p.Repository != "" {
		from, names = "the abridged repository of "+p.Repository, nil
	}
	fmt.Fprintf(out, "  %s: %d to copy from %s (%s), %d to delete\n",
		p.There, len(p.Copy), from, federation.FormatSize(p.Bytes), len(p.Delete))
	for _, name := range names {
		fmt.Fprintf(out, "    %s\n", ui.Printable(name))
	}
	heading := "    changed there, and used as they are:"
	if p.Scope != nil {
		heading = "    changed there, and would make way:"
	}
	ui.ListNames(out, heading, append(p.Theirs, p.Differing...))
	ui.ListNames(out, "    not copied, since they look like credentials:", p.Private)
}

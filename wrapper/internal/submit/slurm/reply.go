package slurm

import (
	"bytes"
	"io"
	"os"
	"slices"

	"jobrace/shared/sbatch"
)

// A replyReader passes the real command's output on, and picks the job's id out of it.
type replyReader struct {
	// hideID keeps back the line with the id, which the user did not ask to see.
	hideID bool
	// parsable says that the id comes as a bare number. Otherwise a bare number is part of a site's notice.
	parsable bool
	// found is closed once id is the first that the command has printed.
	found chan struct{}
	id    string
	seen  bytes.Buffer
	lines lineSplitter
}

func (r *replyReader) Write(p []byte) (int, error) {
	r.seen.Write(p)
	if !r.hideID {
		_, _ = os.Stdout.Write(p)
	}
	r.lines.add(p, r.line)
	return len(p), nil
}

func (r *replyReader) flush() { r.lines.flush(r.line) }

func (r *replyReader) line(line []byte) {
	id, announced := sbatch.ReplyID(string(line))
	if !announced && !r.parsable {
		id = ""
	}
	if id == "" && r.hideID {
		_, _ = os.Stdout.Write(line)
	}
	if r.id == "" && id != "" {
		r.id = id
		close(r.found)
	}
}

// An errorFilter passes the real command's error output on.
type errorFilter struct {
	// quiet drops the notices that --quiet would have kept sbatch from printing.
	quiet bool
	// keepsRefusal keeps all in refusal, until flush, from the first line that speaks of a submit limit.
	keepsRefusal bool
	refusal      []byte
	lines        lineSplitter
}

// orDirect gives the real command the terminal if there is nothing to filter.
func (f *errorFilter) orDirect() io.Writer {
	if f.quiet || f.keepsRefusal {
		return f
	}
	return os.Stderr
}

func (f *errorFilter) Write(p []byte) (int, error) {
	f.lines.add(p, f.line)
	return len(p), nil
}

func (f *errorFilter) flush() {
	f.lines.flush(f.line)
	_, _ = os.Stderr.Write(f.refusal)
}

// complaints are how the messages begin that --quiet lets through: Slurm's, and then getopt's.
var complaints = []string{"error:", "fatal:", "unrecognized option", "invalid option", "option '", "option requires"}

func (f *errorFilter) line(line []byte) {
	message, fromSbatch := bytes.CutPrefix(line, []byte("sbatch: "))
	starts := func(word string) bool { return bytes.HasPrefix(message, []byte(word)) }
	isLimit := bytes.Contains(line, []byte("MaxSubmit")) || bytes.Contains(line, []byte("GrpSubmit"))
	switch {
	case f.quiet && fromSbatch && !slices.ContainsFunc(complaints, starts):
	case f.refusal != nil || f.keepsRefusal && isLimit:
		f.refusal = append(f.refusal, line...)
	default:
		_, _ = os.Stderr.Write(line)
	}
}

type lineSplitter struct{ partial []byte }

func (s *lineSplitter) add(p []byte, each func([]byte)) {
	s.partial = append(s.partial, p...)
	for end := bytes.IndexByte(s.partial, '\n'); end >= 0; end = bytes.IndexByte(s.partial, '\n') {
		each(s.partial[:end+1])
		s.partial = s.partial[end+1:]
	}
}

func (s *lineSplitter) flush(each func([]byte)) {
	if len(s.partial) > 0 {
		each(s.partial)
	}
}

package shim

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"slices"

	"jobrace/shared/sbatch"
)

// A replyReader passes the real command's output on, and picks the job's id out of it.
type replyReader struct {
	to *os.File
	// hideID keeps back the line with the id, which the user did not ask to see.
	hideID bool
	// parsable says that the id comes as a bare number. Otherwise a bare number is part of a site's notice.
	parsable bool
	// id is the first that the command has printed.
	id    string
	seen  bytes.Buffer
	lines lineSplitter
}

func (r *replyReader) Write(p []byte) (int, error) {
	r.seen.Write(p)
	if !r.hideID {
		_, _ = r.to.Write(p)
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
		_, _ = r.to.Write(line)
	}
	r.id = cmp.Or(r.id, id)
}

// A noticeFilter drops the notices that --quiet would have kept sbatch from printing.
type noticeFilter struct {
	to    io.Writer
	lines lineSplitter
}

func (f *noticeFilter) Write(p []byte) (int, error) {
	f.lines.add(p, f.line)
	return len(p), nil
}

func (f *noticeFilter) flush() { f.lines.flush(f.line) }

// complaints are how the messages begin that --quiet lets through: Slurm's, and then getopt's.
var complaints = []string{"error:", "fatal:", "unrecognized option", "invalid option", "option '", "option requires"}

func (f *noticeFilter) line(line []byte) {
	message, fromSbatch := bytes.CutPrefix(line, []byte("sbatch: "))
	starts := func(word string) bool { return bytes.HasPrefix(message, []byte(word)) }
	if !fromSbatch || slices.ContainsFunc(complaints, starts) {
		_, _ = f.to.Write(line)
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

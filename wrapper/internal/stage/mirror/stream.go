package mirror

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sync/semaphore"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/stage/placement"
)

const (
	streamPiece = 2 << 20
	// overlap is how much is read again, to notice that a requeued job has begun its file afresh.
	overlap = 4 << 10
)

// A Stream is a job's output file, which grows at home, in place, as it does on the peer.
type Stream struct {
	Output
	set    *Set
	runner remote.Runner
	// offsetFile is the file that says how much of an appended stream is home.
	offsetFile string

	busy *semaphore.Weighted
	// left is the size that home's file was left with, or -1 before the first write.
	left int64
}

// An Output is how a job's scheduler would write one of its files at home.
type Output struct {
	placement.Prefix
	Append bool
	Umask  uint32
	// Label is the job's Run.Label, and Attempt tells its runs apart.
	Label, Attempt string
	// Locate, which may be nil, returns the present name of home's file, or nothing if its folder has been deleted.
	Locate func() string
}

// Stream returns the one Stream for an output. Like the scheduler, it replaces home's file or appends to it.
func (s *Set) Stream(runner remote.Runner, output Output) *Stream {
	key := fmt.Sprintf("%x", sha256.Sum256([]byte(output.Attempt+"\x00"+output.Home)))[:32]
	stored, _ := s.streams.LoadOrStore(key, &Stream{
		Output: output, set: s, runner: runner,
		offsetFile: filepath.Join(s.Streams, key), busy: semaphore.NewWeighted(1), left: -1,
	})
	return stored.(*Stream)
}

// Advance brings home one piece, and reports whether there is more. It leaves alone a file that something
// else has written to since, such as another job with the same output name.
func (s *Stream) Advance(ctx context.Context) (more bool, err error) {
	if err := acquire(ctx, s.busy); err != nil {
		return false, err
	}
	defer s.busy.Release(1)
	if !s.hasPlace() {
		return false, nil
	}
	if ours := localStamp(physical(s.Home)); !s.appends() && s.left >= 0 && ours.Size != s.left {
		return false, nil
	}
	more, err = s.step(ctx)
	return more, fullAtHome(err, filepath.Dir(s.Home))
}

// unfinished names the mark of a file at home that holds only the start of a job's output. It tells an exchange that
// the file has not changed on both sides, even if that job's race cannot be read, or began after it was read.
func (s *Set) unfinished(name string) string {
	return filepath.Join(s.Streams, fmt.Sprintf("%x.unfinished", sha256.Sum224([]byte(name))))
}

// Finish brings home the rest of a stream whose job has ended, and which exists on the peer. It is safe to repeat.
func (s *Stream) Finish(ctx context.Context) error {
	if err := acquire(ctx, s.busy); err != nil {
		return err
	}
	defer s.busy.Release(1)
	if !s.hasPlace() {
		return nil
	}
	// Bytes that came earlier may have been rewritten since.
	doubtful := !s.appends() && localStamp(physical(s.Home)).Size > 0
	err := s.drain(ctx)
	if err == nil && doubtful {
		err = s.verify(ctx)
	}
	if err == nil {
		atomicfile.Sync(physicalFile(s.Home))
		s.set.streams.Delete(filepath.Base(s.offsetFile))
		os.Remove(s.set.unfinished(s.Home))
	}
	return fullAtHome(err, filepath.Dir(s.Home))
}

// hasPlace follows a folder that has been renamed, and reports false if it has been deleted.
func (s *Stream) hasPlace() bool {
	if s.Locate == nil {
		return true
	}
	name := s.Locate()
	s.Home = cmp.Or(name, s.Home)
	return name != ""
}

// EndWith appends a text to a job's output file, unless that ends so already, or is no plain file.
func EndWith(name, text string) error {
	size := localStamp(physicalFile(name)).Size
	if physicalFile(name) == "" || string(readAt(name, max(size-int64(len(text)), 0), int64(len(text)))) == text {
		return nil
	}
	if size > 0 && string(readAt(name, size-1, 1)) != "\n" {
		text = "\n" + text
	}
	_, err := appendTo(name, []byte(text))
	return err
}

// physicalFile names the file behind a link, or nothing for a pipe or a device, which cannot be flushed.
func physicalFile(name string) string {
	name = physical(name)
	if localStamp(name).Kind != kindFile {
		return ""
	}
	return name
}

func (s *Stream) appends() bool {
	return s.Append || localStamp(physical(s.Home)).Kind == kindOther
}

func (s *Stream) drain(ctx context.Context) (err error) {
	for more := true; more && err == nil; {
		more, err = s.step(ctx)
	}
	return err
}

func (s *Stream) verify(ctx context.Context) error {
	theirs, err := remote.Output(ctx, s.runner, remote.Command{
		Script: "sha256sum <" + shell.Quote(s.There), Patience: slowCommand,
	})
	if err != nil {
		return err
	}
	if ours, err := localDigest(s.Home); err != nil || strings.HasPrefix(string(theirs), ours) {
		return err
	}
	if err := s.restart(); err != nil {
		return err
	}
	return s.drain(ctx)
}

// restart empties home's file in place, so that tail -f goes on.
func (s *Stream) restart() error {
	if err := s.set.KeepCopy(physical(s.Home), s.Label); err != nil {
		return err
	}
	s.left = 0
	return os.Truncate(s.Home, 0)
}

func (s *Stream) step(ctx context.Context) (more bool, err error) {
	if err := os.MkdirAll(filepath.Dir(s.Home), 0o777); err != nil {
		return false, err
	}
	if mark := s.set.unfinished(s.Home); !localStamp(mark).exists() && os.MkdirAll(s.set.Streams, 0o700) == nil {
		_ = os.WriteFile(mark, nil, 0o600)
	}
	// The agent's own umask is that of whichever command started it.
	mode := os.FileMode(0o666 &^ s.Umask)
	if file, err := os.OpenFile(s.Home, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err == nil {
		_ = file.Chmod(mode)
		file.Close()
	}
	if s.appends() {
		return s.appendPiece(ctx)
	}
	size := localStamp(physical(s.Home)).Size
	from := max(size-overlap, 0)
	var piece bytes.Buffer
	if err := readPiece(ctx, s.runner, s.There, from, streamPiece, &piece); err != nil {
		return false, err
	}
	fresh, continues := bytes.CutPrefix(piece.Bytes(), readAt(s.Home, from, size-from))
	if !continues {
		return true, s.restart()
	}
	written, err := appendTo(s.Home, fresh)
	s.left = size + int64(written)
	return piece.Len() == streamPiece, err
}

// An appendNote is stored before each piece is appended, and so tells after a crash how much of it arrived.
// It is a stored format.
type appendNote struct {
	// From is the piece's offset on the peer, and At the size of home's file before it.
	From int64 `json:"from"`
	At   int64 `json:"at"`
	Size int64 `json:"size"`
}

// parseNote takes a damaged note for none. The output is then appended again from its start, and nothing is lost.
func parseNote(data []byte) (n appendNote) {
	if json.Unmarshal(data, &n) != nil || min(n.From, n.At, n.Size) < 0 || n.Size > streamPiece {
		return appendNote{}
	}
	return n
}

func (s *Stream) appendPiece(ctx context.Context) (more bool, err error) {
	data, _ := os.ReadFile(s.offsetFile)
	last := parseNote(data)
	var piece bytes.Buffer
	if err := readPiece(ctx, s.runner, s.There, last.From, last.Size+streamPiece, &piece); err != nil {
		return false, err
	}
	var arrived int64
	if landed := readAt(physicalFile(s.Home), last.At, last.Size); bytes.HasPrefix(piece.Bytes(), landed) {
		arrived = int64(len(landed))
	}
	fresh := piece.Bytes()[arrived:]
	fresh = fresh[:min(len(fresh), streamPiece)]
	next := appendNote{From: last.From + arrived, At: localStamp(physical(s.Home)).Size, Size: int64(len(fresh))}
	if next.Size > 0 {
		if err := s.note(next); err != nil {
			return false, err
		}
	}
	written, err := appendTo(s.Home, fresh)
	if done := (appendNote{From: next.From + int64(written)}); done != last {
		err = errors.Join(err, s.note(done))
	}
	return len(fresh) == streamPiece, err
}

func (s *Stream) note(n appendNote) error {
	data, err := json.Marshal(n)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(s.offsetFile), 0o700)
	}
	if err != nil {
		return err
	}
	return atomicfile.Write(s.offsetFile, data)
}

// readAt returns what there is of a range of a file.
func readAt(name string, offset, size int64) []byte {
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	data := make([]byte, size)
	n, _ := file.ReadAt(data, offset)
	return data[:n]
}

func appendTo(name string, data []byte) (int, error) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o666)
	if err != nil {
		return 0, err
	}
	written, err := file.Write(data)
	return written, errors.Join(err, file.Close())
}

package mirror

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
	"jobrace/wrapper/internal/placement"
)

// Deliver brings home an output stream that was written outside the mirrored folders, and removes the
// peer's copy so that a repeat does nothing. Like the scheduler, it replaces the file or appends to it.
func (s *Set) Deliver(ctx context.Context, runner remote.Runner, stream placement.Prefix, appended bool, label string) error {
	there := shell.Quote(stream.There)
	present, err := runner.Run(ctx, remote.Command{Script: "[ -e " + there + " ]"})
	if err != nil || present.Status != 0 {
		return err
	}
	target := physical(stream.Home)
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	temp, err := os.OpenFile(filepath.Join(filepath.Dir(target), tempPrefix+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	defer os.Remove(temp.Name())
	defer temp.Close()
	if _, err := remote.Output(ctx, runner, remote.Command{Script: "cat -- " + there, Stdout: temp, Patience: 2 * time.Minute}); err != nil {
		return err
	}
	if kind := localStamp(target).Kind; appended || kind != kindFile && kind != "" {
		err = appendTo(target, temp)
	} else if err = errors.Join(temp.Sync(), s.Keep(target, label)); err == nil {
		err = os.Rename(temp.Name(), target)
	}
	if err != nil {
		return err
	}
	_, err = remote.Output(ctx, runner, remote.Command{Script: "rm -f -- " + there})
	return err
}

func appendTo(name string, content io.ReadSeeker) error {
	if _, err := content.Seek(0, io.SeekStart); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	// A device or a pipe cannot be flushed.
	_ = file.Sync()
	return errors.Join(err, file.Close())
}

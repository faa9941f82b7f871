// Package smallfile reads files that a user names, without waiting on a pipe or filling memory from a device.
package smallfile

import (
	"fmt"
	"io"
	"os"
	"syscall"
)

// A TooLargeError says that a file holds more than Limit bytes.
type TooLargeError struct{ Limit int64 }

func (e TooLargeError) Error() string {
	return fmt.Sprintf("the file is larger than %d bytes", e.Limit)
}

// Read returns the content of a regular file of at most limit bytes. It opens no other kind of file,
// so what waits in a pipe is left for its proper reader.
func Read(name string, limit int64) ([]byte, error) {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not an ordinary file", name)
	case info.Size() > limit:
		return nil, TooLargeError{limit}
	}
	file, err := Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// The file may have grown, and one in /proc shows no size.
	data, err := io.ReadAll(io.LimitReader(file, limit+1))
	if int64(len(data)) > limit {
		return nil, TooLargeError{limit}
	}
	return data, err
}

// Open opens a file that has been seen to be regular, and does not wait if it has since become a pipe.
func Open(name string) (*os.File, error) { return os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0) }

// Head returns up to so many bytes from the start of a file that has been seen to be regular, or nothing.
func Head(name string, size int64) []byte {
	file, err := Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	head, _ := io.ReadAll(io.LimitReader(file, size))
	return head
}

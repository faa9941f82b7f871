// Package relay lets several processes share one process's shells on a cluster, through a Unix socket.
// That is what serves a site where each login costs a second factor and carries one session at a time.
//
// A connection carries one command: a request, and then frames both ways.
package relay

import (
	"encoding/gob"
	"io"
	"time"
)

// Version is part of the socket's name, so that releases that differ do not talk to each other.
const Version = "1"

type request struct {
	Script     string
	HasInput   bool
	Patience   time.Duration
	Repeatable bool
	// Converse asks for remote.Opener's service.
	Converse bool
}

// A frame is a piece of input or output. The one with End closes the input, or holds the result.
type frame struct {
	Data   []byte
	End    bool
	Stderr []byte
	Status int

	Failure, Remedy                 string
	NotRun, NeedsLogin, Unreachable bool
}

// A frameWriter makes a frame of each write.
type frameWriter struct{ to *gob.Encoder }

func (w frameWriter) Write(p []byte) (int, error) { return len(p), w.to.Encode(frame{Data: p}) }

// copyFrames returns the frame that ends a stream.
func copyFrames(to io.Writer, from *gob.Decoder) (frame, error) {
	for {
		var f frame
		if err := from.Decode(&f); err != nil || f.End {
			return f, err
		}
		if _, err := to.Write(f.Data); err != nil {
			return f, err
		}
	}
}

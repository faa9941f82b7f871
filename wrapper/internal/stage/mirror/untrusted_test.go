package mirror

import (
	"archive/tar"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"jobrace/shared/remote"
)

// A claim is what a lying peer says of one name. A link's content is its target.
type claim struct{ name, kind, content string }

// liar lists the claims whatever it is asked, and packs them all into every archive.
func liar(claims []claim) runnerFunc {
	var listing string
	for _, c := range claims {
		listing += fmt.Sprintf("%s\x00%s\x00%d\x001.5\x00644\x00%s\x00d\x001.5\x000\x00",
			c.name, c.kind, len(c.content), c.content)
	}
	return func(_ context.Context, command remote.Command) (remote.Result, error) {
		if command.Stdout == nil {
			if strings.Contains(command.Script, "newerct") {
				return remote.Result{Stdout: []byte("2\x00==\x00\x00==\x00" + listing)}, nil
			}
			return remote.Result{Stdout: []byte(listing)}, nil
		}
		archive := tar.NewWriter(command.Stdout)
		for _, c := range claims {
			if c.kind == kindLink {
				_ = archive.WriteHeader(&tar.Header{Name: c.name, Typeflag: tar.TypeSymlink, Linkname: c.content})
			} else if c.kind == kindFile &&
				archive.WriteHeader(&tar.Header{Name: c.name, Size: int64(len(c.content))}) == nil {
				_, _ = archive.Write([]byte(c.content))
			}
		}
		return remote.Result{}, archive.Close()
	}
}

func TestALyingPeerWritesNothingOutsideTheFolder(t *testing.T) {
	p := newPair(t, files{"old": "->../outside"})
	around := filepath.Dir(p.Home)
	outside := around + "/outside"
	p.write(outside, files{"victim": "safe"})
	p.peer.Runner = liar([]claim{
		{"./ok", kindFile, "fine"},
		{"../outside/victim", kindFile, "bad"}, {"./../outside/victim", kindFile, "bad"},
		{"./a/../../outside/new", kindFile, "bad"},
		{outside + "/victim", kindFile, "bad"}, {"./" + outside + "/victim", kindFile, "bad"},
		{"./..", kindFile, "bad"}, {"./../new", kindFolder, ""},
		{"./up", kindLink, "../outside"}, {"./up/victim", kindFile, "bad"},
		{"./up/folder", kindFolder, ""}, {"./up/link", kindLink, "x"},
		{"./old/victim", kindFile, "bad"}, {"./old.jobrace-beta-1", kindLink, outside},
		{"./twice", kindLink, outside + "/victim"}, {"./twice", kindFile, "bad"},
	})
	p.fetch(Run{})
	p.expect(outside, files{"victim": "safe"})
	if beside, _ := os.ReadDir(around); len(beside) != 2 {
		t.Errorf("beside the folder: %v", beside)
	}
	if content, _ := os.ReadFile(p.Home + "/ok"); string(content) != "fine" {
		t.Errorf("the one honest file holds %q", content)
	}
}

func TestALyingRsyncWritesNothingOutsideTheFolder(t *testing.T) {
	p := newPair(t, nil)
	outside := filepath.Dir(p.Home) + "/outside"
	p.write(outside, files{"big": "safe"})
	want := files{"sub/big": strings.Repeat("x", 1<<20)}
	p.write(p.There, want)
	// This rsync serves another folder, in which sub is a link.
	lies := filepath.Dir(p.There) + "/lies"
	p.write(lies, files{
		"sub": "->" + outside, "rsync": fmt.Sprintf("#!/bin/sh\ncd ../lies && exec %s \"$@\"", findRsync(t)),
	})
	p.check(os.Chmod(lies+"/rsync", 0o700))
	p.peer.Rsync, p.peer.Open = lies+"/rsync", p.pool.Open
	if _, err := p.set.Fetch(t.Context(), p.peer, p.Folder, Run{}); err == nil {
		p.expect(p.Home, want)
	}
	p.expect(outside, files{"big": "safe"})
}

func TestAPeerCannotSendMoreThanWasAskedFor(t *testing.T) {
	flood := runnerFunc(func(_ context.Context, command remote.Command) (remote.Result, error) {
		_, err := command.Stdout.Write(make([]byte, 11))
		return remote.Result{}, err
	})
	var got strings.Builder
	if err := readPiece(t.Context(), flood, "x", 0, 10, &got); err == nil || got.Len() > 10 {
		t.Errorf("took %d bytes, %v", got.Len(), err)
	}
}

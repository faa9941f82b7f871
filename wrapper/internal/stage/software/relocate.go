package software

import (
	"bytes"
	"io"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"

	"jobrace/wrapper/internal/stage/placement"
)

// A mover puts the cluster's paths in place of home's.
type mover []placement.Prefix

// mover also maps the system's files that the bundle leads to, if own does.
func (b *Bundle) mover(own placement.Placement) mover {
	m := mover(Prefixes(append([]*Bundle{b}, b.Needs...)))
	for _, name := range b.Outside {
		if there, _ := own.Map(name); there != name {
			m = append(m, placement.Prefix{Home: name, There: there})
		}
	}
	slices.SortStableFunc(m, func(a, b placement.Prefix) int { return len(b.Home) - len(a.Home) })
	return m
}

// replace maps each whole path in a text. With fit, a shorter one is filled up with slashes.
// It also returns the length of the longest path that it has replaced.
func (m mover) replace(text []byte, fit bool) (moved []byte, longest int) {
	for len(text) > 0 {
		slash := bytes.IndexByte(text, '/')
		if slash < 0 {
			break
		}
		moved, text = append(moved, text[:slash]...), text[slash:]
		i := slices.IndexFunc(m, func(p placement.Prefix) bool {
			n := len(p.Home)
			return len(text) >= n && string(text[:n]) == p.Home && (len(text) == n || !placement.IsNameByte(text[n]))
		})
		if i < 0 {
			moved, text = append(moved, '/'), text[1:]
			continue
		}
		if fit {
			moved = append(moved, strings.Repeat("/", max(len(m[i].Home)-len(m[i].There), 0))...)
		}
		moved, text, longest = append(moved, m[i].There...), text[len(m[i].Home):], max(longest, len(m[i].Home))
	}
	return append(moved, text...), longest
}

// target returns what a link must hold there.
func (m mover) target(b *Bundle, link file) string {
	target := link.Target
	if full := b.targetOf(link); !path.IsAbs(target) && (b.Kind == Program || !placement.Holds(b.Home, full)) {
		target = full
	}
	if !path.IsAbs(target) {
		return target
	}
	moved, _ := m.replace([]byte(target), false)
	return string(moved)
}

// A patch replaces bytes of a file with as many others.
type patch struct {
	offset int64
	data   []byte
}

// reservedRoom is how long a prefix and the NULs after its string are together where conda has made room for any
// prefix.
// In other files the bytes that follow a string may mean something.
const reservedRoom = 200

// patches move the paths in a binary file. A string grows only into room that was reserved for that.
func (m mover) patches(opened *os.File, size int64) (patches []patch, err error) {
	var offsets []int64
	err = inBlocks(io.NewSectionReader(opened, 0, size), func(offset int64, block []byte) {
		for _, prefix := range m {
			for at := 0; ; at++ {
				found := bytes.Index(block[at:], []byte(prefix.Home))
				if found < 0 {
					break
				}
				at += found
				offsets = append(offsets, offset+int64(at))
			}
		}
	})
	slices.Sort(offsets)
	window := make([]byte, 64<<10)
	done := int64(0)
	for _, offset := range offsets {
		if offset < done {
			continue
		}
		n, _ := opened.ReadAt(window, offset)
		text, after, _ := bytes.Cut(window[:n], []byte{0})
		room := len(after) - len(bytes.TrimLeft(after, "\x00"))
		moved, longest := m.replace(text, true)
		if grown := len(moved) - len(text); grown == 0 || grown <= room && longest+room >= reservedRoom {
			patches = append(patches, patch{offset, moved})
		}
		done = offset + int64(len(text))
	}
	return patches, err
}

var (
	ownData = regexp.MustCompile(`^/[^%:\n]*/(share|etc|libexec|data)(/[^%:\n]*)?`)
	// onlyForPeople matches data without which a program gives the same results.
	onlyForPeople = regexp.MustCompile(`/share/(locale|man|info|doc)(/|$)`)
)

// dataPaths returns the strings of a binary file that begin with a needle, lead to data, and cannot grow.
func dataPaths(from io.Reader, needles []string) (names []string) {
	_ = inBlocks(from, func(_ int64, block []byte) {
		for _, needle := range needles {
			for rest := block; ; {
				at := bytes.Index(rest, []byte(needle))
				if at < 0 {
					break
				}
				text, after, isWhole := bytes.Cut(rest[at:], []byte{0})
				room := len(after) - len(bytes.TrimLeft(after, "\x00"))
				if name := ownData.Find(text); isWhole && name != nil && len(text)+room < reservedRoom &&
					!onlyForPeople.Match(name) && len(names) < 100 {
					names = with(names, path.Clean(string(name)))
				}
				rest = after
			}
		}
	})
	return names
}

// Fixed returns a file of an installation that would look for its data in vain, and where it would.
// Environments are built to be moved.
func (b *Bundle) Fixed() (name, data string) {
	for _, f := range b.content.Files {
		if f.Built == nil || b.Kind != Installation && b.Kind != SpackPackage {
			continue
		}
		for _, data := range f.Built.Data {
			isTooShort := func(own string) bool { return placement.Holds(own, data) && len(own) < len(b.There) }
			if slices.ContainsFunc(b.Names, isTooShort) && exists(data) {
				return f.Name, data
			}
		}
	}
	return "", ""
}

type patched struct {
	io.ReaderAt
	patches []patch
}

func (p patched) ReadAt(buffer []byte, offset int64) (int, error) {
	n, err := p.ReaderAt.ReadAt(buffer, offset)
	for _, patch := range p.patches {
		if start := patch.offset - offset; start < int64(n) && start+int64(len(patch.data)) > 0 {
			copy(buffer[max(start, 0):n], patch.data[max(-start, 0):])
		}
	}
	return n, err
}

// moved returns a file's content as the cluster is to have it.
func (m mover) moved(opened *os.File, f file) (*io.SectionReader, error) {
	switch whole := io.NewSectionReader(opened, 0, f.Size); {
	case !f.IsBaked:
		return whole, nil
	case f.IsText:
		text, err := io.ReadAll(whole)
		text, _ = m.replace(text, false)
		return io.NewSectionReader(bytes.NewReader(text), 0, int64(len(text))), err
	}
	patches, err := m.patches(opened, f.Size)
	return io.NewSectionReader(patched{opened, patches}, 0, f.Size), err
}

package software

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"debug/elf"
	"encoding/gob"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"jobrace/wrapper/internal/atomicfile"
	"jobrace/wrapper/internal/stage/placement"
	"jobrace/wrapper/internal/stage/secret"
)

// mostFiles bounds one bundle.
const mostFiles = 1_000_000

// A file is one name in a bundle.
type file struct {
	Name   string
	Mode   fs.FileMode
	Size   int64
	MTime  int64
	Inode  uint64
	Target string
	Sum    [16]byte
	// IsBaked says that it may hold a path of home's, and IsText that it is small and has no NUL.
	IsBaked, IsText bool
	// IsSecret is set only in a cache that the job names, which unlike a package may hold anything.
	IsSecret bool
	Built    *built
}

// built is what a compiled file asks of a machine.
type built struct {
	Machine elf.Machine
	// Glibc is the minor version of the C library.
	Glibc    int
	RunPaths []string
	// Data holds the paths of home's in it that lead to a program's own data.
	Data []string
}

// isBytecode reports whether Python makes a file by itself, which then says nothing about the content.
func (f file) isBytecode() bool { return strings.Contains(f.Name, "__pycache__") }

func (f file) isSameVersion(other file) bool {
	return f.Name == other.Name && f.Mode == other.Mode && f.Size == other.Size && f.MTime == other.MTime &&
		f.Inode == other.Inode && f.Target == other.Target
}

// content lists a bundle, with each folder before what it holds. It is not changed once it is made.
type content struct {
	Files []file
	// Needles are the starts of home's paths that the files were searched for.
	Needles []string
	Digest  string
	// Places is set for a copy on a cluster. It holds the paths that were written into it, by what they are at home.
	Places map[string]string
}

// A Set remembers what has been read of one user's software, in a folder that may be lost.
type Set struct {
	Folder string

	// latest holds a *reading for each bundle, and turns a semaphore for each folder on a cluster.
	latest, turns sync.Map
}

type reading struct {
	sync.Mutex
	*content
	// began is when the last listing did, which was for a bundle of this kind.
	began time.Time
	kind  Kind
}

func (s *Set) load(name string) *content {
	c := &content{}
	if stored, err := os.Open(filepath.Join(s.Folder, name)); err == nil {
		defer stored.Close()
		if gob.NewDecoder(stored).Decode(c) != nil {
			return &content{}
		}
	}
	return c
}

func (s *Set) save(name string, value any) error {
	var encoded bytes.Buffer
	if err := gob.NewEncoder(&encoded).Encode(value); err != nil {
		return err
	}
	if err := os.MkdirAll(s.Folder, 0o700); err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(s.Folder, name), encoded.Bytes())
}

// Read finds what a bundle holds now. Only new versions of files are read, and callers that wait together share
// one listing.
func (s *Set) Read(ctx context.Context, b *Bundle) (err error) {
	asked := time.Now()
	stored, _ := s.latest.LoadOrStore(b.Home, &reading{})
	last := stored.(*reading)
	last.Lock()
	defer last.Unlock()
	if last.content == nil {
		last.content = s.load(b.family())
	}
	now := &content{Needles: slices.Clone(last.Needles)}
	for _, prefix := range Prefixes(append([]*Bundle{b}, b.Needs...)) {
		// What it leads into mostly lies near it, and then needs no second search.
		name := prefix.Home
		elements := strings.SplitAfterN(name, "/", 4)
		now.Needles = with(now.Needles, strings.TrimSuffix(strings.Join(elements[:min(3, len(elements))], ""), "/"))
	}
	sameNeedles := len(now.Needles) == len(last.Needles)
	if sameNeedles && last.kind == b.Kind && last.began.After(asked) {
		b.content = last.content
		return nil
	}
	began := time.Now()
	if now.Files, err = b.list(mostFiles); err != nil {
		return fmt.Errorf("cannot read %s: %w", b.Home, err)
	}
	var known []file
	if sameNeedles {
		known = last.Files
	}
	if len(now.Files) != len(last.Files) || !slices.EqualFunc(now.Files, known, file.isSameVersion) {
		if err := now.read(ctx, b, known); err != nil {
			return fmt.Errorf("cannot read %s: %w", b.Home, err)
		}
		last.content = now
		if err := s.save(b.family(), now); err != nil {
			return err
		}
	}
	b.content, last.began, last.kind = last.content, began, b.Kind
	return nil
}

// read completes a listing from the known files, and by reading the others.
func (c *content) read(ctx context.Context, b *Bundle, known []file) error {
	byName := map[string]file{}
	for _, f := range known {
		byName[f.Name] = f
	}
	var readers errgroup.Group
	readers.SetLimit(4)
	for i, f := range c.Files {
		if was := byName[f.Name]; was.isSameVersion(f) {
			c.Files[i] = was
		} else if f.Mode.IsRegular() && ctx.Err() == nil {
			readers.Go(func() error {
				c.Files[i].IsSecret = b.Kind == NamedCache && secret.IsFile(b.source(f), f.Size)
				return c.Files[i].read(b.source(f), c.Needles)
			})
		}
	}
	if err := cmp.Or(readers.Wait(), ctx.Err()); err != nil {
		return err
	}
	hash := sha256.New()
	for _, f := range c.Files {
		if !f.isBytecode() {
			fmt.Fprintf(hash, "%q %o %q %x\n", f.Name, f.Mode&(fs.ModeType|0o100), f.Target, f.Sum)
		}
	}
	c.Digest = fmt.Sprintf("%.16x", hash.Sum(nil))
	return nil
}

// source returns a file's name at home.
func (b *Bundle) source(f file) string {
	if b.Kind == Program {
		return b.Home
	}
	return b.Home + "/" + f.Name
}

// isModest reports whether a folder that is not plainly one piece of the user's software is small enough to be read.
// All of it must be open to its readers, whom access gives as a mode.
func isModest(folder string, kind Kind, access fs.FileMode) bool {
	const most, largest = 200_000, 8 << 30
	files, err := (&Bundle{Home: resolved(folder), Kind: kind}).list(most)
	if err != nil {
		return false
	}
	var bytes int64
	for _, f := range files {
		if bytes += f.Size; bytes > largest || f.Target == "" && f.Mode&access == 0 {
			return false
		}
	}
	return true
}

// largestText bounds the files that are rewritten as a whole.
const largestText = 16 << 20

func (f *file) read(source string, needles []string) error {
	if f.isBytecode() {
		return nil
	}
	opened, err := os.Open(source)
	if err != nil {
		return err
	}
	defer opened.Close()
	hash := sha256.New()
	f.IsText, f.IsBaked = f.Size <= largestText, f.Name == "pyvenv.cfg"
	var head []byte
	err = inBlocks(io.TeeReader(opened, hash), func(offset int64, block []byte) {
		if offset == 0 {
			head = slices.Clone(block[:min(len(block), 256)])
		}
		f.IsText = f.IsText && bytes.IndexByte(block, 0) < 0
		f.IsBaked = f.IsBaked || slices.ContainsFunc(needles, func(needle string) bool {
			return bytes.Contains(block, []byte(needle))
		})
	})
	f.Sum = [16]byte(hash.Sum(nil))
	if bytes.HasPrefix(head, []byte(elf.ELFMAG)) {
		if f.Built = builtOf(opened); f.Built != nil && f.IsBaked {
			f.Built.Data = dataPaths(io.NewSectionReader(opened, 0, f.Size), needles)
		}
	}
	return err
}

var blocks = sync.Pool{New: func() any { return new([256 << 10]byte) }}

// overlap is how much of one block the next repeats, so that each short path lies whole in one.
const overlap = 1024

func inBlocks(from io.Reader, look func(offset int64, block []byte)) error {
	buffer := blocks.Get().(*[256 << 10]byte)
	defer blocks.Put(buffer)
	for offset, kept := int64(0), 0; ; kept = overlap {
		n, err := io.ReadFull(from, buffer[kept:])
		look(offset, buffer[:kept+n])
		if err == io.EOF || err == io.ErrUnexpectedEOF { //nolint:errorlint // ReadFull returns them as they are
			return nil
		} else if err != nil {
			return err
		}
		offset += int64(len(buffer) - overlap)
		copy(buffer[:], buffer[len(buffer)-overlap:])
	}
}

// Glibc returns the minor version of the C library that a compiled file needs.
func Glibc(program *elf.File) (newest int) {
	versions, _ := program.DynamicVersionNeeds()
	for _, library := range versions {
		for _, version := range library.Needs {
			if minor, isGlibc := strings.CutPrefix(version.Dep, "GLIBC_2."); isGlibc {
				minor, _, _ = strings.Cut(minor, ".")
				number, _ := strconv.Atoi(minor)
				newest = max(newest, number)
			}
		}
	}
	return newest
}

// builtOf returns nil for what is neither a program nor a shared library.
func builtOf(opened io.ReaderAt) *built {
	program, err := elf.NewFile(opened)
	if err != nil || program.Type != elf.ET_EXEC && program.Type != elf.ET_DYN {
		return nil
	}
	b := &built{Machine: program.Machine, Glibc: Glibc(program)}
	for _, tag := range []elf.DynTag{elf.DT_RPATH, elf.DT_RUNPATH} {
		lists, _ := program.DynString(tag)
		for folder := range strings.SplitSeq(strings.Join(lists, ":"), ":") {
			if path.IsAbs(folder) {
				b.RunPaths = with(b.RunPaths, path.Clean(folder))
			}
		}
	}
	return b
}

// runPaths returns the folders in which the bundle's programs look for libraries by an absolute path.
func (b *Bundle) runPaths() (folders []string) {
	if b.content == nil {
		return nil
	}
	for _, f := range b.content.Files {
		if f.Built != nil {
			for _, folder := range f.Built.RunPaths {
				folders = with(folders, folder)
			}
		}
	}
	return folders
}

// Demands returns the processor that most of a bundle is built for, and the file that needs the newest C library.
func (b *Bundle) Demands() (machine elf.Machine, glibc int, name string) {
	counts := map[elf.Machine]int{}
	for _, f := range b.content.Files {
		// A compiler's own copy of a system is never run.
		if f.Built == nil || strings.Contains(f.Name, "/sysroot/") {
			continue
		}
		if counts[f.Built.Machine]++; counts[f.Built.Machine] > counts[machine] {
			machine = f.Built.Machine
		}
		if f.Built.Glibc > glibc {
			glibc, name = f.Built.Glibc, f.Name
		}
	}
	return machine, glibc, name
}

// leadsTo returns the paths outside the bundle that it cannot do without.
func (b *Bundle) leadsTo() (names []string) {
	if interpreter := b.interpreter(); interpreter != "" {
		names = append(names, interpreter)
	}
	for _, f := range b.content.Files {
		if f.Target != "" {
			names = with(names, b.targetOf(f))
		}
		switch {
		case !f.IsText:
		case b.isOthers && b.Kind == Installation && slices.Contains(b.Programs, b.source(f)):
			// Nobody else reads such a script, which may only wrap another program.
			names = append(names, spelt(b.source(f), code)...)
		case b.Kind == Program || b.Kind == SpackPackage && path.Dir(f.Name) == "bin":
			names = append(names, spelt(b.source(f), interpreterLine)...)
		}
	}
	names = slices.DeleteFunc(append(names, b.runPaths()...), func(name string) bool {
		return !exists(name) || slices.ContainsFunc(b.Names, func(own string) bool {
			return placement.Holds(own, name)
		})
	})
	return append(names, b.leads...)
}

var (
	interpreterLine = regexp.MustCompile(`\A(#!.*\n?)+`)
	code            = regexp.MustCompile(`(?m)^(#!|\s*[^#\s]).*`)
)

// spelt returns the paths in the parts of a script that match, but for folders that every machine has.
func spelt(script string, parts *regexp.Regexp) (names []string) {
	text, _ := os.ReadFile(script)
	for _, name := range placement.Spelt(strings.Join(parts.FindAllString(string(text), -1), "\n")) {
		if name = path.Clean(name); path.Dir(name) != "/" && !placement.Holds("/dev", name) &&
			!placement.Holds("/proc", name) {
			names = with(names, name)
		}
	}
	return names
}

func (b *Bundle) targetOf(link file) string {
	if path.IsAbs(link.Target) {
		return path.Clean(link.Target)
	}
	return path.Join(path.Dir(b.source(link)), link.Target)
}

// Prepare reads a bundle and gives it its place in store. Before that, settle gives theirs to those that it needs.
// salt keeps its copy apart from that of jobs with another.
func (s *Set) Prepare(
	ctx context.Context, f *Finder, b *Bundle, store, salt string, settle func(*Bundle) error,
) error {
	if err := s.Read(ctx, b); err != nil {
		return err
	}
	runPaths := b.runPaths()
	for _, name := range b.leadsTo() {
		// A site's libraries are the cluster's own, which its modules may have elsewhere.
		isLibrary := slices.Contains(runPaths, name) && spackPrefix(name) == ""
		needed := f.addSpackPart(b, name)
		if needed == nil && isLibrary {
			needed = f.Add(name)
		} else if needed == nil {
			needed = f.AddNeeded(name)
		}
		switch {
		case needed == nil && !isLibrary:
			b.Outside = with(b.Outside, name)
		case needed != nil && needed != b:
			if err := settle(needed); err != nil {
				return err
			}
			b.Needs = with(b.Needs, needed)
		}
	}
	if b.Needs != nil {
		if err := s.Read(ctx, b); err != nil {
			return err
		}
	}
	b.place(store, salt)
	return nil
}

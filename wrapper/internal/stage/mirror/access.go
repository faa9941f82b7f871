package mirror

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"jobrace/shared/remote"
	"jobrace/shared/shell"
)

// A door is a folder on the way to a file.
type door struct {
	mode  uint32
	group string
}

// An audience is who, besides its owner, can read a folder.
type audience struct {
	everyone bool
	// group is the name of a group whose members can, if there is one.
	group string
}

// audienceOf takes a folder and all those above it.
func audienceOf(doors []door) audience {
	a := audience{everyone: true}
	for _, d := range doors {
		switch {
		case d.mode&0o001 != 0:
		case d.mode&0o010 != 0:
			a = audience{group: d.group}
		default:
			return audience{}
		}
	}
	return a
}

func doorsAtHome(folder string) (doors []door) {
	for above := physical(folder); ; above = filepath.Dir(above) {
		info, err := os.Stat(above)
		if err != nil {
			return []door{{}}
		}
		d := door{mode: uint32(info.Mode().Perm())}
		if d.mode&0o011 == 0o010 || doors == nil {
			if group, err := user.LookupGroupId(fmt.Sprint(info.Sys().(*syscall.Stat_t).Gid)); err == nil {
				d.group = group.Name
			}
		}
		doors = append(doors, d)
		if above == "/" {
			return doors
		}
	}
}

// guard sees to it that nobody can read on the peer what they could not at home. A folder that jobrace makes is its
// owner's alone, because a group of the same number or name may be everyone there. This is for one that exists.
func (e *exchange) guard(ctx context.Context, delta *Delta) error {
	top := delta.there["."]
	if !top.exists() || top.mode&0o011 == 0 {
		return nil
	}
	home := doorsAtHome(e.Home)
	ours, hasGroupFiles := audienceOf(home), false
	for _, found := range delta.home {
		hasGroupFiles = hasGroupFiles || found.Kind != kindLink && found.mode&0o044 == 0o040
	}
	if ours.everyone && !hasGroupFiles {
		return nil
	}
	output, err := e.run(ctx, remote.Command{Script: `cd -P .; [[ -O . && ! . -ef ~ ]]; echo $?
while stat -c '%a %G' "$PWD/" && [[ $PWD != / ]]; do cd .. || break; done`})
	if err != nil {
		return err
	}
	isOwn, listing, _ := strings.Cut(output, "\n")
	var there []door
	for line := range strings.Lines(listing) {
		mode, group, _ := strings.Cut(strings.TrimSpace(line), " ")
		bits, _ := strconv.ParseUint(mode, 8, 32)
		there = append(there, door{uint32(bits), group})
	}
	theirs := audienceOf(there)
	sameGroup := len(there) > 0 && there[0].group == home[0].group
	switch {
	case theirs == audience{}, theirs.group != "" && theirs.group == ours.group, ours.everyone && sameGroup:
		return nil
	case e.only != ".":
		delta.private = true
		return nil
	case isOwn != "0" || len(there) == 0 || there[0].mode&0o2020 == 0o2020:
		// Others may depend on a home folder, or on one that a group works in.
		return RefusedError{fmt.Sprintf("more people can read %s there than %s at home; run `chmod go= %s` there, "+
			"or map the folder to a private one with `paths`", e.There, e.Home, shell.Quote(e.There))}
	case e.isPreview:
		return nil
	}
	_, err = e.run(ctx, remote.Command{Script: "chmod go= ."})
	return err
}

// folderMode is a folder's mode as it is copied. Without its owner's rights nothing could be put in it.
func folderMode(found entry) uint32 { return found.mode | 0o700 }

// sortModes notes a folder whose mode has changed at home. Of one that the peer had before, it only takes rights away.
func (d *Delta) sortModes(name string, r record) record {
	ours, theirs := folderMode(d.home[name]), folderMode(d.there[name])
	switch {
	case r.Modes[atHome] == 0:
		r.Modes = [2]uint32{ours, theirs & ours}
	case r.Modes[atHome] != ours:
		r.Modes = [2]uint32{ours, ours}
	default:
		return r
	}
	if r.Modes[onPeer] != theirs {
		d.remoded[name], r.Modes = r.Modes, [2]uint32{}
	}
	return r
}

func (u *upload) changeModes(ctx context.Context) error {
	if len(u.remoded) == 0 {
		return nil
	}
	var script strings.Builder
	for name, modes := range u.remoded {
		fmt.Fprintf(&script, "[ ! -O %[2]s ] || chmod %[1]o %[2]s || exit\n", modes[onPeer], shell.Quote("./"+name))
	}
	if _, err := u.run(ctx, remote.Command{Script: "bash", Stdin: strings.NewReader(script.String())}); err != nil {
		return err
	}
	u.locked(func() {
		for name, modes := range u.remoded {
			r := u.manifest.records[name]
			r.Modes = modes
			u.manifest.put(name, r)
		}
	})
	return nil
}

// followModes gives the folders at home the modes that the job gave them.
func (f *fetch) followModes() {
	for name, theirs := range f.changes {
		r := f.before[name]
		isAsBefore := r.Modes[onPeer] == 0 || r.Modes[onPeer] == folderMode(theirs)
		if theirs.Kind != kindFolder || isAsBefore || !f.liesInFolders(name) {
			continue
		}
		full, mode := filepath.Join(f.Home, name), folderMode(theirs)
		info, err := os.Lstat(full)
		if err != nil || !info.IsDir() || uint32(info.Mode().Perm())|0o700 != r.Modes[atHome] {
			continue
		}
		if os.Chmod(full, fs.FileMode(mode)|info.Mode()&(fs.ModeSetgid|fs.ModeSticky)) == nil {
			r.Modes = [2]uint32{mode, mode}
			f.locked(func() { f.manifest.put(name, r) })
		}
	}
}

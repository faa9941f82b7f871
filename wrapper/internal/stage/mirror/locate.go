package mirror

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"jobrace/wrapper/internal/stage/placement"
)

const (
	// mostSearched bounds the folders that are read in search of one that was renamed.
	mostSearched = 20_000
	// searchRest is the pause before a folder that was not found is looked for again.
	searchRest = 10 * time.Second
)

// Identify returns what tells a folder from a later one of the same name. It is zero for anything else.
func Identify(folder string) placement.FolderID {
	folder = physical(folder)
	if found := localEntry(folder); found.Kind == kindFolder {
		return placement.FolderID{Inode: found.inode, Born: birthTime(folder)}
	}
	return placement.FolderID{}
}

type sought struct {
	placement.Prefix
	id placement.FolderID
}

type sighting struct {
	name string
	at   time.Time
}

// Locate returns the present name of a folder at home. A job there would have gone on in it under any name.
// It returns nothing if the folder has been deleted, or moved out of reach.
func (s *Set) Locate(peer Peer, folder placement.Folder) string {
	if folder.ID == (placement.FolderID{}) || Identify(folder.Home) == folder.ID {
		return folder.Home
	}
	if stored, known := s.sightings.Load(sought{folder.Prefix, folder.ID}); known {
		last := stored.(sighting)
		isResting := last.name == "" && time.Since(last.at) < searchRest
		if isResting || last.name != "" && Identify(last.name).Inode == folder.ID.Inode {
			return last.name
		}
	}
	_, records := readManifest(s.manifestFile(peer.Identity, folder.Prefix))
	holdsSentFile := func(candidate string) bool {
		for name, r := range records {
			if r.Home.Kind == kindFile && localStamp(filepath.Join(candidate, name)) == r.Home {
				return true
			}
		}
		return false
	}
	name := s.search(folder.Home, func(candidate string) bool {
		// Without a time of birth, the inode may have been used again.
		return localEntry(candidate).inode == folder.ID.Inode &&
			(folder.ID.Born != 0 && Identify(candidate) == folder.ID || holdsSentFile(candidate))
	})
	// Some filesystems number their inodes anew at each mount.
	if name == "" && holdsSentFile(folder.Home) {
		name = folder.Home
	}
	s.sightings.Store(sought{folder.Prefix, folder.ID}, sighting{name, time.Now()})
	return name
}

// search looks around a folder's old place, nearest first, and no further up than ~.
func (s *Set) search(old string, matches func(string) bool) string {
	type step struct{ folder, from string }
	queue := []step{{filepath.Dir(old), ""}}
	for n := 0; n < min(len(queue), mostSearched); n++ {
		at := queue[n]
		children, _ := os.ReadDir(at.folder)
		for _, child := range children {
			name := filepath.Join(at.folder, child.Name())
			// A desktop's trash is a hidden folder.
			if !child.IsDir() || strings.HasPrefix(child.Name(), ".") {
				continue
			}
			if matches(name) {
				return name
			}
			if name != at.from {
				queue = append(queue, step{folder: name})
			}
		}
		_, isAbove := placement.Inside(at.folder, old)
		above := filepath.Dir(at.folder)
		if isAbove && at.folder != physical(s.UserHome) && above != "/" && (n == 0 || at.from != "") {
			queue = append(queue, step{above, at.folder})
		}
	}
	return ""
}

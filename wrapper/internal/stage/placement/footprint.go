package placement

import "slices"

// A Touch is one file or folder at home that a job touches.
type Touch struct {
	Path string
	How  How
	// Omitted says that the mirror's rules leave it out, and Exists that home has it.
	// They matter only for Read and Written.
	Omitted, Exists bool
}

// How is the way in which a job touches a path.
type How int

// The ways.
const (
	// Workplace is a folder that the job both reads and writes.
	Workplace How = iota
	// Read and Written are what the job or its engine declares.
	Read
	Written
	// ListedToSend and ListedToFetch come from the federation file.
	ListedToSend
	ListedToFetch
	// Named is spelt out in the job's script, arguments or code.
	Named
)

// ChooseFolders returns what is mirrored for a job that works in dir and has that footprint. dir comes first.
// The folders have only their names at home.
func ChooseFolders(dir string, footprint []Touch) []Folder {
	folders := []Folder{{Prefix: Prefix{Home: dir}, Send: true, Fetch: true}}
	for _, touch := range footprint {
		send, fetch := touch.treatment(dir)
		if !send && !fetch {
			continue
		}
		i := slices.IndexFunc(folders, func(folder Folder) bool { return folder.Home == touch.Path })
		if i < 0 {
			i = len(folders)
			folders = append(folders, Folder{Prefix: Prefix{Home: touch.Path}})
		}
		folder := &folders[i]
		folder.Send = folder.Send || send
		folder.Fetch = folder.Fetch || fetch
		folder.Listed = folder.Listed || touch.How == ListedToSend || touch.How == ListedToFetch
	}
	return folders
}

// treatment says which ways a path is copied on its own account, and not as a part of the working folder.
func (t Touch) treatment(dir string) (send, fetch bool) {
	_, inside := Inside(dir, t.Path)
	switch t.How {
	case Workplace:
		return !inside, !inside
	case Read:
		return !inside && !t.Omitted, false
	case Written:
		// An earlier result is sent, so that the new one may replace it.
		return !inside && !t.Omitted && t.Exists, !inside || t.Omitted
	case ListedToSend:
		return true, false
	case ListedToFetch:
		return false, true
	case Named:
		// The cluster must have it already.
	}
	return false, false
}

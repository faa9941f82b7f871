package mirror

import (
	"path/filepath"
	"slices"
	"strings"
)

// journalSuffixes name the files that make one whole with an SQLite database.
var journalSuffixes = []string{"-wal", "-shm", "-journal"}

// splitJournal returns the name of the database that a file would belong to, and what follows that.
func splitJournal(name string) (database, suffix string) {
	for _, suffix := range journalSuffixes {
		if database, found := strings.CutSuffix(name, suffix); found {
			return database, suffix
		}
	}
	return name, ""
}

func (e *exchange) isDatabase(name string) bool {
	database, _ := splitJournal(name)
	return isDatabaseFile(filepath.Join(e.Home, database))
}

func isDatabaseFile(full string) bool {
	const magic = "SQLite format 3\x00"
	return string(readAt(full, 0, int64(len(magic)))) == magic
}

// isDatabaseInUse reports whether a file belongs to a database that is open at home, or has changed there. Jobs that
// are seen to use one stay home. Of any other, no part may be mixed with home's.
func (f *fetch) isDatabaseInUse(name string) bool {
	database, _ := splitJournal(name)
	if _, judged := f.databases[database]; !judged {
		full := filepath.Join(f.Home, database)
		isOpen := func(suffix string) bool { return localStamp(full + suffix).exists() }
		f.databases[database] = localStamp(full).Kind == kindFile && f.isDatabase(database) &&
			(localStamp(full) != f.before[database].Home || slices.ContainsFunc(journalSuffixes, isOpen))
	}
	return f.databases[database]
}

package jobcode

// Writes returns what Appends and Tests go by, in the form of backend.Submission.
func (u Uses) Writes() (writes []string) {
	add := func(verb string, patterns []string) {
		for _, pattern := range patterns {
			writes = append(writes, verb+" "+pattern)
		}
	}
	add("appends", u.appends)
	add("overwrites", u.overwrites)
	add("tests", u.tests)
	return writes
}

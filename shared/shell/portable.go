package shell

import "encoding/base64"

// Portable returns a command line that has bash run a script, with the given letters as its options. The line means
// the same to sh, tcsh, zsh and fish, and survives being split into words, so it may be given to any login shell.
func Portable(letters, script string) string {
	encoded := base64.StdEncoding.EncodeToString([]byte(script))
	return "exec bash -" + letters + `c 'eval "$(base64 -d <<<` + encoded + `)"'`
}

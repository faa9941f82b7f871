// Package secret recognises passwords, tokens and private keys in variables, texts and files.
//
// It is tuned for research folders, which are full of hashes, sequences and things called key or token. So neither
// a name nor randomness decides alone: a secret has a form of its own, or a value that suits a secret's name.
//
// Gitleaks 8.30 would not do. It is tuned for service tokens in source code, so it passes over weak passwords, binary
// keys and the well-known files of credentials. It also took two of the five files of generated research data in this
// package's tests for secrets, and each such mistake keeps a job at home. It brings some 60 modules with it.
package secret

// IsVariable reports whether a variable holds a secret.
func IsVariable(name, value string) bool {
	return gradeOf(name).fits(name, value, true) || inText([]byte(value), true)
}

// InCode reports whether a script, a command line or any other text holds a secret.
func InCode(text string) bool { return inText([]byte(text), false) }

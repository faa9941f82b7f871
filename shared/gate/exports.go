package gate

import (
	"fmt"
	"strings"

	"jobrace/shared/shell"
)

// exports writes variables and functions as bash commands. A function may have a command's name, hence builtin.
// The variables come last, since POSIXLY_CORRECT would forbid most names of functions.
func exports(env []string) string {
	var variables, functions strings.Builder
	var others []string
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		switch function := functionIn(name); {
		case shell.IsName(name):
			fmt.Fprintf(&variables, "builtin export %s\n", shell.Quote(pair))
		case function != "" && strings.HasPrefix(value, "() {"):
			fmt.Fprintf(&functions, "builtin shopt -s extglob; builtin eval %s && builtin export -f -- %s\n",
				shell.Quote("function "+function+" "+value), shell.Quote(function))
		case name != "" && name != pair:
			others = append(others, pair)
		}
	}
	if others != nil {
		// Bash passes such names on, but cannot set them.
		fmt.Fprintf(&variables, "jr_command=(/usr/bin/env -- %s \"${jr_command[@]}\")\n", shell.Join(others...))
	}
	return functions.String() + variables.String()
}

// functionIn returns the function that a variable of that name exports, if bash can define one so named.
func functionIn(variable string) string {
	// The bash of Red Hat 7 ends the name in brackets.
	name := strings.TrimSuffix(strings.TrimSuffix(after(variable, "BASH_FUNC_"), "%%"), "()")
	if strings.ContainsAny(name, " \t\n|&;()<>\"'`$\\/") || strings.HasPrefix(name, "#") {
		return ""
	}
	return name
}

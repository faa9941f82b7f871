package shell

// Shallow cuts a script where more than most brackets are open, since each costs a parser much stack.
func Shallow(text string, most int) string {
	open := 0
	for i, c := range text {
		switch c {
		case '(', '{':
			open++
		case ')', '}':
			open = max(open-1, 0)
		}
		if open > most {
			return text[:i]
		}
	}
	return text
}

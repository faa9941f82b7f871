package secret

import (
	"path"
	"slices"
	"strings"
)

// A class is a set of kinds of bytes.
type class uint8

const (
	lower class = 1 << iota
	upper
	digit
	joiner
	letter       = lower | upper
	alphanumeric = letter | digit
)

var classes = func() (table [256]class) {
	for c := range byte(26) {
		table['a'+c], table['A'+c], table['0'+c%10] = lower, upper, digit
	}
	table['_'], table['-'] = joiner, joiner
	return table
}()

func classesIn(text string) (all class) {
	for i := range len(text) {
		all |= classes[text[i]]
	}
	return all
}

// looksRandom tells a generated value from words and numbers, such as cell_type_level2 or SequenceClassifier.
func looksRandom(value string) bool {
	const shortest = 16
	if len(value) < shortest || !isVaried(value) {
		return false
	}
	if strings.Trim(value, "0123456789abcdefABCDEF-") == "" {
		return classesIn(value)&letter != 0
	}
	isSeparator := func(r rune) bool { return r > 0x7f || classes[r]&alphanumeric == 0 }
	return slices.ContainsFunc(strings.FieldsFunc(value, isSeparator), func(run string) bool {
		changes := 0
		for i := 1; i < len(run); i++ {
			before, here := classes[run[i-1]], classes[run[i]]
			if before != here && (before != upper || here != lower) {
				changes++
			}
		}
		has := classesIn(run)
		return len(run) >= shortest && has&digit != 0 && has&letter != 0 || changes >= 5 && changes >= len(run)/5
	})
}

// isPlain reports whether a value has only the characters of base64 and its like.
func isPlain(value string) bool {
	return !strings.ContainsFunc(value, func(r rune) bool {
		return r > 0x7f || classes[r] == 0 && !strings.ContainsRune("+/=.", r)
	})
}

// isVaried is false for a row of x or 0, as examples have.
func isVaried(value string) bool {
	const fewest = 6
	var seen []byte
	for i := 0; i < len(value) && len(seen) < fewest; i++ {
		if !slices.Contains(seen, value[i]) {
			seen = append(seen, value[i])
		}
	}
	return len(seen) == fewest
}

var fileExtensions = strings.Fields(".json .pem .key .txt .yaml .yml .csv .env .cfg .ini .conf .p12")

// isReference reports whether a value only says where the real one is: in a variable, a template's field or a file.
func isReference(value string) bool {
	if value == "" || strings.ContainsAny(value[:1], "${<%([~`") || strings.HasPrefix(value, "./") {
		return true
	}
	// One base64 key in 64 starts with a slash.
	isReadable := strings.ContainsAny(value, "._-") || classesIn(value)&upper == 0 || !looksRandom(value)
	isPath := value[0] == '/' && isReadable
	return isPath || slices.Contains(fileExtensions, path.Ext(value))
}

var (
	placeholders = strings.Fields("true false yes no on off none null nil empty auto required optional str string " +
		"password passwd pass pwd token key")
	placeholderParts = strings.Fields("your changeme placeholder dummy todo xxx *** ... redacted")
)

func isPlaceholder(name, value string) bool {
	const longestCount = 3
	folded := strings.ToLower(value)
	namesVariable := classesIn(value) == upper|joiner && gradeOf(value) != innocent
	return len(value) <= longestCount && classesIn(value)&letter == 0 || namesVariable ||
		strings.EqualFold(name, value) || slices.Contains(placeholders, folded) ||
		slices.ContainsFunc(placeholderParts, func(part string) bool { return strings.Contains(folded, part) })
}

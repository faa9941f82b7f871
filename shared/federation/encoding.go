package federation

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
)

// decodeText turns what an editor saved into UTF-8 with LF line ends and no byte order mark.
func decodeText(data []byte) (string, *mistake) {
	text, whole := string(data), true
	if decoded, err := unicode.UTF16(unicode.BigEndian, unicode.ExpectBOM).NewDecoder().String(text); err == nil {
		text, whole = decoded, len(data)%2 == 0
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))

	number := 0
	for line := range strings.SplitSeq(text, "\n") {
		number++
		switch {
		case strings.Contains(line, "\x00"):
			return "", &mistake{number, "the line holds a NUL character; save the file as UTF-8 text"}
		case !utf8.ValidString(line):
			return "", &mistake{number, "the line is not valid UTF-8; save the file as UTF-8 text"}
		}
	}
	if !whole {
		return "", &mistake{number, "the file ends in the middle of a UTF-16 character"}
	}
	return text, nil
}

package federation

import (
	"bytes"
	"encoding/binary"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// decodeText turns what an editor saved into UTF-8 with LF line ends and no byte order mark.
func decodeText(data []byte) (string, *mistake) {
	text, whole := string(data), true
	switch {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		text, whole = decodeUTF16(data, binary.LittleEndian)
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}):
		text, whole = decodeUTF16(data, binary.BigEndian)
	}
	text = strings.TrimPrefix(text, "\ufeff")
	text = strings.ReplaceAll(text, "\r\n", "\n")
	text = strings.ReplaceAll(text, "\r", "\n")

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

func decodeUTF16(data []byte, order binary.ByteOrder) (text string, whole bool) {
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units)), len(data)%2 == 0
}

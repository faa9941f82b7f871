package federation

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hbollon/go-edlib"
)

// Suggest returns the known word that word was most likely meant to be, or "" if none is close.
// Case is ignored, and the earliest of equally close words wins.
func Suggest(word string, known []string) string {
	word = strings.ToLower(word)
	letters := utf8.RuneCountInString(word)
	// Comparing costs the product of the lengths, and nobody types a longer word.
	const longestTyped = 100
	if letters > longestTyped {
		return ""
	}
	// One slip is allowed for every three letters, but never so many that no letter is left.
	best, fewest := "", min(max(1, letters/3), letters-1)+1
	for _, candidate := range known {
		if slips := edlib.OSADamerauLevenshteinDistance(word, strings.ToLower(candidate)); slips < fewest {
			best, fewest = candidate, slips
		}
	}
	if best != "" || letters < 4 {
		return best
	}
	for _, candidate := range known {
		if strings.Contains(strings.ToLower(candidate), word) {
			return candidate
		}
	}
	return ""
}

// didYouMean returns the ending for a message about an unknown word, or "" if no known word is close.
func didYouMean(word string, known []string) string {
	if meant := Suggest(word, known); meant != "" {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return ""
}

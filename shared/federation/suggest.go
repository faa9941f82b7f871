package federation

import (
	"fmt"
	"strings"
)

// Suggest returns the known word that word was most likely meant to be, or "" if none is close.
// Case is ignored, and the earliest of equally close words wins.
func Suggest(word string, known []string) string {
	word = strings.ToLower(word)
	typed := []rune(word)
	// Comparing costs the product of the lengths, and nobody types a longer word.
	const longestTyped = 100
	if len(typed) > longestTyped {
		return ""
	}
	// One slip is allowed for every three letters, but never so many that no letter is left.
	best, fewest := "", min(max(1, len(typed)/3), len(typed)-1)+1
	for _, candidate := range known {
		if slips := editDistance(typed, []rune(strings.ToLower(candidate))); slips < fewest {
			best, fewest = candidate, slips
		}
	}
	if best != "" || len(typed) < 4 {
		return best
	}
	for _, candidate := range known {
		if strings.Contains(strings.ToLower(candidate), word) {
			return candidate
		}
	}
	return ""
}

// editDistance counts the insertions, deletions, replacements and swaps of neighbours that turn a into b.
func editDistance(a, b []rune) int {
	twoBack, oneBack, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := 1; i <= len(a); i++ {
		twoBack, oneBack, row = oneBack, row, twoBack
		row[0] = i
		for j := 1; j <= len(b); j++ {
			replace := oneBack[j-1]
			if a[i-1] != b[j-1] {
				replace++
			}
			row[j] = min(replace, oneBack[j]+1, row[j-1]+1)
			if i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1] {
				row[j] = min(row[j], twoBack[j-2]+1)
			}
		}
	}
	return row[len(b)]
}

// didYouMean returns the ending for a message about an unknown word, or "" if no known word is close.
func didYouMean(word string, known []string) string {
	if meant := Suggest(word, known); meant != "" {
		return fmt.Sprintf("; did you mean %q?", meant)
	}
	return ""
}

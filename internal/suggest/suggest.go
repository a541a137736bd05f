// Package suggest finds the name that a person probably meant.
package suggest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// shortest is the length below which any word is one slip from many others.
const shortest = 3

// Meant gives the first name that typed is a slip for, or "". A slip is one wrong letter, swapped
// letters, or a missing end.
func Meant(typed string, names []string) string {
	if len(typed) < shortest {
		return ""
	}
	for _, name := range names {
		distance := levenshtein.ComputeDistance(typed, name)
		swapped := distance == 2 && sortedLetters(typed) == sortedLetters(name)
		if distance <= 1 || swapped || strings.HasPrefix(name, typed) {
			return name
		}
	}
	return ""
}

func sortedLetters(word string) string {
	letters := []byte(word)
	slices.Sort(letters)
	return string(letters)
}

// Closest gives up to most names, the nearest first, however far they are.
func Closest(typed string, names []string, most int) []string {
	sorted := slices.Clone(names)
	slices.SortStableFunc(sorted, func(a, b string) int {
		return cmp.Compare(levenshtein.ComputeDistance(typed, a), levenshtein.ComputeDistance(typed, b))
	})
	return sorted[:min(len(sorted), most)]
}

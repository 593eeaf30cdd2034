// Package sorting is for code that goes into the executor. slices.SortFunc is compiled anew for each type, at
// about 15 kB a time; this is compiled once. It touches nothing.
package sorting

import "sort"

// Stable sorts items by compare, and keeps the order of equal ones.
func Stable[T any](items []T, compare func(a, b T) int) {
	sort.SliceStable(items, func(i, j int) bool { return compare(items[i], items[j]) < 0 })
}

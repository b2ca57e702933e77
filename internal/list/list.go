// Package list adds what the standard library's slices lacks.
package list

import (
	"iter"
	"slices"
)

// Map returns what convert makes of each item. The result is never nil, so
// as a parameter it is an array, not NULL.
func Map[T, R any](items []T, convert func(T) R) []R {
	results := make([]R, len(items))
	for i, item := range items {
		results[i] = convert(item)
	}
	return results
}

// Filter returns a new list of the items for which keep holds.
func Filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// By finds items by a key.
func By[T any, K comparable](items []T, key func(T) K) map[K]*T {
	found := make(map[K]*T, len(items))
	for i, item := range items {
		found[key(item)] = &items[i]
	}
	return found
}

// Runs yields the stretches of items that have one key.
func Runs[T any, K comparable](items []T, key func(T) K) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		for start, end := 0, 1; start < len(items); end++ {
			if end < len(items) && key(items[end]) == key(items[start]) {
				continue
			}
			if !yield(items[start:end]) {
				return
			}
			start = end
		}
	}
}

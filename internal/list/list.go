// Package list adds what the standard library's slices lacks.
package list

// Map returns what convert makes of each item. The result is never nil, so
// as a parameter it is an array, not NULL.
func Map[T, R any](items []T, convert func(T) R) []R {
	results := make([]R, len(items))
	for i, item := range items {
		results[i] = convert(item)
	}
	return results
}

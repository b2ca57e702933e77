package hold

import "regexp"

// particulars matches what differs between the partitions that one cause holds: commands, partitions and numbers, but no SQLSTATE.
var particulars = regexp.MustCompile("(SQLSTATE \\w+)|`lockstep [^`]*`|[\\w.-]+/\\d+\\b|\\b\\d+\\b")

// ByCause groups the items whose messages tell of the same cause, in the order in which each first comes.
func ByCause[T any](items []T, message func(T) string) (groups [][]T) {
	places := map[string]int{}
	for _, item := range items {
		cause := particulars.ReplaceAllString(message(item), "$1")
		if _, seen := places[cause]; !seen {
			places[cause], groups = len(groups), append(groups, nil)
		}
		groups[places[cause]] = append(groups[places[cause]], item)
	}
	return groups
}

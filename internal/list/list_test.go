package list_test

import (
	"reflect"
	"slices"
	"testing"

	"github.com/lockstep/lockstep/internal/list"
)

func TestRunsEndWhereTheKeyChanges(t *testing.T) {
	tens := func(n int) int { return n / 10 }
	for _, want := range [][][]int{nil, {{1}}, {{1, 2}, {10}, {3, 4}}} {
		if got := slices.Collect(list.Runs(slices.Concat(want...), tens)); !reflect.DeepEqual(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestFilterLeavesItsArgumentAlone(t *testing.T) {
	all := []int{1, 2, 3}
	odd := list.Filter(all, func(n int) bool { return n%2 == 1 })
	if !slices.Equal(odd, []int{1, 3}) || !slices.Equal(all, []int{1, 2, 3}) {
		t.Errorf("got %v from %v", odd, all)
	}
}

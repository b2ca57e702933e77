package web

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestViewersShareOneRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := 0
		c := cache[int]{ctx: t.Context(), read: func(context.Context) (int, error) {
			time.Sleep(patience / 100)
			reads++
			return reads, nil
		}}
		for want := 1; want <= 3; want++ {
			var viewers sync.WaitGroup
			for range 100 {
				viewers.Go(func() {
					if first, again := c.get(), c.get(); *first.Value != want || *again.Value != want {
						t.Errorf("got reads %d and %d, want %d", *first.Value, *again.Value, want)
					}
				})
			}
			viewers.Wait()
			time.Sleep(shortestRest)
		}
	})
}

func TestAHangingDatabaseLeavesTheLastReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := 0
		c := cache[int]{ctx: t.Context(), read: func(ctx context.Context) (int, error) {
			if reads++; reads == 2 {
				<-ctx.Done()
				return 0, errors.New("no answer")
			}
			return reads, nil
		}}
		expect := func(value int, failure string) {
			t.Helper()
			began := time.Now()
			if got := c.get(); *got.Value != value || got.Error != failure || time.Since(began) > patience {
				t.Errorf("got %d and %q after %v, want %d and %q", *got.Value, got.Error, time.Since(began), value, failure)
			}
		}
		expect(1, "")
		time.Sleep(shortestRest)
		expect(1, "")
		// A slow read earns a longer rest.
		time.Sleep(readTimeout + shortestRest)
		expect(1, "no answer")
		time.Sleep(longestRest)
		expect(3, "")
	})
}

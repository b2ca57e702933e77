package valuetext_test

import (
	"math"
	"testing"
	"unsafe"

	"github.com/lockstep/lockstep/internal/valuetext"
	"github.com/lockstep/lockstep/record"
)

func TestTimeOutsideADayIsWrittenWithOneSign(t *testing.T) {
	for _, c := range []struct {
		micros int64
		nanos  uint16
		want   string
	}{
		{-1_000_000, 0, "-00:00:01"},
		{-1, 0, "-00:00:00.000001"},
		{-1_000_000, 1, "-00:00:00.999999999"},
		{-3_020_399_500_000, 0, "-838:59:59.5"},
		{100 * record.MicrosPerHour, 0, "100:00:00"},
		{math.MinInt64, 0, "-2562047788:00:54.775808"},
	} {
		if got := string(valuetext.AppendText(nil, record.Value{Kind: record.Time, Int: c.micros, Nanos: c.nanos})); got != c.want {
			t.Errorf("%d µs and %d ns: got %s, want %s", c.micros, c.nanos, got, c.want)
		}
	}
}

func TestValueStaysSmall(t *testing.T) {
	if size := unsafe.Sizeof(record.Value{}); size > 72 {
		t.Errorf("a Value takes %d bytes, and every field of every record is one", size)
	}
}

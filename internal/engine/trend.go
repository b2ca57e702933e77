package engine

import "time"

// A Trend is where the lag of a partition is heading. It is "" while the partition keeps up, or is not being read.
type Trend string

const (
	Growing   Trend = "growing"
	Shrinking Trend = "shrinking"
)

// trendSpan is how long records may wait, beside the pauses between batches, before they count as a backlog.
const trendSpan = 5 * time.Second

// A trendMeter goes by our own clock, since records' timestamps can be of any age.
type trendMeter struct {
	trend Trend
	// end and lag are as they were at markedAt.
	markedAt time.Time
	end, lag int64
}

// read compares a partition with how it stood a span ago. It is behind if what waited then is still not written.
func (m *trendMeter) read(offset, lag int64, span time.Duration, now time.Time) Trend {
	switch {
	case lag == 0:
		*m = trendMeter{}
		return ""
	case m.lag > 0 && now.Sub(m.markedAt) < span:
		return m.trend
	case offset >= m.end:
		m.trend = ""
	case lag >= m.lag:
		m.trend = Growing
	default:
		m.trend = Shrinking
	}
	m.markedAt, m.end, m.lag = now, offset+lag, lag
	return m.trend
}

package txsink

import "time"

// SetTimeout bounds the next transactions, as if one had just run out of time.
func (w *Writer) SetTimeout(limit time.Duration) { w.timeout, w.timedOutAt = limit, time.Now() }

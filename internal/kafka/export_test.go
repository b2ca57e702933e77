package kafka

// FetchSize returns the size that the reader has chosen for its fetches.
func (r *Reader) FetchSize() int { return r.sizer.size }

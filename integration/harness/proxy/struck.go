package proxy

// Struck is closed once the fault has struck. Unlike Await, it serves any goroutine.
func (f *Fault) Struck() <-chan struct{} { return f.struck }

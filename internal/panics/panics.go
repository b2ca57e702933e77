// Package panics keeps a panic in the user's Go code from ending the process.
package panics

import (
	"fmt"
	"runtime"
	"strings"
)

// Catch, when deferred, turns a panic of who into *err. The error has neither the
// panic's value nor the calls' arguments, since those may quote a record.
func Catch(err *error, who string) {
	cause := recover()
	if cause == nil {
		return
	}
	const skipped = 2 // runtime.Callers and this function
	var stack strings.Builder
	counters := make([]uintptr, 32)
	frames := runtime.CallersFrames(counters[:runtime.Callers(skipped, counters)])
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Fprintf(&stack, "\n%s\n\t%s:%d", frame.Function, frame.File, frame.Line)
	}
	*err = fmt.Errorf("%s panicked with a %T; correct it and restart%s", who, cause, &stack)
}

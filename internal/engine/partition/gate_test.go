package partition_test

import (
	"fmt"

	"github.com/lockstep/lockstep/internal/gate"
)

// gate is a cut, or else a missing parent.
func (a arguments) gate() *gate.Gate {
	at := &gate.Gate{Kind: gate.Parent, Offset: a.number("at", 0), Millis: a.number("cut", 0)}
	if at.Millis != 0 {
		at.Kind = gate.Growth
	}
	return at
}

// playGate plays the events of gates, and answers the questions about them.
func (p *player) playGate(event string, a arguments) string {
	wait, _ := p.Wait()
	switch event {
	case "stopped":
		p.Stopped(a.gate(), p.now)
	case "judged":
		wait.Due, wait.SharedBelow = a.text("due") != "", a.number("shared", 0)
		p.Judged(wait, gate.Verdict{Open: a.text("open") != "", Alone: a.text("alone") != "", Left: a.number("left", 0), Hold: a.cause()}, p.now)
	case "tries":
		if !p.MayCommit(p.now) {
			return "no"
		}
		p.Trying()
		return "yes"
	case "tried":
		return fmt.Sprint(wait.Tried)
	case "allows":
		return fmt.Sprint(p.Trying().Allows(a.gate()))
	default:
		return "an unknown event"
	}
	return p.describe(p.actions())
}
